#include <exception>
#include <iostream>

#include "kernels_under_test/chunked_pipeline.h"

int main() try {
  workloads::ChunkedPipeline pipeline;
  for (int step = 0; step < 4; ++step) {
    nvtxRangePushA("step");
    pipeline.Enqueue();
    nvtxRangePop();
    workloads::Check(cudaDeviceSynchronize());
  }
  return pipeline.ResultIsRight() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
