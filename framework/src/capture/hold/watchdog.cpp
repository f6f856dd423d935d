#include "capture/hold/watchdog.h"

#include <algorithm>
#include <utility>

#include "trace/cuda_calls.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

constexpr Nanos kSecond = 1000 * kMillisecond;
// Long enough for a sleeping thread to wake when its work has run.
constexpr Nanos kLinger = 30 * kMillisecond;

// One thread can keep making progress while another waits for the gates in host code.
Nanos LongestHold(const HoldPlan& plan) { return (5 * kSecond) + (10 * plan.patience); }

}  // namespace

Watchdog::Watchdog(const HoldPlan& plan, HeldRun& run, GateLedger& gates)
    : plan_(plan), run_(run), pass_(run.pass), gates_(gates), patience_(plan) {}

void Watchdog::AddThread(std::uint32_t thread, ThreadProbe probe) {
  if (callers_.empty()) body_thread_ = thread;
  callers_.try_emplace(thread);
  threads_.Add(thread, std::move(probe), watched_);
}

void Watchdog::BodyEntered() {
  last_progress_ = last_headway_ = watched_;
  any_host_function_ = false;
  released_threads_.clear();
  for (auto& [thread, caller] : callers_) {
    caller.tried.clear();
    caller.poll.reset();
  }
}

void Watchdog::BodyReturned(Nanos now) {
  ResumeHostCode(now);
  for (auto& [thread, caller] : callers_) EndPoll(caller, nullptr, now);
  // Its thread has gone on, just as if it had made a call.
  threads_.NoteCall(body_thread_, watched_);
  EndWatch(now);
  gates_.OpenForGood();
}

void Watchdog::Tick(Nanos elapsed, Nanos now) {
  gates_.SetTime(watched_ += std::min(elapsed, patience_.LongestTick()));
  if (callers_.size() > 1) threads_.Sample(watched_);
  if (watch_ && watched_ >= watch_->deadline && !threads_.NeedsMoreTime()) EndWatch(now);
  if (MakeRoomAgain(now) || ReleaseOverdueCall(now) || ReleaseOverduePoll(now) || watch_) {
    last_progress_ = watched_;
    return;
  }
  // A call or poll under way will be released in its own name. The longer limit is for a loop of
  // short calls that achieve nothing.
  const bool attempting = std::any_of(callers_.begin(), callers_.end(), [](const auto& entry) {
    return entry.second.call || (entry.second.poll && entry.second.polls > 1);
  });
  if (watched_ - last_progress_ >=
      (attempting ? 3 * plan_.patience : patience_.At(host_code_.site))) {
    ReleaseHostCode(now);
    last_progress_ = watched_;
  } else if (gates_.LongestShut() >= LongestHold(plan_)) {
    gates_.OpenForGood();
    last_headway_ = watched_;
    AddGap(pass_, Evidence::kWaits,
           "the body ran for so long that the gates were opened, so a wait may have gone unseen");
  }
}

void Watchdog::Entered(Index call) {
  const std::uint32_t thread = pass_.calls[call].thread;
  const SiteKey site = run_.sites[call];
  Caller& caller = callers_[thread];
  caller.call =
      Attempt{call, site, watched_ + patience_.At(site), watched_, Expect::kNothing, watched_};
  // A loop that waits in host code may make the same idle call in each round.
  const auto tried = caller.tried.lower_bound({site, 0, 0});
  caller.repeats = tried != caller.tried.end() && std::get<0>(*tried) == site;
  if (caller.repeats) return;
  threads_.NoteCall(thread, watched_);
  if (watch_ && watch_->cause != thread && threads_.ChangedThread())
    EndWatch(pass_.calls[call].start);
}

void Watchdog::InOwnCode(std::uint32_t thread) {
  if (std::optional<Attempt>& attempt = callers_[thread].call) attempt->in_driver_since.reset();
}

void Watchdog::InDriver(Index call_index, Expect expect, Nanos now) {
  const Call& call = pass_.calls[call_index];
  std::optional<Attempt>& attempt = callers_[call.thread].call;
  if (!attempt) return;
  attempt->in_driver_since = watched_;
  any_host_function_ |= call.action == Action::kHostFunction || call.action == Action::kGraphLaunch;
  if (plan_.delayed || expect == Expect::kNothing) return;
  attempt->expect = expect;
  attempt->released = attempt->only_oldest = false;  // Its gate may have met a full queue.
  // An earlier pass has left it in doubt.
  if (expect == Expect::kWait && plan_.patience_at.count(attempt->site) != 0) return;
  const bool believed = expect != Expect::kWait || sites_that_wait_.count(attempt->site) != 0;
  attempt->deadline = watched_ + (believed ? 0 : kMoment);
  if (believed && MayRelease(*attempt)) Release(*attempt, now);
}

bool Watchdog::MustYield(std::uint32_t thread) const {
  const auto own = callers_.find(thread);
  const std::optional<Attempt> later = own != callers_.end() ? own->second.call : std::nullopt;
  return later && std::any_of(callers_.begin(), callers_.end(), [&](const auto& entry) {
           const std::optional<Attempt>& other = entry.second.call;
           return other && other->call < later->call && !other->released &&
                  FactsOf(pass_.calls[other->call]).action == Action::kCopy &&
                  watched_ - other->in_driver_since.value_or(watched_) < kMoment;
         });
}

