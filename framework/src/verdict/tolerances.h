// The default tolerances for timing. docs/how-it-works.md lists them.
#pragma once

#include "verdict/verdict.h"

namespace gpuexpect::detail {

// `run` must have the figure. `baseline` is the calibration that it is compared with.
Tolerance DefaultTolerance(const FigureKey& key, const Measurements& run,
                           const Calibration& baseline);

// How far a kernel's time may differ between two processes, in microseconds, just because their
// memory lies in other places. That decides what the body's other kernels leave in the L2 cache.
// `all_kernels_us` is the baseline's busy time of every kernel, this one included.
double PlacementShift(const Figure& baseline, const Figure& now, double all_kernels_us);

}  // namespace gpuexpect::detail
