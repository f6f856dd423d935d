#include "api/counts.h"

#include <gpuexpect/errors.h>

#include "trace/evidence.h"
#include "trace/select.h"
#include "trace/select_calls.h"

namespace gpuexpect::detail {
namespace {

RunWithMost HeldOrFollowedRun(const Trace& trace, const Pass& held,
                              const std::function<std::uint64_t(const Pass&)>& count) {
  const RunWithMost in_held{&held, count(held)};
  const std::vector<const Pass*> followed = PassesOfKind(trace, PassKind::kMemory);
  if (followed.size() < 2) return in_held;
  const RunWithMost most = MostThatRecurs(followed, [&](const Pass& pass) -> std::uint64_t {
    RequireEvidence(pass, Evidence::kRecords);
    try {
      return count(pass);
    } catch (const CannotJudge&) {
      return 0;  // This run lacks the range, the stream or the capture that the selector names.
    }
  });
  return most.amount > in_held.amount ? most : in_held;
}

}  // namespace

RunWithMost RunWithMostOf(const Trace& trace, const SelectorSpec& work) {
  const Pass& held = HeldPass(trace, Question::kOperations, work.kind);
  const RunWithMost most = HeldOrFollowedRun(trace, held, [&](const Pass& pass) {
    std::uint64_t count = 0;
    for (const Index op : Select(pass, work)) count += pass.ops[op].copies;
    return count;
  });
  if (most.amount == 0) RequireToRuleOut(held, Question::kOperations);
  return most;
}

RunWithMost RunWithMostOf(const Trace& trace, const CallSelectorSpec& calls) {
  return HeldOrFollowedRun(trace, PassForCalls(trace),
                           [&](const Pass& pass) { return SelectCalls(pass, calls).size(); });
}

}  // namespace gpuexpect::detail
