// Order inside and around CUDA graphs comes from their edges.
#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"

namespace {

using testing::AllOf;

class Graphs : public Scene {
 protected:
  using Kernel = void (*)(std::uint32_t*);

  cudaGraphNode_t AddKernel(cudaGraph_t graph, Kernel kernel,
                            const std::vector<cudaGraphNode_t>& after = {}) {
    std::uint32_t* out = device_.data();
    void* argument = static_cast<void*>(&out);
    const cudaKernelNodeParams parameters{
        reinterpret_cast<void*>(kernel), 1, 1, 0, &argument, nullptr};
    cudaGraphNode_t node = nullptr;
    Check(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
  }

  void Launch(Kernel kernel, cudaStream_t stream) const {
    kernel<<<1, 1, 0, stream>>>(device_.data());
  }

  // `head`, and then second and third side by side.
  GraphHandle CaptureFork(Kernel head) {
    return CaptureGraph(a_, [&] {
      Launch(head, a_);
      Follow(b_, a_);
      Launch(second, a_);
      Launch(third, b_);
      Follow(a_, b_);
    });
  }

  void LaunchProgrammatic(Kernel kernel) const {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{1, 1, 0, a_, &attribute, 1};
    Check(cudaLaunchKernelEx(&config, kernel, device_.data()));
  }

  ge::Recording Replay(const ExecutableHandle& executable) {
    return ge::Record(ge::Options().Passes(2),
                      [&] { Check(cudaGraphLaunch(executable.get(), c_)); });
  }

  const ge::Selector first_ = ge::Kernels("first");
  const ge::Selector second_ = ge::Kernels("second");
  const ge::Selector third_ = ge::Kernels("third");
};

__global__ void fourth(std::uint32_t* out) { out[3] = 4; }

GPU_TEST_F(Graphs, CapturedBeforeRecordAndDestroyedSince) {
  const ge::Recording run = Replay(Instantiate(CaptureFork(first)));
  EXPECT_THAT(run, AllOf(ge::HappensBefore(first_, second_), ge::HappensBefore(first_, third_)));
  EXPECT_THAT(run, ge::Independent(second_, third_));
  EXPECT_THAT(FailureOf(run, ge::HappensBefore(second_, third_)), Says("no path of edges"));
  EXPECT_EQ(run.Schedule(first_).at(0).outgoing.size(), 2U);
}

GPU_TEST_F(Graphs, MadeLaunchedAndDestroyedInTheBody) {
  const ge::Recording run = ge::Record(ge::Options().Passes(2), [&] {
    Check(cudaGraphLaunch(Instantiate(CaptureFork(first)).get(), c_));
    Launch(fourth, c_);
  });
  EXPECT_THAT(run, ge::HappensBefore(first_, third_));
  EXPECT_THAT(run, ge::HappensBefore(third_, ge::Kernels("fourth")));
}

GPU_TEST_F(Graphs, BuiltByHandWithAChildGraph) {
  const GraphHandle child = EmptyGraph();
  AddKernel(child.get(), third, {AddKernel(child.get(), second)});
  const GraphHandle parent = EmptyGraph();
  cudaGraphNode_t head = AddKernel(parent.get(), first);
  cudaGraphNode_t nested = nullptr;
  Check(cudaGraphAddChildGraphNode(&nested, parent.get(), &head, 1, child.get()));
  AddKernel(parent.get(), fourth, {head});
  cudaMemsetParams memset{device_.data(), 0, 0, 4, 16, 1};
  cudaGraphNode_t last = nullptr;
  Check(cudaGraphAddMemsetNode(&last, parent.get(), &nested, 1, &memset));
  Check(cudaGraphAddMemcpyNode1D(&last, parent.get(), &last, 1, pinned_.data(), device_.data(), 64,
                                 cudaMemcpyDefault));

  const ge::Recording run = Replay(Instantiate(parent));
  EXPECT_THAT(run, AllOf(ge::HappensBefore(first_, second_), ge::HappensBefore(second_, third_),
                         ge::HappensBefore(third_, ge::Memsets()),
                         ge::HappensBefore(ge::Memsets(), ge::Copies())));
  EXPECT_THAT(run, ge::Independent(ge::Kernels("fourth"), third_));
}

GPU_TEST_F(Graphs, UpdatedWithOtherKernels) {
  const ExecutableHandle executable = Instantiate(CaptureFork(first));
  cudaGraphExecUpdateResultInfo result{};
  Check(cudaGraphExecUpdate(executable.get(), CaptureFork(fourth).get(), &result));
  const ge::Recording run = Replay(executable);
  EXPECT_THAT(run, AllOf(ge::Count(first_, 0), ge::HappensBefore(ge::Kernels("fourth"), third_),
                         ge::Independent(second_, third_)));
}

GPU_TEST_F(Graphs, EventNodeOrdersAnotherStreamUntilItsEventIsChanged) {
  const GraphHandle graph = EmptyGraph();
  cudaGraphNode_t head = AddKernel(graph.get(), first);
  cudaGraphNode_t record = nullptr;
  Check(cudaGraphAddEventRecordNode(&record, graph.get(), &head, 1, event_));
  AddKernel(graph.get(), second, {record});
  const ExecutableHandle executable = Instantiate(graph);
  const auto body = [&] {
    Check(cudaGraphLaunch(executable.get(), a_));
    Check(cudaStreamWaitEvent(b_, event_));
    Launch(third, b_);
  };
  EXPECT_THAT(Hold(body),
              AllOf(ge::HappensBefore(first_, third_), ge::Independent(second_, third_)));
  const Event other;
  Check(cudaGraphExecEventRecordNodeSetEvent(executable.get(), record, other));
  EXPECT_THAT(Hold(body), ge::Independent(first_, third_));
}

GPU_TEST_F(Graphs, LaunchesOfOneExecutableAreOrderedAcrossStreams) {
  const ExecutableHandle executable = Instantiate(CaptureFork(first));
  const ge::Recording run = Hold([&] {
    Check(cudaGraphLaunch(executable.get(), a_));
    Check(cudaGraphLaunch(executable.get(), b_));
  });
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels().On(a_), ge::Kernels().On(b_)));
}

