// The default tolerances for timing. docs/timing.md lists them.
#pragma once

#include "baseline/verdict.h"

namespace gpuexpect::detail {

// `run` must have the figure. `baseline` is the calibration that it is compared with.
Tolerance DefaultTolerance(const FigureKey& key, const Measurements& run,
                           const Calibration& baseline);

}  // namespace gpuexpect::detail
