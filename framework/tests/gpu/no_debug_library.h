#pragma once

#include <cuda_runtime_api.h>

cudaError_t SynchronizeWithoutDebugInformation(cudaStream_t stream);
