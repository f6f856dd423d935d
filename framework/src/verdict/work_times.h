// The times of each kernel, each kind of transfer and each call site, pass by pass.
#pragma once

#include <map>

#include "analysis/timing/timing.h"
#include "verdict/verdict.h"

namespace gpuexpect::detail {

// One sample for each pass, in nanoseconds. Points into its trace.
struct WorkTimes {
  Samples times;
  Samples crowded_times;  // Beside other work that needs the GPU too, or the link too.
  Samples launches;
  Origins origins;
};

// A kernel that has several launch shapes is there as a whole, and also for each shape. So are
// the shortest launches of a shape, if others take much longer. Call sites and origins come from
// `followed`.
std::map<FigureKey, WorkTimes> TimesOfWork(const Passes& passes, const Passes& followed);

}  // namespace gpuexpect::detail
