#include "analysis/waits/timed_waits.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "analysis/waits/polls.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/recurring.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

struct KnownWait {
  HostWait wait;
  Action action;
  const Call* previous;  // Its thread's last wait, if no call has enqueued work since.
};

std::optional<WaitKind> KindOfWaitIn(const CallFacts& facts) {
  if (Synchronizes(facts.action)) return WaitKind::kSynchronize;
  if (!facts.drains_device) return std::nullopt;
  return KindOfDrain(facts);
}

std::optional<WaitKind> KindOfWaitFor(const Pass& pass, const Op& op, const CallFacts& facts) {
  if (facts.action != Action::kCopy && facts.action != Action::kMemset) return std::nullopt;
  if (RuleForReturn(op, FormOf(facts)).blocks != Blocks::kAlways) return std::nullopt;
  return KindByFormAndMemory(pass, facts.action, facts.blocking_form, &op);
}

// Uses only what a timed pass knows of a call, so that held and timed passes can be compared.
std::vector<KnownWait> KnownWaits(const Pass& pass) {
  std::vector<KnownWait> waits;
  std::map<std::uint32_t, const Call*> last_since_work;  // By thread.
  auto op = pass.ops.begin();
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    const CallFacts& facts = FactsOf(call);
    std::optional<WaitKind> kind = KindOfWaitIn(facts);
    for (; op != pass.ops.end() && op->call == at; ++op) {
      if (!kind) kind = KindOfWaitFor(pass, *op, facts);
    }
    if (!call.TookEffect()) continue;
    if (kind) {
      waits.push_back({{&pass, &call, *kind},
                       facts.action,
                       std::exchange(last_since_work[call.thread], &call)});
    } else if (MakesWork(facts.action)) {
      last_since_work.clear();
    }
  }
  return waits;
}

// A timed pass does not say which stream a synchronise is for, so its times must tell whether the
// next call had anything left to wait for.
class WorkEnds {
 public:
  explicit WorkEnds(const Pass& pass) {
    for (const Op& op : pass.ops) ends_.emplace(op.end - kClockTolerance, &pass.calls[op.call]);
  }

  [[nodiscard]] bool AnyAfterFirstBeforeSecond(const Call& first, const Call& second) const {
    if (second.end <= first.end) return false;
    return std::any_of(ends_.upper_bound(first.end), ends_.upper_bound(second.end),
                       [&](const auto& entry) { return entry.second < &second; });
  }

 private:
  std::multimap<Nanos, const Call*> ends_;  // With the call that enqueued the work.
};

std::optional<EarlyWait> IfOnlyInFirstRuns(const Trace& trace, const std::string& name) {
  constexpr std::size_t kFewestRunsThatTell = 5;
  EarlyWait early{1, 0};
  for (const Pass* pass : PassesOfKind(trace, PassKind::kTimed)) {
    if (WhyMissing(*pass, Evidence::kRecords)) return std::nullopt;
    const bool has_it = std::any_of(pass->calls.begin(), pass->calls.end(),
                                    [&](const Call& call) { return call.name.str() == name; });
    if (has_it && early.runs_without > 0) return std::nullopt;
    ++(has_it ? early.runs_with : early.runs_without);
  }
  return early.runs_without >= std::max(early.runs_with, kFewestRunsThatTell) ? std::optional(early)
                                                                              : std::nullopt;
}

}  // namespace

std::optional<EarlyWait> EarlyWaits::Of(const HostWait& wait) {
  if (trace_.cold || wait.in_some_runs || wait.kind == WaitKind::kHostCode) return std::nullopt;
  const auto [entry, added] = by_call_.try_emplace(wait.call->name.str());
  if (added) entry->second = IfOnlyInFirstRuns(trace_, entry->first);
  return entry->second;
}

TimedWaits::TimedWaits(const Pass& held, const std::vector<HostWait>& waits) {
  const std::set<std::uint32_t> working = WorkingThreads(held);
  held_found_work_pending_ =
      std::any_of(held.calls.begin(), held.calls.end(), [&](const Call& call) {
        return call.outcome == Outcome::kNotReady && working.count(call.thread) != 0;
      });
  std::set<const Call*> reported;
  for (const HostWait& wait : waits) {
    if (wait.kind != WaitKind::kHostCode) reported.insert(wait.call);
  }
  std::map<const Call*, Action> known_calls;
  for (const KnownWait& known : KnownWaits(held)) {
    const Call* call = known.wait.call;
    known_calls.emplace(call, known.action);
    InHeldPass& seen = held_[known.action];
    ++seen.tally.calls;
    if (call->out_of_scope) continue;
    ++seen.tally.in_scope;
    seen.folded |= reported.count(call) == 0;
    seen.by_stack.emplace(call->stack.get(), call);
  }
  for (const HostWait& wait : waits) {
    const auto known = known_calls.find(wait.call);
    if (wait.kind == WaitKind::kHostCode || known == known_calls.end()) {
      only_in_held_pass_.push_back(wait);
    } else if (known->second == Action::kNone) {
      held_device_waits_.push_back(wait);
    }
  }
}

const TimedWaits::InHeldPass& TimedWaits::Held(Action action) const {
  static const InHeldPass kNoCalls;
  const auto found = held_.find(action);
  return found != held_.end() ? found->second : kNoCalls;
}

std::vector<HostWait> TimedWaits::IfMoreThanHeld(const Pass& timed) const {
  const std::vector<KnownWait> known_waits = KnownWaits(timed);
  std::map<Action, Tally> tallies;
  for (const KnownWait& known : known_waits) {
    ++tallies[known.action].calls;
    if (known.wait.InScope()) ++tallies[known.action].in_scope;
  }
  // A short call at the edge of a range can seem to be on either side, so both counts must grow.
  std::set<Action> more;
  for (const auto& [action, tally] : tallies) {
    const Tally& held = Held(action).tally;
    if (tally.calls > held.calls && tally.in_scope > held.in_scope) more.insert(action);
  }
  const Call* poll = held_found_work_pending_ ? nullptr : FindPollingLoop(timed);
  if (more.empty() && poll == nullptr) return {};

  std::vector<HostWait> waits = only_in_held_pass_;
  // cudaFree(nullptr) waits for nothing, and only the held pass can tell it from a real one.
  const bool same_device_waits = more.count(Action::kNone) == 0;
  if (same_device_waits)
    waits.insert(waits.end(), held_device_waits_.begin(), held_device_waits_.end());
  const WorkEnds work_ends(timed);
  for (const auto& [wait, action, previous] : known_waits) {
    if (!wait.InScope() || (action == Action::kNone && same_device_waits)) continue;
    const bool folds = previous != nullptr && Held(action).folded &&
                       !work_ends.AnyAfterFirstBeforeSecond(*previous, *wait.call);
    if (!folds) waits.push_back(wait);
  }
  if (poll != nullptr) waits.push_back({&timed, poll, WaitKind::kPoll});
  return waits;
}

bool TimedWaits::AnyLike(const Call& call, const std::function<bool(const Call&)>& holds) const {
  const auto& calls = Held(FactsOf(call).action).by_stack;
  return std::any_of(calls.begin(), calls.end(),
                     [&](const auto& entry) { return holds(*entry.second); });
}

}  // namespace gpuexpect::detail
