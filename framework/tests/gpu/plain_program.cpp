// A program that knows nothing of gpuexpect, with a static runtime, for record_test.cpp.
// Usage: plain_program WORD...
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <set>
#include <string>
#include <thread>

#include "kernels_under_test/chunked_pipeline.h"

namespace {

int Run(const std::set<std::string>& words) {
  using workloads::ChunkedPipeline;
  const auto has = [&](const char* word) { return words.count(word) != 0; };
  nvtxRangePushA("main <b>\"&\n");
  {
    ChunkedPipeline pipeline(has("pageable") ? ChunkedPipeline::Regression::kPageableOutput
                                             : ChunkedPipeline::Regression::kNone);
    for (int step = 0; step < 3; ++step) {
      nvtxRangePushA("step");
      pipeline.Enqueue();
      if (step == 0 || has("free"))
        workloads::DeviceArray<int>(1);  // NOLINT(bugprone-unused-raii): freeing waits.
      nvtxRangePop();
      workloads::Check(cudaDeviceSynchronize());
    }
    std::cout << "right: " << pipeline.ResultIsRight()
              << std::endl;  // NOLINT(performance-avoid-endl): it may crash next.
  }
  nvtxRangePop();

  if (has("abort")) std::abort();
  if (has("kill")) {
    std::this_thread::sleep_for(std::chrono::seconds(3));
    std::raise(SIGKILL);
  }
  if (has("reset")) workloads::Check(cudaDeviceReset());
  if (has("fork") && fork() == 0) std::exit(0);
  return has("fail") ? 7 : 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