GPU_TEST_F(Graphs, ProgrammaticLaunchIsNoGuaranteeInAStreamOrAGraph) {
  const auto chain = [&] {
    Launch(first, a_);
    Launch(second, a_);
    LaunchProgrammatic(third);
  };
  for (const ge::Recording& run : {Hold(chain), Replay(Instantiate(CaptureGraph(a_, chain)))}) {
    EXPECT_THAT(run, ge::HappensBefore(first_, third_));
    EXPECT_THAT(MessageOf([&] { run.HappensBefore(second_, third_); }), Says("inside the kernel"));
  }
}

GPU_TEST_F(Graphs, StepThatStopsUsingItsGraph) {
  const auto step = [&] {
    for (int launch = 0; launch < 5; ++launch) Busy(a_);
  };
  const auto uses_graph =
      AllOf(ge::Count(ge::GraphLaunches(), 1), ge::Count(ge::Calls("cudaLaunchKernel"), 0));
  const ge::Recording replayed = Replay(Instantiate(CaptureGraph(a_, step)));
  const ge::Recording direct = Hold(step);
  EXPECT_THAT(replayed, uses_graph);
  EXPECT_THAT(BaselineDiff(replayed, direct),
              Says("- cudaGraphLaunch: 1 -> 0", "+ cudaLaunchKernel: 0 -> 5"));
  EXPECT_THAT(FailureOf(direct, ge::Count(ge::GraphLaunches(), 1)),
              Says("count of GraphLaunches() is 0"));
  EXPECT_THAT(FailureOf(direct, ge::Count(ge::Calls("cudaLaunchKernel"), 0)),
              Says("is 5", "5 times: cudaLaunchKernel", "Scene::Busy()"));
}

GPU_TEST_F(Graphs, LaunchOnTheLegacyStreamEscapesTheCapture) {
  const auto record = [&](cudaStream_t callee_stream) {
    return Hold([&] {
      CaptureGraph(a_, [&] {
        Launch(first, a_);
        Launch(second, callee_stream);
      });
    });
  };
  const ge::Recording escaped = record(cudaStreamLegacy);
  EXPECT_THAT(FailureOf(escaped, ge::Never(ge::CaptureEscapes())),
              Says("cudaLaunchKernel on the legacy default stream at graphs_test.cu:",
                   "ran once, and is not in the graph"));
  EXPECT_THAT(escaped, ge::Count(second_, 1));
  EXPECT_THAT(record(a_), ge::Never(ge::CaptureEscapes()));
}

}  // namespace
