// The watchdog's half that opens gates.
#include <algorithm>
#include <utility>

#include "capture/hold/watchdog.h"

namespace gpuexpect::detail {
namespace {

// Each costs a little more than the patience.
constexpr std::size_t kMostWatches = 16;

// Such a call keeps a driver lock that blocks every other thread's calls, whatever they are.
bool BlocksEveryThread(const Call& call) {
  return call.action == Action::kNone || call.action == Action::kLaunch;
}

}  // namespace

// A queue that has filled before needs no patience. Nor does its call wait for those of other
// threads, which its driver lock may be blocking.
bool Watchdog::MakeRoomAgain(Nanos now) {
  bool made = false;
  for (auto& [thread, caller] : callers_) {
    std::optional<Attempt>& attempt = caller.call;
    if (!attempt || attempt->released || watched_ - attempt->entered < kMoment) continue;
    const Call& call = pass_.calls[attempt->call];
    if (!plan_.delayed && Enqueues(call.action) && gates_.IsAboutAsFullAsBefore(call.stream))
      made |= MakeRoom(*attempt, now);
  }
  return made;
}

bool Watchdog::ReleaseOverdueCall(Nanos now) {
  // A stalled call can hold a driver lock that blocks later ones, so the earliest is to blame.
  Attempt* earliest = nullptr;
  for (auto& [thread, caller] : callers_) {
    std::optional<Attempt>& attempt = caller.call;
    if (!attempt || attempt->deadline > watched_) continue;
    if ((earliest == nullptr || attempt->call < earliest->call) &&
        (attempt->released || MayRelease(*attempt)))
      earliest = &*attempt;
  }
  if (earliest != nullptr) Release(*earliest, now);
  return earliest != nullptr;
}

bool Watchdog::MayRelease(Attempt& attempt) {
  const Nanos due_since = attempt.due_since.value_or(watched_);
  attempt.due_since = due_since;
  if (watch_) return false;
  if (WantsWatch(attempt) && watched_ - last_headway_ < patience_.anywhere() &&
      watched_ - due_since < 2 * patience_.anywhere()) {
    return false;
  }
  attempt.cutoff = attempt.cutoff.value_or(watched_);
  return std::none_of(callers_.begin(), callers_.end(), [&](const auto& entry) {
    const std::optional<Attempt>& other = entry.second.call;
    return other && &*other != &attempt && IsKeptWaitingBy(attempt, *other);
  });
}

// Releasing one call would hide whether another thread's call is blocked too, so that gets its
// time.
bool Watchdog::IsKeptWaitingBy(const Attempt& attempt, const Attempt& other) const {
  if (other.expect != Expect::kNothing || other.released || other.entered > attempt.cutoff ||
      Queries(pass_.calls[other.call].action)) {
    return false;
  }
  // gpuexpect's own calls may be what is blocked, and the body must not be blamed for them.
  if (!other.in_driver_since) return watched_ - other.entered < patience_.At(other.site) / 2;
  if (attempt.expect == Expect::kSynchronize || other.call < attempt.call) return !other.due_since;
  return !BlocksEveryThread(pass_.calls[attempt.call]) &&
         watched_ - *other.in_driver_since < patience_.At(other.site) / 2;
}

void Watchdog::Release(Attempt& attempt, Nanos now) {
  if (MakeRoom(attempt, now)) return;
  if (attempt.released) return Escalate(attempt, now);
  const Call& call = pass_.calls[attempt.call];
  attempt.deadline = watched_ + patience_.escalation();
  const bool wants_watch = WantsWatch(attempt);
  bool forced = false;
  if (attempt.expect != Expect::kNothing) {
    gates_.OpenFor(call);
  } else {
    // A copy waits for its own stream. Anything else may wait for everything.
    const bool own_stream = call.action == Action::kCopy || call.blocking_form;
    const bool had_work = own_stream && gates_.HoldsWorkOn(call.stream);
    forced = !(own_stream || Synchronizes(call.action)) || !gates_.OpenFor(call);
    if (forced && !gates_.Force()) return;  // It is only slow.
    if (had_work)
      run_.early_work.push_back({attempt.stall.value_or(SizeOf(pass_.stalls)), {call.stream}});
  }
  attempt.released = true;
  ResumeHostCode(call.start);
  if (attempt.expect != Expect::kSynchronize)
    NoteStall(attempt, StallPlace::kInCall, call.start, now);
  NoteRelease(attempt, forced, now);
  if (wants_watch) BeginWatch(attempt, now);
}

// If the call returns with no more than this, it was the launch queue that was full.
bool Watchdog::MakeRoom(Attempt& attempt, Nanos now) {
  const Call& call = pass_.calls[attempt.call];
  if (!Enqueues(call.action) || attempt.released != attempt.only_oldest) return false;
  const bool again = std::exchange(attempt.only_oldest, false);
  if (again && attempt.stall) pass_.stalls[*attempt.stall].queue_full = attempt.released = false;
  if (attempt.expect != Expect::kNothing || !gates_.OpenOldest(call.stream, again)) return false;
  attempt.released = attempt.only_oldest = true;
  attempt.deadline = watched_ + patience_.escalation();
  ResumeHostCode(call.start);
  NoteStall(attempt, StallPlace::kInCall, call.start, now);
  NoteRelease(attempt, /*forced=*/true, now);
  return true;
}

// Streams share hardware queues, so one that was opened can still be stuck behind a held one.
void Watchdog::Escalate(Attempt& attempt, Nanos now) {
  const bool held_streams = gates_.HoldsAnyStream();
  if (gates_.Force()) {
    if (held_streams) patience_.NoteEscalation();
    if (attempt.stall) pass_.stalls[*attempt.stall].released = now;
    NoteRelease(attempt, /*forced=*/true, now);
  }
  attempt.deadline = watched_ + patience_.escalation();
}

bool Watchdog::ReleaseOverduePoll(Nanos now) {
  for (auto& [thread, caller] : callers_) {
    if (!caller.poll || caller.polls < 2 || caller.poll->deadline > watched_) continue;
    Attempt& poll = *caller.poll;
    if (poll.released) {
      Escalate(poll, now);
      return true;
    }
    if (watch_) continue;
    const bool wants_watch = WantsWatch(poll);
    gates_.OpenPrivateStreams();
    poll.deadline = watched_ + patience_.escalation();
    if (gates_.OpenFor(pass_.calls[poll.call]) || gates_.Force()) {
      poll.released = true;
      NoteStall(poll, StallPlace::kPolling, caller.poll_start, now);
      NoteRelease(poll, /*forced=*/false, now);
      if (wants_watch) BeginWatch(poll, now);
    }
    return true;
  }
  return false;
}

void Watchdog::ReleaseHostCode(Nanos now) {
  // Host code cannot wait for a private stream, so with only those shut it is merely slow.
  gates_.OpenPrivateStreams();
  if (!gates_.Force()) return;
  if (const std::optional<std::uint32_t> busy =
          callers_.size() > 1 ? threads_.BusyThread() : std::nullopt) {
    const Caller& caller = callers_[*busy];
    if (!caller.call && caller.last_call != kNone) host_code_.call = caller.last_call;
  }
  NoteStall(host_code_, StallPlace::kAfterCall,
            host_code_.call != kNone ? pass_.calls[host_code_.call].end : now, now);
  NoteRelease(host_code_, /*forced=*/true, now);
}

void Watchdog::NoteStall(Attempt& attempt, StallPlace place, Nanos start, Nanos now) {
  const Index stall = attempt.stall.value_or(SizeOf(pass_.stalls));
  if (!attempt.stall) pass_.stalls.emplace_back();
  attempt.stall = stall;
  pass_.stalls[stall] = {attempt.call, place, start, now, now};
  pass_.stalls[stall].queue_full = attempt.only_oldest;
  if (attempt.expect != Expect::kNothing && plan_.patience_at.count(attempt.site) == 0) {
    sites_that_wait_.insert(attempt.site);
  } else if (!attempt.only_oldest && patience_.NoteStall(attempt.site)) {
    run_.hurried_stalls.insert(stall);
  }
}

void Watchdog::NoteRelease(const Attempt& cause, bool forced, Nanos now) {
  last_headway_ = watched_;
  threads_.NoteRelease();
  if (std::vector<Index> early = gates_.TakeEarlyStreams(); !early.empty())
    run_.early_work.push_back({forced ? cause.stall.value_or(kNone) : kNone, std::move(early)});
  if (&cause == &host_code_) return;
  const Call& waiting = pass_.calls[cause.call];
  released_threads_.insert(waiting.thread);
  for (auto& [thread, caller] : callers_) {
    if (!caller.call || thread == waiting.thread || caller.call->released) continue;
    Attempt& other = *caller.call;
    const bool kept = other.expect == Expect::kNothing && waiting.action == Action::kCopy &&
                      !cause.only_oldest && other.in_driver_since &&
                      watched_ - *other.in_driver_since >= patience_.At(other.site) / 2 &&
                      !Queries(pass_.calls[other.call].action);
    if (other.expect == Expect::kNothing) {
      // It may only have been blocked by the stalled call, so its patience starts again.
      other.deadline = watched_ + patience_.At(other.site);
      other.due_since.reset();
    }
    if (other.stall || (!kept && other.expect != Expect::kWait)) continue;
    other.stall = SizeOf(pass_.stalls);
    pass_.stalls.push_back(
        {other.call, StallPlace::kBystander, pass_.calls[other.call].start, now, now});
    if (!kept) continue;
    pass_.stalls.back().behind = cause.call;
    patience_.NoteStall(other.site);
  }
}

// A thread in any other call is about to be back in host code, where it may begin to wait.
std::set<std::uint32_t> Watchdog::ThreadsStuckInCalls() const {
  std::set<std::uint32_t> threads;
  for (const auto& [thread, caller] : callers_) {
    const std::optional<Attempt>& call = caller.call;
    const bool stuck = call && (call->expect != Expect::kNothing ||
                                watched_ - call->entered >= patience_.At(call->site) / 2);
    if (stuck || (caller.poll && caller.polls > 1)) threads.insert(thread);
  }
  return threads;
}

// What a watch finds has to be confirmed by another pass.
bool Watchdog::WantsWatch(const Attempt& attempt) const {
  return plan_.warm && !plan_.only_streams && !plan_.delayed && plan_.kind == PassKind::kHeld &&
         callers_.size() > 1 && gates_.HoldsAnyStream() && watched_sites_.size() < kMostWatches &&
         watched_sites_.count(attempt.site) == 0 &&
         threads_.HasThreadOutside(ThreadsStuckInCalls());
}

void Watchdog::BeginWatch(const Attempt& attempt, Nanos now) {
  watched_sites_.insert(attempt.site);
  if (!threads_.Begin(ThreadsStuckInCalls(), patience_.anywhere() / 2)) return;
  // The released call may itself need something of a thread that lingers.
  watch_ = {pass_.calls[attempt.call].thread, now, watched_ + (2 * plan_.patience)};
}

void Watchdog::EndWatch(Nanos now) {
  const std::optional<Watch> watch = std::exchange(watch_, std::nullopt);
  const std::optional<std::uint32_t> changed = threads_.ChangedThread();
  threads_.End();
  if (!watch || !changed) return;
  const Index call = callers_[*changed].last_call;
  pass_.stalls.push_back({call, StallPlace::kAfterCall,
                          call != kNone ? pass_.calls[call].end : watch->released, watch->released,
                          std::max(now, watch->released)});
}

}  // namespace gpuexpect::detail
