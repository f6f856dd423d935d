// Whether a body takes the same time from its first timed passes to its last.
#pragma once

#include <optional>

#include "verdict/measure.h"

namespace gpuexpect::detail {

// The share by which the GPU's time in the last passes differs from that in the first, if it is at
// least `least` either way, and beyond the scatter of both.
std::optional<double> DriftOf(const Timing& timing, double least);

}  // namespace gpuexpect::detail
