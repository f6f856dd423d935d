#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "capture/host/thread_probe.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Finds a thread that waits in host code for the same work as another thread's CUDA call does. That
// call's release would end both waits unseen. So the calling thread is kept from going on for a
// moment after its work has run. If a thread changes in that time, by waking, by ceasing to poll or
// by making a call, it was the GPU that it waited for and not the other thread.
//
// It reads no clock of its own and is not thread-safe.
class ThreadWatch {
 public:
  void Add(std::uint32_t thread, ThreadProbe probe, Nanos time);
  void NoteCall(std::uint32_t thread, Nanos time);
  void Sample(Nanos time);
  // A sleep that is under way may end because of it, and so says nothing of how a thread polls.
  void NoteRelease() { released_ = time_; }

  // Whether any living thread is not among those `in_calls`.
  [[nodiscard]] bool HasThreadOutside(const std::set<std::uint32_t>& in_calls) const;
  // One that is spinning or polling now, if any.
  [[nodiscard]] std::optional<std::uint32_t> BusyThread() const;

  // Starts to watch the threads outside calls that have made none for the last `quiet_for`. Returns
  // whether there is one.
  bool Begin(const std::set<std::uint32_t>& in_calls, Nanos quiet_for);
  void NoteWorkDone() { work_done_ = time_; }
  // Whether a thread that polls has neither gone on nor stopped since the work was done. It may be
  // between two rounds, or lack a CPU core.
  [[nodiscard]] bool NeedsMoreTime() const;
  [[nodiscard]] std::optional<std::uint32_t> ChangedThread() const;
  void End();

 private:
  // To spin is to poll with no sleeps.
  enum class Habit : std::uint8_t { kUnwatched, kSleeps, kPolls };
  // Those since the thread's last call and the last watch, with no release in them.
  struct Sleeps {
    int count = 0;
    Nanos longest = 0;
  };
  struct Watched {
    ThreadProbe probe;
    std::optional<Nanos> cpu_time;
    Nanos last_busy = 0;
    Nanos last_call = 0;
    Sleeps sleeps{};
    // The first sample that shows it to have run after the work was done.
    std::optional<Nanos> noticed = std::nullopt;
    Habit habit = Habit::kUnwatched;
  };

  // Whether it has slept for too long to be between two rounds of a polling loop.
  [[nodiscard]] bool IsAtRest(const Watched& thread) const;

  std::map<std::uint32_t, Watched> threads_;
  Nanos time_ = 0;
  Nanos released_ = 0;
  Nanos begun_ = 0;
  std::optional<Nanos> work_done_;
};

}  // namespace gpuexpect::detail
