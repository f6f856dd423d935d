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
// moment after its work has run. If a steady thread changes in that time, by waking, by ceasing to
// spin or by making a call, it was the GPU that it waited for and not the other thread.
//
// It reads no clock of its own and is not thread-safe.
class ThreadWatch {
 public:
  void Add(std::uint32_t thread, ThreadProbe probe, Nanos time);
  void NoteCall(std::uint32_t thread, Nanos time);
  void Sample(Nanos time);

  // Whether any living thread is not among those `in_calls`.
  [[nodiscard]] bool HasThreadOutside(const std::set<std::uint32_t>& in_calls) const;
  // One that is using the CPU now, if any.
  [[nodiscard]] std::optional<std::uint32_t> BusyThread() const;

  // Starts to watch the threads outside calls that have slept or spun for the last `steady_for`.
  // Returns whether there is one.
  bool Begin(const std::set<std::uint32_t>& in_calls, Nanos steady_for);
  [[nodiscard]] std::optional<std::uint32_t> ChangedThread() const;
  // Whether a watched spinner is still waiting for its first turn on a CPU core after `time`. Until
  // it gets one, it cannot notice that the work is done.
  [[nodiscard]] bool SpinnerLacksCoreSince(Nanos time) const;

  // A thread that has neither used nor waited for a CPU core for this long is not spinning.
  static constexpr Nanos kRest = 20'000'000;

 private:
  enum class Habit : std::uint8_t { kUnwatched, kSleeps, kSpins };
  struct Watched {
    ThreadProbe probe;
    std::optional<Nanos> cpu_time;
    Nanos busy_since = 0;
    Nanos last_busy = 0;
    Nanos last_call = 0;
    Nanos ran_after = 0;  // The last sample after which it is known to have used the CPU.
    Habit habit = Habit::kUnwatched;
  };

  std::map<std::uint32_t, Watched> threads_;
  Nanos time_ = 0;
  Nanos begun_ = 0;
};

}  // namespace gpuexpect::detail
