#pragma once

#include <functional>
#include <vector>

#include "capture/timeline/activity.h"

namespace gpuexpect::detail {

// Adds what CUPTI's kernel records lack: the compiler, the fingerprint, the theoretical occupancy
// and, for kernels in graphs, the local memory. Throws Error. `kernel_of_call` takes a correlation
// id, and may return null.
void AddKernelDetails(std::vector<GpuRecord>& records,
                      const std::function<CUfunction(std::uint32_t)>& kernel_of_call);

}  // namespace gpuexpect::detail
