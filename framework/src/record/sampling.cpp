#include "record/sampling.h"

#include <gpuexpect/errors.h>

#include <algorithm>

#include "analysis/timing/rule.h"

namespace gpuexpect::detail {
namespace {

constexpr int kLeastPasses = kRunsThatCount;
constexpr int kMostSampledPasses = 100;
constexpr std::chrono::seconds kMostTime{1};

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
  // In tens, so that a body which does two things in turn has as many passes of each.
  return std::min(kLeastPasses * std::max(1, done / 2 / kLeastPasses), kMostSampledPasses - done);
}

}  // namespace gpuexpect::detail
