#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// Launches a kernel from a module that nothing else uses. It sets `*out` to 5.
void LaunchFromOtherModule(cudaStream_t stream, std::uint32_t* out);
