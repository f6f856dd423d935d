// Runs the kernel workloads once, for other tools to look at. It knows nothing of gpuexpect.
// With "reset" it then resets the device, and with "stay" it says "ready" and reads its input.
#include <exception>
#include <iostream>
#include <string>

#include "kernels_under_test/sketch.h"
#include "kernels_under_test/transpose.h"

namespace {

bool RunWorkloads() {
  const workloads::Sketch sketch(workloads::Sketch::Regression::kHotLine);
  const workloads::Transpose transpose;
  sketch.Enqueue();
  const bool sketch_is_right = sketch.ResultIsRight();
  transpose.Enqueue();
  return sketch_is_right && transpose.ResultIsRight();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string word = argc > 1 ? argv[1] : "";
  const bool right = RunWorkloads();
  if (word == "reset") workloads::Check(cudaDeviceReset());
  if (word == "stay") {
    std::cout << "ready\n" << std::flush;
    std::cin.get();
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
