#include "capture/hold/thread_watch.h"

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {

void ThreadWatch::Add(std::uint32_t thread, ThreadProbe probe, Nanos time) {
  const std::optional<Nanos> cpu_time = probe.cpu_time();
  threads_[thread] = {std::move(probe), cpu_time, time, time, time};
}

void ThreadWatch::NoteCall(std::uint32_t thread, Nanos time) {
  if (const auto found = threads_.find(thread); found != threads_.end())
    found->second.last_call = time;
}

void ThreadWatch::Sample(Nanos time) {
  const Nanos previous = std::exchange(time_, time);
  for (auto& [id, thread] : threads_) {
    if (!thread.cpu_time) continue;
    const std::optional<Nanos> cpu_time = thread.probe.cpu_time();
    if (std::exchange(thread.cpu_time, cpu_time) != cpu_time) {
      thread.ran_after = previous;
    } else {
      const bool matters = thread.habit == Habit::kSleeps || previous - thread.last_busy <= kRest;
      if (!matters || !thread.probe.is_runnable()) continue;
    }
    // Up to the sample before, since this one may have come late.
    if (previous - thread.last_busy > kRest) thread.busy_since = time;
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
    if (thread.cpu_time && time_ - thread.last_busy <= kRest) return id;
  }
  return std::nullopt;
}

bool ThreadWatch::Begin(const std::set<std::uint32_t>& in_calls, Nanos steady_for) {
  begun_ = time_;
  const Nanos since = time_ - steady_for;
  bool any = false;
  for (auto& [id, thread] : threads_) {
    thread.habit = Habit::kUnwatched;
    if (!thread.cpu_time || in_calls.count(id) != 0 || thread.last_call > since) continue;
    if (thread.last_busy <= since) {
      thread.habit = Habit::kSleeps;
    } else if (thread.busy_since <= since && time_ - thread.last_busy <= kRest) {
      thread.habit = Habit::kSpins;
    }
    any = any || thread.habit != Habit::kUnwatched;
  }
  return any;
}

std::optional<std::uint32_t> ThreadWatch::ChangedThread() const {
  // A spinner comes first, since a sleeper may only have been joining it.
  for (const Habit habit : {Habit::kSpins, Habit::kSleeps}) {
    for (const auto& [id, thread] : threads_) {
      if (thread.habit != habit) continue;
      const bool changed =
          habit == Habit::kSleeps ? thread.last_busy > begun_ : time_ - thread.last_busy > kRest;
      if (changed || !thread.cpu_time || thread.last_call >= begun_) return id;
    }
  }
  return std::nullopt;
}

bool ThreadWatch::SpinnerLacksCoreSince(Nanos time) const {
  return std::any_of(threads_.begin(), threads_.end(), [&](const auto& entry) {
    const Watched& thread = entry.second;
    return thread.habit == Habit::kSpins && thread.last_busy == time_ && thread.ran_after <= time;
  });
}

}  // namespace gpuexpect::detail
