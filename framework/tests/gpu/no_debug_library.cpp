// Built as a shared library with the static CUDA runtime, no debug information and no symbol table.
#include "gpu/no_debug_library.h"

cudaError_t SynchronizeWithoutDebugInformation(cudaStream_t stream) {
  const cudaError_t status = cudaStreamSynchronize(stream);
  return status == cudaSuccess ? cudaGetLastError() : status;
}
