// Built as a shared library with the static CUDA runtime, no debug information and no symbol table.
#include "gpu/no_debug_library.h"

#include <nvtx3/nvtx3.hpp>

cudaError_t SynchronizeWithoutDebugInformation(cudaStream_t stream) {
  const cudaError_t status = cudaStreamSynchronize(stream);
  return status == cudaSuccess ? cudaGetLastError() : status;
}

cudaError_t ClearInsideARange(void* memory, cudaStream_t stream) {
  const nvtx3::scoped_range range("clear");
  return cudaMemsetAsync(memory, 0, 4, stream);
}
