#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/findings.h>

#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

ApiCall ToApiCall(const Pass& pass, Index index);

// An indented line for each place, each starting with a line break.
std::string CallLines(const std::vector<ApiCall>& calls);

// What to do about such calls, or nothing.
std::string RemedyFor(const CallSelectorSpec& selector, const std::vector<ApiCall>& calls);

}  // namespace gpuexpect::detail
