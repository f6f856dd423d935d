// Scripted callbacks of stream captures, and what the graphs then know of their origins.
#include "capture/state/stream_captures.h"

#include <array>
#include <thread>

#include "support/expectations.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class StreamCaptures : public testing::Test {
 protected:
  ~StreamCaptures() override {
    for (CUgraph graph : {graph_, other_graph_})
      Make(CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy, cuGraphDestroy_params{graph});
    for (const auto& node : positions_) OnNodeDestroyed(node.first);
  }

  template <typename Parameters>
  void Make(CUpti_CallbackId id, const Parameters& parameters, bool makes_node = false,
            const char* symbol = nullptr) {
    CUresult result = CUDA_SUCCESS;
    CUpti_CallbackData data{};
    data.functionParams = &parameters;
    data.functionReturnValue = &result;
    data.symbolName = symbol;
    data.callbackSite = CUPTI_API_ENTER;
    OnCaptureCall(id, data);
    if (makes_node) {
      const Index position = SizeOf(positions_);
      positions_[kFirstId + position] = position;
      OnNodeCreated(kFirstId + position);
    }
    data.callbackSite = CUPTI_API_EXIT;
    OnCaptureCall(id, data);
  }

  void Begin() {
    Make(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,
         cuStreamBeginCapture_v2_params{stream_, CU_STREAM_CAPTURE_MODE_RELAXED});
  }
  void End() {
    Make(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, cuStreamEndCapture_params{stream_, &graph_});
  }
  void Launch(const char* symbol, CUstream stream) {
    cuLaunchKernel_params launch{};
    launch.hStream = stream;
    Make(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, launch, stream == stream_, symbol);
  }

  [[nodiscard]] Graph Read(CUgraph handle) const {
    Graph graph;
    graph.nodes.resize(positions_.size());
    if (const auto origins = OriginsOfGraph(handle, positions_)) origins->AddTo(graph);
    return graph;
  }
  [[nodiscard]] std::vector<std::string> EscapedKernels(CUgraph handle) const {
    const Graph graph = Read(handle);
    EXPECT_TRUE(graph.escapes_known);
    std::vector<std::string> names;
    names.reserve(graph.escapes.size());
    for (const Escape& escape : graph.escapes) names.push_back(escape.kernel.str());
    return names;
  }
  static bool IsFromLine(const Call& call, int line) {
    return call.stack &&
           std::any_of(call.stack->begin(), call.stack->end(), [&](const auto& frame) {
             return frame.line == line && EndsWith(frame.file, "stream_captures_test.cpp");
           });
  }

  static constexpr std::uint64_t kFirstId = 700;
  std::array<char, 3> objects_{};
  CUstream stream_ = reinterpret_cast<CUstream>(&objects_.at(0));
  CUgraph graph_ = reinterpret_cast<CUgraph>(&objects_.at(1));
  CUgraph other_graph_ = reinterpret_cast<CUgraph>(&objects_.at(2));
  std::map<std::uint64_t, Index> positions_;
};

TEST_F(StreamCaptures, EachNodeHasTheLineThatCapturedIt) {
  Begin();
  const int first_line = __LINE__ + 1;
  Launch("first", stream_);
  Launch("second", stream_);
  End();
  const Graph graph = Read(graph_);
  EXPECT_EQ(graph.nodes[0].captured_by.name.str(), "cuLaunchKernel");
  EXPECT_TRUE(IsFromLine(graph.nodes[0].captured_by, first_line));
  EXPECT_TRUE(IsFromLine(graph.nodes[1].captured_by, first_line + 1));
  EXPECT_THAT(EscapedKernels(graph_), IsEmpty());
}

TEST_F(StreamCaptures, CopyOfANodeKeepsItsLineWhenTheOriginalIsGone) {
  Begin();
  const int line = __LINE__ + 1;
  Launch("first", stream_);
  End();
  OnNodeCopied(kFirstId, kFirstId + 1);
  OnNodeDestroyed(kFirstId);
  positions_[kFirstId + 1] = 1;
  const Graph graph = Read(other_graph_);
  EXPECT_EQ(graph.nodes[0].captured_by.stack, nullptr);
  EXPECT_TRUE(IsFromLine(graph.nodes[1].captured_by, line));
}

TEST_F(StreamCaptures, OnlyWorkOfTheCapturingThreadDuringTheCaptureEscapes) {
  Launch("before", nullptr);
  Begin();
  const int line = __LINE__ + 1;
  Launch("_Z4lostPf", nullptr);
  std::thread([&] { Launch("elsewhere", nullptr); }).join();
  End();
  Launch("after", nullptr);
  ASSERT_THAT(EscapedKernels(graph_), ElementsAre("lost(float*)"));
  EXPECT_TRUE(IsFromLine(Read(graph_).escapes[0].call, line));
}

TEST_F(StreamCaptures, EscapeGoesIntoAParentGraphAndNotIntoTheNextWithThatHandle) {
  Begin();
  Launch("lost", nullptr);
  End();
  Make(CUPTI_DRIVER_TRACE_CBID_cuGraphAddChildGraphNode,
       cuGraphAddChildGraphNode_params{nullptr, other_graph_, nullptr, 0, graph_});
  Begin();
  End();
  EXPECT_THAT(EscapedKernels(other_graph_), ElementsAre("lost"));
  EXPECT_THAT(EscapedKernels(graph_), IsEmpty());
}

TEST_F(StreamCaptures, NothingIsClaimedOfACaptureThatWasOpenDuringAPause) {
  Begin();
  EXPECT_TRUE(NeedsWorkCalls());
  PauseCaptureWatch(true);
  EXPECT_FALSE(NeedsWorkCalls());
  Launch("lost", nullptr);
  PauseCaptureWatch(false);
  End();
  EXPECT_FALSE(Read(graph_).escapes_known);
}

TEST(LibrarySetUp, IsNoEscapeButALibrarysKernelAndTheUsersMemsetAre) {
  const auto is_set_up = [](const char* name, const char* function, const char* module) {
    Call call;
    call.name = Name(name);
    call.stack = std::make_shared<const Stack>(
        Stack{{"", 0, "", "libcuda.so.1", 1}, {"", 0, function, module, 2}});
    return IsLibrarySetUp(call);
  };
  EXPECT_TRUE(is_set_up("cuMemcpyHtoD", "cublasCreate_v2", "libcublas.so.13"));
  EXPECT_TRUE(is_set_up("cuMemsetD8Async", "", "libcudnn_graph.so.9"));
  EXPECT_TRUE(is_set_up("cuLaunchKernel", "cufftPlanMany", "libcufft.so.12"));
  EXPECT_FALSE(is_set_up("cuLaunchKernel", "cublasSgemm_v2", "libcublas.so.13"));
  EXPECT_FALSE(is_set_up("cuMemsetD8Async", "Step()", "app"));
}

}  // namespace
}  // namespace gpuexpect::detail
