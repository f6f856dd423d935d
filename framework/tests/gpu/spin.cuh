#pragma once

// Nanoseconds on a clock that the whole GPU shares.
__device__ inline long long GpuNow() {
  long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

[[maybe_unused]] static __global__ void spin(long long nanoseconds) {
  for (const long long start = GpuNow(); GpuNow() - start < nanoseconds;) {
  }
}
