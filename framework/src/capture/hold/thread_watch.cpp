#include "capture/hold/thread_watch.h"

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {
namespace {

// A thread that has neither used nor waited for a CPU core for this long is not spinning.
constexpr Nanos kRest = 20'000'000;
// A thread that is still busy this long after it could see that the work is done has not stopped.
constexpr Nanos kReaction = kRest / 2;
// Some systems count CPU time in steps of this length, so a shorter pause may be none.
constexpr Nanos kShortestSleep = 10'000'000;

}  // namespace

void ThreadWatch::Add(std::uint32_t thread, ThreadProbe probe, Nanos time) {
  const std::optional<Nanos> cpu_time = probe.cpu_time();
  threads_[thread] = {std::move(probe), cpu_time, time, time};
}

void ThreadWatch::NoteCall(std::uint32_t thread, Nanos time) {
  if (const auto found = threads_.find(thread); found != threads_.end()) {
    found->second.last_call = time;
    found->second.sleeps = {};
  }
}

void ThreadWatch::Sample(Nanos time) {
  const Nanos previous = std::exchange(time_, time);
  for (auto& [id, thread] : threads_) {
    if (!thread.cpu_time) continue;
    const std::optional<Nanos> cpu_time = thread.probe.cpu_time();
    if (std::exchange(thread.cpu_time, cpu_time) == cpu_time) {
      const bool matters =
          thread.habit != Habit::kUnwatched || previous - thread.last_busy <= kRest;
      if (!matters || !thread.probe.is_runnable()) continue;
    } else if (work_done_ && previous > *work_done_ && !thread.noticed) {
      thread.noticed = time;
    }
    // Up to the sample before, since this one may have come late.
    const Nanos sleep = previous - thread.last_busy;
    const bool undisturbed = thread.last_busy >= std::max(released_, thread.last_call);
    if (sleep > kShortestSleep && (undisturbed || thread.habit == Habit::kPolls))
      thread.sleeps = {thread.sleeps.count + 1, std::max(thread.sleeps.longest, sleep)};
    thread.last_busy = time;
  }
}

bool ThreadWatch::HasThreadOutside(const std::set<std::uint32_t>& in_calls) const {
  return std::any_of(threads_.begin(), threads_.end(), [&](const auto& entry) {
    return entry.second.cpu_time && in_calls.count(entry.first) == 0;
  });
}

std::optional<std::uint32_t> ThreadWatch::BusyThread() const {
  for (const auto& [id, thread] : threads_) {
    if (thread.cpu_time && !IsAtRest(thread)) return id;
  }
  return std::nullopt;
}

bool ThreadWatch::IsAtRest(const Watched& thread) const {
  // One sleep is no loop. A loop that backs off may sleep twice as long in each round.
  const Nanos between_rounds = thread.sleeps.count > 1 ? 5 * thread.sleeps.longest / 2 : 0;
  return time_ - thread.last_busy > std::max(kRest, between_rounds);
}

bool ThreadWatch::Begin(const std::set<std::uint32_t>& in_calls, Nanos quiet_for) {
  begun_ = time_;
  bool any = false;
  for (auto& [id, thread] : threads_) {
    if (!thread.cpu_time || in_calls.count(id) != 0 ||
        time_ - thread.last_call < std::max(quiet_for, kRest))
      continue;
    thread.habit = IsAtRest(thread) ? Habit::kSleeps : Habit::kPolls;
    any = true;
  }
  return any;
}

bool ThreadWatch::NeedsMoreTime() const {
  return work_done_ && std::any_of(threads_.begin(), threads_.end(), [&](const auto& entry) {
           const Watched& thread = entry.second;
           const bool went_on = thread.noticed && thread.last_busy > *thread.noticed + kReaction;
           return thread.habit == Habit::kPolls && !went_on && !IsAtRest(thread);
         });
}

std::optional<std::uint32_t> ThreadWatch::ChangedThread() const {
  // One that polled comes first, since a sleeper may only have been joining it.
  for (const Habit habit : {Habit::kPolls, Habit::kSleeps}) {
    for (const auto& [id, thread] : threads_) {
      if (thread.habit != habit) continue;
      const bool changed = habit == Habit::kSleeps ? thread.last_busy > begun_ : IsAtRest(thread);
      if (changed || !thread.cpu_time || thread.last_call >= begun_) return id;
    }
  }
  return std::nullopt;
}

void ThreadWatch::End() {
  NoteRelease();
  work_done_.reset();
  for (auto& [id, thread] : threads_) {
    thread.habit = Habit::kUnwatched;
    thread.noticed.reset();
    thread.sleeps = {};
  }
}

}  // namespace gpuexpect::detail
