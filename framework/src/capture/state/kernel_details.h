#pragma once

#include <vector>

#include "capture/timeline/activity.h"

namespace gpuexpect::detail {

// Adds what CUPTI's kernel records lack: the compiler, the theoretical occupancy and, for kernels
// in graphs, the local memory. Throws Error.
void AddKernelDetails(std::vector<GpuRecord>& records);

}  // namespace gpuexpect::detail
