// Dependent launches, the lines of a graph's kernels, and work that is on the wrong stream.
#include "api/recording_access.h"
#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"
#include "trace/dependent_launches.h"

namespace {

using namespace std::chrono_literals;

__device__ void WaitAndWork(long long nanoseconds) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  for (const long long start = GpuNow(); GpuNow() - start < nanoseconds;) {
  }
}
__global__ void head(long long nanoseconds) { WaitAndWork(nanoseconds); }
__global__ void middle(long long nanoseconds) { WaitAndWork(nanoseconds); }
__global__ void tail(long long nanoseconds) { WaitAndWork(nanoseconds); }

__global__ void first_renamed(std::uint32_t* out) { out[0] = 1; }

class Launches : public Scene {
 protected:
  void LaunchDependent(void (*kernel)(long long), std::chrono::nanoseconds work) const {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{1, 1, 0, a_, &attribute, 1};
    Check(cudaLaunchKernelEx(&config, kernel, static_cast<long long>(work.count())));
  }

  // A step that captures its graph in the warm-up.
  template <typename Enqueue>
  ge::Recording RecordGraphedStep(const Enqueue& enqueue, int passes = 0) {
    ExecutableHandle executable;
    return ge::Record(ge::Options().Passes(passes), [&] {
      if (!executable) executable = Instantiate(CaptureGraph(a_, enqueue));
      Check(cudaGraphLaunch(executable.get(), a_));
    });
  }

  static const ge::detail::Pass& Held(const ge::Recording& run) {
    return ge::detail::RecordingAccess::TraceOf(run).passes.front();
  }
};

GPU_TEST_F(Launches, DependentLaunchIsNotChargedForItsWaitInAStreamOrAGraph) {
  const auto chain = [&] {
    LaunchDependent(head, 20us);
    LaunchDependent(middle, 1ms);
    LaunchDependent(tail, 20us);
  };
  for (const ge::Recording& run :
       {ge::Record(ge::Options().Passes(5), chain), RecordGraphedStep(chain, 5)}) {
    EXPECT_LT(run.KernelTime(ge::Kernels("tail")), 200us);
    EXPECT_GT(run.Schedule(ge::Kernels("middle")).at(0).time_on_critical_path, 900us);
    EXPECT_LT(run.Concurrency(ge::Kernels()), 0.01);
  }
}

GPU_TEST_F(Launches, DependentLaunchIsNotChargedForItsWaitThroughAnEvent) {
  const workloads::Event started;
  const ge::Recording run = ge::Record(ge::Options().Passes(5), [&] {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticEvent;
    attribute.val.programmaticEvent = {started, 0, 0};
    const cudaLaunchConfig_t config{1, 1, 0, a_, &attribute, 1};
    Check(cudaLaunchKernelEx(&config, middle, 1'000'000LL));
    Check(cudaStreamWaitEvent(b_, started));
    tail<<<1, 1, 0, b_>>>(20'000);
  });
  EXPECT_THAT(ge::detail::FindDependentLaunches(Held(run)), testing::SizeIs(1));
  EXPECT_LT(run.KernelTime(ge::Kernels("tail")), 200us);
}

GPU_TEST_F(Launches, KernelInAGraphHasTheLineThatCapturedIt) {
  const int line = __LINE__ + 2;
  const auto enqueue = [&] {
    first<<<1, 1, 0, a_>>>(device_.data());
    second<<<1, 1, 0, a_>>>(device_.data());
  };
  const ExecutableHandle before = Instantiate(CaptureGraph(a_, enqueue));
  for (const ge::Recording& run :
       {RecordGraphedStep(enqueue), Hold([&] { Check(cudaGraphLaunch(before.get(), a_)); })}) {
    EXPECT_EQ(run.Operations(ge::Kernels("first")).at(0).location.line, line);
    EXPECT_EQ(run.Operations(ge::Kernels("second")).at(0).location.line, line + 1);
  }
}

GPU_TEST_F(Launches, FingerprintFollowsTheCodeInAStreamAndInAGraph) {
  const auto enqueue = [&] {
    first<<<1, 1, 0, a_>>>(device_.data());
    first_renamed<<<1, 1, 0, a_>>>(device_.data());
    second<<<1, 1, 0, a_>>>(device_.data());
  };
  for (const ge::Recording& run : {Hold(enqueue), RecordGraphedStep(enqueue)}) {
    const std::vector<ge::detail::Op>& ops = Held(run).ops;
    ASSERT_EQ(ops.size(), 3U);
    EXPECT_EQ(ops[0].code.str().size(), 16U);
    EXPECT_EQ(ops[0].code.str(), ops[1].code.str());
    EXPECT_NE(ops[0].code.str(), ops[2].code.str());
  }
}

GPU_TEST_F(Launches, EscapeInTheWarmUpIsKnownAndAForkIsNone) {
  const std::string place = PLACE(5);
  const auto record = [&](cudaStream_t stream) {
    return RecordGraphedStep([&] {
      Follow(b_, a_);
      first<<<1, 1, 0, b_>>>(device_.data());
      second<<<1, 1, 0, stream>>>(device_.data());
      Follow(a_, b_);
    });
  };
  const ge::Recording whole = record(a_);
  EXPECT_THAT(Held(whole).graphs.at(0).escapes, IsEmpty());
  for (cudaStream_t stream : {cudaStreamLegacy, static_cast<cudaStream_t>(c_)}) {
    const ge::Recording escaped = record(stream);
    ASSERT_EQ(Held(escaped).graphs.at(0).escapes.size(), 1U);
    EXPECT_THAT(Held(escaped).graphs[0].escapes[0].kernel.str(), Says("second"));
    EXPECT_THAT(BaselineDiff(whole, escaped), Says("second escaped a stream capture", place));
  }
}

GPU_TEST_F(Launches, DroppedStreamIsNamedWithItsLaunch) {
  const std::string place = PLACE(2);
  const auto record = [&](cudaStream_t stream) {
    return Hold([&] { first<<<1, 1, 0, stream>>>(device_.data()); });
  };
  EXPECT_THAT(BaselineDiff(record(a_), record(cudaStreamLegacy)),
              Says("first has moved to the legacy default stream", place));
}

}  // namespace
