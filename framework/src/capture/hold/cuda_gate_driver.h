#pragma once

#include <memory>

#include "capture/cuda/cuda_thread.h"
#include "capture/hold/gate_driver.h"

namespace gpuexpect::detail {

// Makes its calls on `cuda_thread`, which must outlive it.
std::unique_ptr<GateDriver> MakeCudaGateDriver(CudaThread& cuda_thread);

}  // namespace gpuexpect::detail
