// Integer arithmetic that the workloads' kernels and their host-side checks share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace workloads {

inline constexpr unsigned kThreadsPerBlock = 256;

constexpr unsigned BlocksFor(std::size_t elements) {
  return static_cast<unsigned>((elements + kThreadsPerBlock - 1) / kThreadsPerBlock);
}

// A hash chain. Each round needs the last, so `rounds` sets how long a thread runs.
__host__ __device__ inline std::uint32_t Hash(std::uint32_t value, int rounds = 1) {
  for (int round = 0; round < rounds; ++round) value = ((value ^ (value >> 15U)) * 0x2c1b3c6dU) + 1;
  return value;
}

__device__ inline unsigned ThreadIndex() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

// Adds the values, modulo 2^32, to *total. Every thread of the grid must call it.
__device__ inline void AddUp(const std::uint32_t* values, std::size_t count, std::uint32_t* total) {
  std::uint32_t sum = 0;
  for (std::size_t at = ThreadIndex(); at < count; at += std::size_t{gridDim.x} * blockDim.x) {
    sum += values[at];
  }
  for (unsigned distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

}  // namespace workloads
