// The last steps in making a pass, whether it was captured, imported or joined from parts.
#pragma once

#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Into the order that Pass::ops has.
void SortOps(Pass& pass);

// By start. Those that start together keep their order.
void SortRanges(std::vector<Range>& ranges);

// Adds `by` to every time in the pass.
void ShiftTimes(Pass& pass, Nanos by);

// Makes its earliest time zero, and returns what that time was.
Nanos StartClockAtZero(Pass& pass);

}  // namespace gpuexpect::detail
