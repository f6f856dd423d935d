// The run of a body that has the most of some work or calls, which is the one that a count is of.
// Both functions throw CannotJudge.
#pragma once

#include <gpuexpect/detail/specs.h>

#include "trace/recurring.h"

namespace gpuexpect::detail {

RunWithMost RunWithMostOf(const Trace& trace, const SelectorSpec& work);
RunWithMost RunWithMostOf(const Trace& trace, const CallSelectorSpec& calls);

}  // namespace gpuexpect::detail
