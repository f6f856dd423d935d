#include "capture/timeline/pass_ending.h"

#include <string>
#include <utility>

#include "capture/capture.h"
#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {

void SynchronizeContexts() {
  for (CUcontext context : Registry::Get().Contexts()) {
    const CurrentContext current(context);
    const CUresult result = TheDriver().cuCtxSynchronize();
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
      Registry::Get().RemoveContext(context);
    } else {
      CheckDriver(result, "the body's GPU work");
    }
  }
}

Nanos WindowEdge() {
  constexpr Nanos kClearance = 10'000;
  const Nanos start = CuptiNow();
  for (Nanos now = start; now >= start && now < start + (2 * kClearance);) now = CuptiNow();
  return start + kClearance;
}

void AddSharedGaps(Pass& pass) {
  if (auto fault = TracingFault()) pass.gaps.push_back({Evidence::kRecords, std::move(*fault)});
  if (auto reason = WhyNoRanges()) pass.gaps.push_back({Evidence::kRanges, std::move(*reason)});
}

}  // namespace gpuexpect::detail
