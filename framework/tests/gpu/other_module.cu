#include "gpu/other_module.h"

namespace {

__global__ void from_other_module(std::uint32_t* out) { *out = 5; }

}  // namespace

void LaunchFromOtherModule(cudaStream_t stream, std::uint32_t* out) {
  from_other_module<<<1, 1, 0, stream>>>(out);
}
