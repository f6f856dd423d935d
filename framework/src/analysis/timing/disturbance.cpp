#include "analysis/timing/disturbance.h"

#include "analysis/timing/rule.h"

namespace gpuexpect::detail {

std::optional<std::string> WhyDisturbed(const Passes& passes) {
  double delayed = 0;
  double at_full_clock = 0;
  for (const Pass* pass : passes) {
    if (pass->conditions.reference_delay > kLongestStartAlone) ++delayed;
    if (!pass->conditions.throttled) ++at_full_clock;
  }
  const double enough = kTellingShare * static_cast<double>(passes.size());
  // Another process can also take its turn in a pass whose reference kernel started at once.
  if (delayed > enough) return "the GPU is shared with another process";
  if (at_full_clock < enough) return "the GPU is throttled, and its clock did not recover";
  return std::nullopt;
}

}  // namespace gpuexpect::detail
