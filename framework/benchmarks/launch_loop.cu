#include <chrono>

#include "launch_loop.h"

namespace {

__global__ void empty() {}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

cudaStream_t TheStream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

}  // namespace

double LaunchLoop(int count) {
  cudaStream_t stream = TheStream();
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < count; ++launch) empty<<<1, 1, 0, stream>>>();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         count;
}

void LaunchSpin(int microseconds) {
  constexpr long long kCyclesPerMicrosecond = 1980;  // On Hopper.
  spin<<<1, 1, 0, TheStream()>>>(microseconds * kCyclesPerMicrosecond);
}

void WaitForLaunches() { cudaStreamSynchronize(TheStream()); }
