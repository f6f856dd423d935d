// When to stop sampling.
#pragma once

#include <chrono>

#include "trace/trace.h"

namespace gpuexpect::detail {

// How many timed passes to add before asking again. Zero once the figures are steady, or more
// passes would cost too much or be of no use. `spent` is the time the timed passes have taken.
int MorePasses(const Trace& trace, std::chrono::nanoseconds spent);

}  // namespace gpuexpect::detail
