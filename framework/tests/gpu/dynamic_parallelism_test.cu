// A program of its own, since a kernel that launches another needs separate compilation.
#include "gpu/scene.cuh"

namespace {

class DynamicParallelism : public Scene {};

// NOLINTNEXTLINE(modernize-use-nullptr): it is in the code that Clang makes for the launch.
__device__ __noinline__ void LaunchChild() { spin<<<1, 1, 0, cudaStreamFireAndForget>>>(100'000); }

__global__ void parent() { LaunchChild(); }

GPU_TEST_F(DynamicParallelism, ChildKernelsAreNeverSilentlyLeftOut) {
  const ge::Recording run = ge::Record(ge::Options().Passes(2), [&] { parent<<<1, 1, 0, a_>>>(); });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(MessageOf([&] { run.KernelTime(); }), Says("parent can launch kernels"));
  EXPECT_THAT(MessageOf([&] { run.Count(ge::Kernels("spin")); }), Says("from the device"));
  EXPECT_GT(ge::Record(ge::Options().Passes(2), [&] { Busy(a_); }).Span(), ge::Duration());
}

}  // namespace