bool Watchdog::AnyThreadIsInACopy() const {
  return std::any_of(callers_.begin(), callers_.end(), [&](const auto& entry) {
    const std::optional<Attempt>& attempt = entry.second.call;
    return attempt && FactsOf(pass_.calls[attempt->call]).action == Action::kCopy;
  });
}

std::optional<Index> Watchdog::Returned(Index call_index, bool held) {
  const Call& call = pass_.calls[call_index];
  Caller& caller = callers_[call.thread];
  if (!caller.call) return std::nullopt;
  Attempt attempt = *caller.call;
  caller.call.reset();
  attempt.call = caller.last_call = call_index;
  if (attempt.stall) pass_.stalls[*attempt.stall].resumed = call.end;
  if (attempt.only_oldest) gates_.NoteWasFull(call.stream);

  // A copy that has waited is done.
  const bool waited = attempt.released && !attempt.only_oldest &&
                      (call.action == Action::kCopy || call.blocking_form);
  if (!held && !waited && MakesWork(call.action))
    run_.early_work.push_back({kNone, {call.stream}, attempt.released});
  // It found nothing held to wait for, but its stream must now say that it is ready.
  if (attempt.expect == Expect::kSynchronize && !attempt.released && call.TookEffect()) {
    gates_.OpenFor(call);
    NoteRelease(attempt, /*forced=*/false, call.end);
  }

  if (Queries(call.action) && call.outcome == Outcome::kNotReady) {
    NoteNotReady(caller, attempt);
    return attempt.stall;
  }
  if (watch_ && watch_->cause == call.thread && !watch_->cause_returned) {
    watch_->cause_returned = true;
    threads_.NoteWorkDone();
    watch_->deadline = watched_ + kLinger;
  }
  NoteProgress(caller, attempt);
  return attempt.stall;
}

void Watchdog::NoteProgress(Caller& caller, const Attempt& attempt) {
  const Call& call = pass_.calls[attempt.call];
  caller.enqueues |= Enqueues(call.action);
  if (Enqueues(call.action) || attempt.released) caller.tried.clear();
  const bool answered = caller.poll && Queries(call.action) &&
                        pass_.calls[caller.poll->call].event == call.event &&
                        pass_.calls[caller.poll->call].stream == call.stream;
  if (!caller.tried.emplace(attempt.site, call.stream, call.event).second && !answered) return;
  caller.repeats = false;
  threads_.NoteCall(call.thread, watched_);
  EndPoll(caller, Queries(call.action) ? &call : nullptr, call.end);
  ResumeHostCode(call.start);
  host_code_.call = attempt.call;
  host_code_.site = attempt.site;
  last_progress_ = last_headway_ = watched_;
}

void Watchdog::NoteNotReady(Caller& caller, const Attempt& query) {
  if (!caller.poll) {
    caller.poll = Attempt{query.call, query.site, watched_ + patience_.At(query.site)};
    caller.poll_start = pass_.calls[query.call].start;
    caller.polls = 0;
    caller.refusals.clear();
    caller.loop = kNone;
  }
  const Call& call = pass_.calls[query.call];
  if (++caller.refusals[{query.site, call.stream, call.event}] == kRefusalsOfALoop)
    caller.loop = query.call;
  // A loop over several events may have moved on to one that was not released.
  if (!caller.poll->released) caller.poll->call = query.call;
  ++caller.polls;
}

void Watchdog::EndPoll(Caller& caller, const Call* answer, Nanos now) {
  const std::optional<Attempt> poll = std::exchange(caller.poll, std::nullopt);
  if (!poll) return;
  if (poll->stall) {
    Stall& stall = pass_.stalls[*poll->stall];
    stall.resumed = now;
    if (answer == nullptr) stall.place = StallPlace::kAfterCall;
    return;
  }
  if (plan_.only_streams) return;
  const Call& query = pass_.calls[poll->call];
  if (answer != nullptr && answer->event == query.event && answer->stream == query.stream) {
    // The loop was waiting for work that was let through for another thread.
    if (caller.polls > 1 && now - caller.poll_start >= kShortestPoll &&
        released_threads_.size() > released_threads_.count(query.thread))
      pass_.stalls.push_back({poll->call, StallPlace::kPolling, caller.poll_start, now, now});
    return;
  }
  // The loop gave up. A thread that enqueues nothing only watches, as NCCL's watchdog does.
  if (caller.loop != kNone && (caller.enqueues || query.thread == body_thread_) &&
      plan_.kind == PassKind::kHeld && !plan_.delayed)
    pass_.stalls.push_back({caller.loop, StallPlace::kPolling, caller.poll_start, now, now});
}

void Watchdog::ResumeHostCode(Nanos now) {
  if (!host_code_.stall) return;
  Stall& stall = pass_.stalls[*host_code_.stall];
  stall.resumed = std::max(now, stall.released);
  host_code_.stall.reset();
}

std::optional<std::vector<Standing>> Watchdog::Deadlock() const {
  // Without a warm-up nothing says how long the body takes, and only a host function that ran late
  // gives a reason to blame the hold.
  if (!plan_.warm && !any_host_function_) return std::nullopt;
  const Nanos limit = LongestHold(plan_) + (plan_.warm && any_host_function_ ? 0 : 100 * kSecond);
  if (gates_.HoldsAnyStream() || watched_ - last_headway_ < limit) return std::nullopt;
  std::vector<Standing> threads;
  threads.reserve(callers_.size());
  for (const auto& [thread, caller] : callers_)
    threads.push_back(
        {caller.call ? caller.call->call : caller.last_call, caller.call.has_value()});
  return threads;
}

}  // namespace gpuexpect::detail
