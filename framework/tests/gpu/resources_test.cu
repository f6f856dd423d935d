#include "gpu/scene.cuh"
#include "kernels_under_test/sketch.h"

namespace {

using workloads::Sketch;

__global__ void staged(std::uint32_t* out) {
  __shared__ std::uint32_t fixed[256];
  extern __shared__ std::uint32_t sized[];
  fixed[threadIdx.x % 256] = out[1];
  __syncthreads();
  out[0] = fixed[out[2] % 256] + (out[3] == 12345 ? sized[0] : 0);
}

class Resources : public Scene {
 protected:
  static ge::Recording Run(Sketch::Regression regression) {
    const Sketch sketch(regression);
    ge::Recording run = Hold([&] { sketch.Enqueue(); });
    EXPECT_TRUE(sketch.ResultIsRight());
    return run;
  }
};

GPU_TEST_F(Resources, SpillIsCaughtWithNoTiming) {
  const ge::Recording fixed = Run(Sketch::Regression::kNone);
  const ge::Recording spilling = Run(Sketch::Regression::kSpill);
  EXPECT_THAT(fixed, ge::LocalMemory(ge::Kernels(), 0));
  EXPECT_THAT(FailureOf(spilling, ge::LocalMemory(ge::Kernels(), 0)),
              Says("1 of 2 launches", "kernel workloads::sketch", "at sketch.cu:", "40 registers",
                   "__launch_bounds__"));
  EXPECT_THAT(
      BaselineDiff(fixed, spilling),
      testing::AllOf(testing::ContainsRegex("local_bytes workloads::sketch +0 +[1-9].*regressed"),
                     Says("spilled registers"), Not(Says("compiler"))));
  EXPECT_EQ(BaselineDiff(fixed, Run(Sketch::Regression::kNone)), "");
}

GPU_TEST_F(Resources, CompilerIsTheOneThatBuiltThisTest) {
  EXPECT_THAT(FailureOf(Hold([&] { Busy(a_); }), ge::Registers(ge::Kernels(), 0)),
              Says("compiler " + std::to_string(CUDART_VERSION / 1000) + "." +
                   std::to_string(CUDART_VERSION % 1000 / 10)));
}

GPU_TEST_F(Resources, OccupancyIsWhatTheRuntimeCalculates) {
  cudaDeviceProp device{};
  Check(cudaGetDeviceProperties(&device, 0));
  Check(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10));
  for (const int carveout : {-1, 25}) {
    Check(cudaFuncSetAttribute(staged, cudaFuncAttributePreferredSharedMemoryCarveout, carveout));
    for (const int threads : {32, 100, 768}) {
      for (const std::size_t bytes : {4, 9 << 10, 60 << 10}) {
        int blocks = 0;
        Check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, staged, threads, bytes));
        const int warps = blocks * ((threads + 31) / 32);
        const ge::Recording run =
            Hold([&] { staged<<<dim3(2, 3), threads, bytes, a_>>>(device_.data()); });
        EXPECT_THAT(
            run,
            testing::AllOf(ge::TheoreticalOccupancy(
                               ge::Kernels(), 32.0 * warps / device.maxThreadsPerMultiProcessor),
                           ge::SharedMemory(ge::Kernels(), 1024 + bytes),
                           ge::GridSize(ge::Kernels(), 6), ge::BlockSize(ge::Kernels(), threads)));
      }
    }
  }
}

__global__ void with_table(std::uint32_t* out) {
  std::uint32_t table[64];
  for (unsigned at = 0; at < 64; ++at) table[at] = workloads::Hash(at + out[1]);
  out[0] = table[out[2] % 64];
}

GPU_TEST_F(Resources, KernelsInAGraphHaveThemToo) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(a_, cudaStreamCaptureModeGlobal));
  with_table<<<1, 1, 0, a_>>>(device_.data());
  third<<<1, 1, 0, a_>>>(device_.data());
  Check(cudaStreamEndCapture(a_, &graph));
  Check(cudaGraphInstantiate(&executable, graph));
  const ge::Recording run = Hold([&] { Check(cudaGraphLaunch(executable, a_)); });
  EXPECT_THAT(run, ge::LocalMemory(ge::Kernels("with_table"), 256));
  EXPECT_THAT(run, ge::LocalMemory(ge::Kernels("third"), 0));
  EXPECT_THAT(run, ge::TheoreticalOccupancy(ge::Kernels(), ge::AtLeast(0.25)));
  Check(cudaGraphExecDestroy(executable));
  Check(cudaGraphDestroy(graph));
}

}  // namespace
