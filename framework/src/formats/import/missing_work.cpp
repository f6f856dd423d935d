#include "formats/import/missing_work.h"

#include "trace/cuda_calls.h"

namespace gpuexpect::detail {

bool MayHaveLostWork(const Call& call) {
  // In real traces, a call that hands work to the GPU takes 2 us or more, and one for zero bytes
  // takes at most 1 us.
  constexpr Nanos kQuickestEnqueue = 1'500;
  const Action action = FactsOf(call).action;
  const bool can_be_empty = action == Action::kCopy || action == Action::kMemset;
  return can_be_empty ? call.end - call.start >= kQuickestEnqueue : MakesOperations(action);
}

}  // namespace gpuexpect::detail
