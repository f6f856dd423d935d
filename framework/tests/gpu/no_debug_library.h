#pragma once

#include <cuda_runtime_api.h>

cudaError_t SynchronizeWithoutDebugInformation(cudaStream_t stream);

// A memset of 4 bytes inside the NVTX range "clear".
cudaError_t ClearInsideARange(void* memory, cudaStream_t stream);
