// Why a kernel got slower, from the cubins that the process has loaded.
#include <cublas_v2.h>

#include "gpu/scene.cuh"

namespace {

template <int kAlignment>
struct alignas(kAlignment) Shorts {
  short lanes[8];
};

template <int kAlignment>
__global__ void move_shorts(const Shorts<kAlignment>* in, Shorts<kAlignment>* out) {
  const unsigned at = (blockIdx.x * blockDim.x) + threadIdx.x;
  out[at] = in[at];
}

class CodeReasons : public Scene {
 protected:
  static constexpr unsigned kCount = 1U << 22U;

  template <int kAlignment>
  [[nodiscard]] ge::Recording MovingInAGraph() const {
    auto* shorts = reinterpret_cast<Shorts<kAlignment>*>(memory_.data());
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cudaStreamBeginCapture(a_, cudaStreamCaptureModeGlobal));
    move_shorts<<<kCount / 256, 256, 0, a_>>>(shorts, shorts + kCount);
    Check(cudaStreamEndCapture(a_, &graph));
    Check(cudaGraphInstantiate(&executable, graph));
    ge::Recording run = ge::Record([&] { Check(cudaGraphLaunch(executable, a_)); });
    Check(cudaGraphExecDestroy(executable));
    Check(cudaGraphDestroy(graph));
    return run;
  }

  static std::string StoredBaselineOf(const ge::Recording& run) {
    const TemporaryFolder folder;
    const WithoutSettings without_settings;
    const ScopedVariable baselines("GPUEXPECT_BASELINES", folder.path().c_str());
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    GPU_EXPECT_BASELINE(run);
    return ReadFile(std::filesystem::directory_iterator(folder.path())->path());
  }

  const workloads::DeviceArray<float> memory_{std::size_t{8} * kCount};
};

GPU_TEST_F(CodeReasons, KernelInAGraphHasLostItsWideLoadsOnItsLine) {
  EXPECT_THAT(BaselineDiff(MovingInAGraph<16>(), MovingInAGraph<2>()),
              testing::ContainsRegex(
                  "its 16-byte loads became 2-byte loads at [^\n]*code_reasons_test.cu:16"));
}

GPU_TEST_F(CodeReasons, SameCodePointsToTheArguments) {
  const auto spinning = [&](long long nanoseconds) {
    return ge::Record([&] { spin<<<1, 1, 0, a_>>>(nanoseconds); });
  };
  EXPECT_THAT(BaselineDiff(spinning(20'000), spinning(30'000)),
              Says("its machine code and launch shape are the same"));
}

GPU_TEST_F(CodeReasons, ClosedLibraryIsNotDisassembled) {
  cublasHandle_t blas = nullptr;
  ASSERT_EQ(cublasCreate(&blas), CUBLAS_STATUS_SUCCESS);
  const float two = 2;
  const ge::Recording run = ge::Record([&] { cublasSscal(blas, 1024, &two, memory_.data(), 1); });
  cublasDestroy(blas);
  EXPECT_THAT(StoredBaselineOf(run), testing::AllOf(Says("\"code\""), Not(Says("machine_code"))));
  EXPECT_THAT(StoredBaselineOf(MovingInAGraph<16>()), Says("loads_16=1"));
}

}  // namespace
