#include "analysis/timing/disturbance.h"

#include <cstddef>

namespace gpuexpect::detail {
namespace {

// A launch on an idle GPU starts in 2 us, and after another process's turn in 0.7 to 2.4 ms.
constexpr Nanos kLongestStartAlone = 300'000;

}  // namespace

std::optional<std::string> WhyDisturbed(const Passes& passes) {
  std::size_t delayed = 0;
  std::size_t throttled = 0;
  for (const Pass* pass : passes) {
    if (pass->conditions.reference_delay > kLongestStartAlone) ++delayed;
    if (pass->conditions.throttled) ++throttled;
  }
  // Another process can also take its turn in a pass whose reference kernel started at once.
  if (4 * delayed > passes.size()) return "the GPU is shared with another process";
  if (4 * throttled > 3 * passes.size())
    return "the GPU is throttled, and its clock did not recover";
  return std::nullopt;
}

}  // namespace gpuexpect::detail
