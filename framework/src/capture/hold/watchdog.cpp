#include "capture/hold/watchdog.h"

#include <algorithm>

#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

constexpr Nanos kMillisecond = 1'000'000;

// A loop that waits a thousand times must not take a thousand times the patience.
constexpr Nanos kLeastPatience = 5 * kMillisecond;
Nanos Halved(Nanos patience) { return std::max(patience / 2, kLeastPatience); }

// One thread can keep making progress while another waits for the gates in host code.
Nanos LongestHold(Nanos patience) { return (5000 * kMillisecond) + (10 * patience); }

}  // namespace

Watchdog::Watchdog(Pass& pass, GateLedger& gates, Nanos patience)
    : pass_(pass), gates_(gates), patience_(patience), escalation_delay_(patience) {}

void Watchdog::BodyEntered() {
  last_progress_ = last_all_open_ = watched_;
  for (auto& entry : threads_) {
    entry.second.tried.clear();
    entry.second.poll.reset();
  }
}

void Watchdog::Entered(Index call, Index site) {
  threads_[pass_.calls[call].thread].call =
      Attempt{call, site, watched_ + PatienceAt(site), false, std::nullopt};
}

void Watchdog::Synchronizing(Index call, Nanos now) {
  std::optional<Attempt>& attempt = threads_[pass_.calls[call].thread].call;
  if (!attempt) return;
  attempt->released = true;
  attempt->deadline = watched_ + escalation_delay_;
  if (gates_.OpenFor(pass_.calls[call])) NoteBystanders(&*attempt, now);
}

std::optional<Index> Watchdog::Returned(Index call_index) {
  const Call& call = pass_.calls[call_index];
  Thread& thread = threads_[call.thread];
  if (!thread.call) return std::nullopt;
  Attempt attempt = *thread.call;
  attempt.call = call_index;
  thread.call.reset();
  if (attempt.stall) pass_.stalls[*attempt.stall].resumed = call.end;

  if (Queries(call.action) && call.outcome == Outcome::kNotReady) {
    NoteNotReady(thread, attempt);
    return attempt.stall;
  }
  if (call.action == Action::kQueryEvent && !(thread.poll && thread.poll->stall) &&
      gates_.WasForced(call.event)) {
    AddGap(
        "the body queried an event that had been let through to end an earlier stall, so a loop "
        "that polls it would go unseen");
  }
  if (Enqueues(call.action) || attempt.released) thread.tried.clear();
  if (thread.tried.emplace(attempt.site, call.stream, call.event).second) {
    EndPoll(thread, Queries(call.action), call.end);
    ResumeHostCode(call.start);
    host_code_.call = call_index;
    host_code_.site = attempt.site;
    last_progress_ = watched_;
  }
  return attempt.stall;
}

void Watchdog::NoteNotReady(Thread& thread, const Attempt& query) {
  if (!thread.poll) {
    thread.poll = Attempt{query.call, query.site, watched_ + PatienceAt(query.site), false, {}};
    thread.poll_start = pass_.calls[query.call].start;
    thread.asked_again = false;
    return;
  }
  // A loop over several events may have moved on to one that was not released.
  if (!thread.poll->released) thread.poll->call = query.call;
  thread.asked_again = true;
}

void Watchdog::EndPoll(Thread& thread, bool answered, Nanos now) {
  if (thread.poll && thread.poll->stall) {
    Stall& stall = pass_.stalls[*thread.poll->stall];
    stall.resumed = now;
    if (!answered) stall.place = StallPlace::kAfterCall;
  }
  thread.poll.reset();
}

void Watchdog::ResumeHostCode(Nanos now) {
  if (!host_code_.stall) return;
  Stall& stall = pass_.stalls[*host_code_.stall];
  stall.resumed = std::max(now, stall.released);
  host_code_.stall.reset();
}

void Watchdog::Tick(Nanos elapsed, Nanos now) {
  watched_ += elapsed;
  if (ReleaseOverdueCall(now) || ReleaseOverduePoll(now)) {
    last_progress_ = watched_;
    return;
  }
  // A call or poll under way will be released in its own name. The longer limit is for a loop of
  // short calls that achieve nothing.
  const bool attempting = std::any_of(threads_.begin(), threads_.end(), [](const auto& entry) {
    return entry.second.call || (entry.second.poll && entry.second.asked_again);
  });
  if (watched_ - last_progress_ >= (attempting ? 2 * patience_ : PatienceAt(host_code_.site))) {
    ReleaseHostCode(now);
    last_progress_ = watched_;
  } else if (watched_ - last_all_open_ >= LongestHold(patience_)) {
    last_all_open_ = watched_;
    if (gates_.ForceStreamsOpen()) {
      AddGap("the body ran for so long that the gates were opened, so a wait may have gone unseen");
    }
  }
}

