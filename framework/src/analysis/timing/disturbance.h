// Whether something other than the body decided the times of its passes.
#pragma once

#include <optional>
#include <string>

#include "analysis/timing/timing.h"

namespace gpuexpect::detail {

// A clause such as "the GPU is shared with another process", or nothing if the times can be
// judged. Passes whose conditions were not measured count as undisturbed.
std::optional<std::string> WhyDisturbed(const Passes& passes);

}  // namespace gpuexpect::detail
