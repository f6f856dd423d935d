#include "scale.h"

namespace {

__device__ float values[256];

__global__ void scale() { values[threadIdx.x] *= 2; }

}  // namespace

void Scale() { scale<<<1, 256>>>(); }
