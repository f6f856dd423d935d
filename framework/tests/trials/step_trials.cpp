// A program of 30 steps that knows nothing of gpuexpect, for measuring what `--each` catches.
// With TRIALS_REGRESSED=1, each step has 5% more GPU time.
#include <cstdlib>
#include <exception>
#include <iostream>

#include "trials/trial_workloads.h"

namespace {

void RunSteps(double work) {
  constexpr int kSteps = 30;
  constexpr int kLayers = 4;
  const trials::Arithmetic arithmetic(work);
  const trials::Bandwidth bandwidth(work);
  for (int step = 0; step < kSteps; ++step) {
    nvtxRangePushA("step");
    for (int layer = 0; layer < kLayers; ++layer) {
      // Each has a stream of its own, and side by side they would slow each other.
      arithmetic.Enqueue();
      workloads::Check(cudaDeviceSynchronize());
      bandwidth.Enqueue();
      workloads::Check(cudaDeviceSynchronize());
    }
    nvtxRangePop();
  }
}

}  // namespace

int main() {
  try {
    RunSteps(std::getenv("TRIALS_REGRESSED") != nullptr ? 1.05 : 1.0);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
