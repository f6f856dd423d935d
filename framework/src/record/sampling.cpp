#include "record/sampling.h"

#include <gpuexpect/errors.h>

#include <algorithm>

namespace gpuexpect::detail {
namespace {

constexpr int kLeastPasses = 10;
constexpr int kMostSampledPasses = 100;
constexpr std::chrono::seconds kMostTime{2};

}  // namespace

int MorePasses(const Trace& trace, std::chrono::nanoseconds spent,
               const SteadinessTest& is_steady) {
  const auto done = static_cast<int>(
      std::count_if(trace.passes.begin(), trace.passes.end(),
                    [](const Pass& pass) { return pass.kind == PassKind::kTimed; }));
  if (done < kLeastPasses) return kLeastPasses - done;
  if (done >= kMostSampledPasses || spent >= kMostTime) return 0;
  try {
    // Preempted passes give no sample, and the spread of a few samples says little.
    if (is_steady(trace, (kLeastPasses / 2) + 1)) return 0;
  } catch (const CannotJudge&) {
    return 0;  // The first question about timing will say why.
  }
  return std::min(std::max(kLeastPasses, done / 2), kMostSampledPasses - done);
}

}  // namespace gpuexpect::detail
