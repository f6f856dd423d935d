#include "analysis/timed_waits.h"

#include <algorithm>
#include <optional>
#include <set>

#include "analysis/blame.h"
#include "trace/cuda_calls.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

struct CertainWait {
  HostWait wait;
  Action action;
  bool follows_wait;  // No other call has enqueued work since its thread last waited.
};

std::optional<WaitKind> KindOfWaitFor(const Pass& pass, const Op& op, const CallFacts& facts) {
  if (facts.action != Action::kCopy && facts.action != Action::kMemset) return std::nullopt;
  if (RuleForReturn(op, facts.blocking_form).blocks != Blocks::kAlways) return std::nullopt;
  return KindByFormAndMemory(pass, facts.action, facts.blocking_form, &op);
}

// Uses only what a timed pass knows of a call, so that held and timed passes can be compared.
std::vector<CertainWait> CertainWaits(const Pass& pass) {
  std::vector<CertainWait> waits;
  std::set<std::uint32_t> waited_since_work;  // Threads.
  auto op = pass.ops.begin();
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    const CallFacts& facts = FactsOf(call);
    std::optional<WaitKind> kind;
    if (Synchronizes(facts.action)) kind = WaitKind::kSynchronize;
    for (; op != pass.ops.end() && op->call == at; ++op) {
      if (!kind) kind = KindOfWaitFor(pass, *op, facts);
    }
    if (!call.TookEffect()) continue;
    if (kind) {
      const bool follows_wait = !waited_since_work.insert(call.thread).second;
      waits.push_back({{&pass, &call, *kind}, facts.action, follows_wait});
    } else if (MakesWork(facts.action)) {
      waited_since_work.clear();
    }
  }
  return waits;
}

}  // namespace

TimedWaits::TimedWaits(const Pass& held, const std::vector<HostWait>& waits) {
  std::set<const Call*> reported;
  for (const HostWait& wait : waits) reported.insert(wait.call);
  for (const CertainWait& certain : CertainWaits(held)) {
    const Call* call = certain.wait.call;
    InHeldPass& seen = held_[certain.action];
    ++seen.tally.calls;
    if (call->out_of_scope) continue;
    ++seen.tally.in_scope;
    seen.folded |= reported.count(call) == 0;
    seen.by_stack.emplace(call->stack.get(), call);
  }
}

const TimedWaits::InHeldPass& TimedWaits::Held(Action action) const {
  static const InHeldPass kNoCalls;
  const auto found = held_.find(action);
  return found != held_.end() ? found->second : kNoCalls;
}

std::vector<HostWait> TimedWaits::IfMoreThanHeld(const Pass& timed) const {
  std::map<Action, Tally> tallies;
  std::vector<HostWait> waits;
  for (const auto& [wait, action, follows_wait] : CertainWaits(timed)) {
    ++tallies[action].calls;
    if (!wait.InScope()) continue;
    ++tallies[action].in_scope;
    if (!follows_wait || !Held(action).folded) waits.push_back(wait);
  }
  // A short call at the edge of a range can seem to be on either side, so both counts must grow.
  const bool more = std::any_of(tallies.begin(), tallies.end(), [&](const auto& entry) {
    const Tally& held = Held(entry.first).tally;
    return entry.second.calls > held.calls && entry.second.in_scope > held.in_scope;
  });
  if (!more) waits.clear();
  return waits;
}

bool TimedWaits::MayBeBelowFunction(const Call& call, std::string_view glob) const {
  const auto& calls = Held(FactsOf(call).action).by_stack;
  return std::any_of(calls.begin(), calls.end(),
                     [&](const auto& entry) { return IsBelowFunction(*entry.second, glob); });
}

}  // namespace gpuexpect::detail