bool Watchdog::ReleaseOverdueCall(Nanos now) {
  // A stalled call can hold a driver lock that blocks later ones, so the earliest is to blame.
  Attempt* earliest = nullptr;
  for (auto& entry : threads_) {
    std::optional<Attempt>& attempt = entry.second.call;
    if (!attempt || attempt->deadline > watched_) continue;
    if (earliest == nullptr || attempt->call < earliest->call) earliest = &*attempt;
  }
  if (earliest == nullptr) return false;
  const Call& call = pass_.calls[earliest->call];
  if (earliest->released) {
    Escalate(*earliest, now);
    return true;
  }
  // A copy waits for its own stream. A launch may wait for room in the queue, or for everything.
  const bool own_stream =
      call.action == Action::kCopy || call.blocking_form || Synchronizes(call.action);
  const bool opened = own_stream              ? gates_.OpenFor(call)
                      : Enqueues(call.action) ? gates_.ForceAllOpen()
                                              : gates_.OpenAll();
  earliest->deadline = watched_ + escalation_delay_;
  if (!opened && !(own_stream && gates_.ForceAllOpen())) return true;
  if (!own_stream) last_all_open_ = watched_;
  ResumeHostCode(call.start);
  NoteRelease(*earliest, StallPlace::kInCall, call.start, now);
  return true;
}

bool Watchdog::ReleaseOverduePoll(Nanos now) {
  for (auto& entry : threads_) {
    Thread& thread = entry.second;
    if (!thread.poll || !thread.asked_again || thread.poll->deadline > watched_) continue;
    Attempt& poll = *thread.poll;
    if (poll.released) {
      Escalate(poll, now);
    } else if (gates_.OpenFor(pass_.calls[poll.call]) || gates_.ForceStreamsOpen()) {
      NoteRelease(poll, StallPlace::kPolling, thread.poll_start, now);
    }
    poll.deadline = watched_ + escalation_delay_;
    return true;
  }
  return false;
}

void Watchdog::ReleaseHostCode(Nanos now) {
  // Host code cannot wait for the private stream, so with only that shut it is merely slow.
  if (!gates_.ForceStreamsOpen()) return;
  last_all_open_ = watched_;
  NoteRelease(host_code_, StallPlace::kAfterCall,
              host_code_.call != kNone ? pass_.calls[host_code_.call].end : now, now);
}

// Streams share hardware queues, so one that was opened can still be stuck behind a held one.
void Watchdog::Escalate(Attempt& attempt, Nanos now) {
  last_all_open_ = watched_;
  if (gates_.ForceAllOpen()) {
    escalation_delay_ = Halved(escalation_delay_);
    if (attempt.stall) pass_.stalls[*attempt.stall].released = now;
    NoteBystanders(&attempt, now);
  }
  attempt.deadline = watched_ + escalation_delay_;
}

void Watchdog::NoteRelease(Attempt& attempt, StallPlace place, Nanos start, Nanos now) {
  if (!attempt.stall) {
    attempt.stall = SizeOf(pass_.stalls);
    pass_.stalls.emplace_back();
  }
  pass_.stalls[*attempt.stall] = {attempt.call, place, start, now, now};
  attempt.released = true;
  patience_at_[attempt.site] = Halved(PatienceAt(attempt.site));
  NoteBystanders(&attempt, now);
}

void Watchdog::NoteBystanders(const Attempt* cause, Nanos now) {
  for (auto& entry : threads_) {
    std::optional<Attempt>& attempt = entry.second.call;
    if (!attempt || &*attempt == cause || attempt->released) continue;
    // It may only have been blocked by the stalled call, so its patience starts again.
    attempt->deadline = watched_ + PatienceAt(attempt->site);
    const Call& call = pass_.calls[attempt->call];
    if (attempt->stall || Queries(call.action) || entry.second.poll) continue;
    attempt->stall = SizeOf(pass_.stalls);
    pass_.stalls.push_back({attempt->call, StallPlace::kBystander, call.start, now, now});
  }
}

void Watchdog::BodyReturned(Nanos now) {
  ResumeHostCode(now);
  for (auto& entry : threads_) EndPoll(entry.second, /*answered=*/false, now);
  gates_.OpenAll();
}

void Watchdog::AddGap(const char* reason) {
  if (FindGap(pass_, GapKind::kHold) == nullptr) pass_.gaps.push_back({GapKind::kHold, reason});
}

Nanos Watchdog::PatienceAt(Index site) const {
  const auto found = patience_at_.find(site);
  return found == patience_at_.end() ? patience_ : found->second;
}

}  // namespace gpuexpect::detail
