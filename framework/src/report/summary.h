// What `gpuexpect summary` prints. A part that cannot be judged says so and the rest still shows.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <string>

#include "trace/trace.h"

namespace gpuexpect::detail {

// `a` and `b` are the sides of the overlap. Both throw CannotJudge if records were lost.
std::string SummaryText(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b);
std::string SummaryJson(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b);

}  // namespace gpuexpect::detail
