// How far beyond its slowest process a figure may go. docs/how-it-works.md lists the same.
#pragma once

#include "verdict/rules.h"

namespace gpuexpect::detail {

// Of all the work that the figure is not of.
double OtherGpuTimeUs(const Figure& figure, const Measurements& baseline);

// Both give an amount in the figure's own unit. `baseline` must have the figure, and nothing else
// has a say, so that a run cannot widen its own limit.
double DefaultTolerance(const FigureKey& key, const Measurements& baseline);

// `rule` is the test's own tolerance, or null. `has_few_processes` is for either side.
double ToleranceFor(const FigureKey& key, const Measurements& baseline, const ToleranceSpec* rule,
                    bool has_few_processes);

}  // namespace gpuexpect::detail
