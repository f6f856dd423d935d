#pragma once

#include <gpuexpect/values.h>

#include <functional>
#include <vector>

namespace gpuexpect::detail {

// A call stack, innermost first, that copies no text. Its frames last as long as the process, and
// other stacks share them.
using LastingFrames = std::vector<std::reference_wrapper<const SourceLocation>>;

}  // namespace gpuexpect::detail
