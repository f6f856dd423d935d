#pragma once

#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// The stalls that a program's timeline shows, where gates cannot tell. It takes only
// calls of a kind that can wait, so a slow call is none. Empty for other kinds of pass.
std::vector<Stall> InferStalls(const Pass& pass);

}  // namespace gpuexpect::detail
