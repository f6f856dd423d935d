// PyTorch profiler traces: handwritten ones, and one from a real GPU.
#include <nlohmann/json.hpp>

#include "support/approved.h"
#include "support/baselines.h"

namespace {

using ge::Kernels;
using nlohmann::json;
using std::chrono::nanoseconds;
using testing::Not;

constexpr const char* kRealTrace = SOURCE_FOLDER "/recordings/pytorch_prefetch.json.gz";

// Call n starts at 100 * n us and takes 5. Its work starts 10 us after that and takes 50.
class PyTorchTrace : public testing::Test {
 protected:
  json& Add(const char* category, const std::string& name, int start, int duration,
            json arguments = json::object()) {
    events_.push_back({{"ph", "X"},
                       {"cat", category},
                       {"name", name},
                       {"pid", 1},
                       {"tid", thread_},
                       {"ts", start},
                       {"dur", duration},
                       {"args", arguments}});
    return events_.back();
  }
  int Call(const char* name, int duration = 5) {
    ++calls_;
    Add("cuda_runtime", name, 100 * calls_, duration, {{"correlation", calls_}});
    return calls_;
  }
  json& Work(const char* category, const std::string& name, int stream) {
    return Add(category, name, (100 * calls_) + 10, 50,
               {{"correlation", calls_}, {"stream", stream}, {"device", 0}, {"bytes", 4}});
  }
  json& Launch(const std::string& kernel, int stream) {
    Call("cudaLaunchKernel");
    return Work("kernel", kernel, stream);
  }
  void Wait(int stream, int record, int record_stream) {
    Call("cudaStreamWaitEvent");
    Add("cuda_sync", "Stream Wait Event", 100 * calls_, 1,
        {{"correlation", calls_},
         {"stream", stream},
         {"wait_on_stream", record_stream},
         {"wait_on_cuda_event_record_corr_id", record}});
  }
  [[nodiscard]] std::string Text() const { return json{{"traceEvents", events_}}.dump(1); }
  [[nodiscard]] ge::Recording Load(const std::string& text) const {
    WriteFile(file_, text);
    return ge::Recording::Load(file_);
  }
  [[nodiscard]] ge::Recording Run() const { return Load(Text()); }

  json events_ = json::array();
  int calls_ = 0;
  int thread_ = 1;
  TemporaryFolder folder_;
  std::string file_ = folder_ / "trace.json";
};

TEST_F(PyTorchTrace, EventsOrderStreamsWhateverOrderTheFileHasThemIn) {
  Launch("a", 7);
  const int record = Call("cudaEventRecord");
  Launch("late", 7);
  Wait(20, record, 7);
  Launch("b", 20);
  std::reverse(events_.begin(), events_.end());
  EXPECT_THAT(Run(), ge::HappensBefore(Kernels("a"), Kernels("b").On("20")));
  EXPECT_THAT(Run(), Not(ge::HappensBefore(Kernels("late"), Kernels("b"))));
  EXPECT_THAT(Run(), ge::Independent(Kernels("late"), Kernels("b")));
}

TEST_F(PyTorchTrace, WaitThatNamesNoEventLeavesOpenOnlyWhatItCouldChange) {
  Launch("a", 7);
  Launch("next", 7);
  Call("cudaEventRecord");
  Call("cudaStreamWaitEvent");
  Launch("b", 20);
  EXPECT_THAT(Run(), ge::HappensBefore(Kernels("a"), Kernels("next")));
  ExpectNextApproved(MessageOf([&] { Run().HappensBefore(Kernels("a"), Kernels("b")); }));
  ExpectNextApproved(MessageOf([&] { Run().Independent(Kernels("a"), Kernels("b")); }));
}

TEST_F(PyTorchTrace, WorkWithoutCallsHasTimesButNoWaitsOrLatency) {
  Work("kernel", "a", 7);
  Work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 20);
  EXPECT_THAT(Run(),
              ge::Overlap(ge::Copies(ge::Direction::kHostToDevice), Kernels(), ge::AtLeast(1)));
  ExpectNextApproved(MessageOf([&] { Run().Waits(); }));
  ExpectNextApproved(MessageOf([&] { Run().LaunchLatency(); }));
  ExpectNextApproved(MessageOf([&] { Run().Independent(ge::Copies(), Kernels()); }));
}

TEST_F(PyTorchTrace, TraceOfTheCpuAloneCannotBeJudged) {
  Add("cpu_op", "aten::mm", 0, 10);
  ExpectApproved(MessageOf([&] { Run().Waits(); }));
}

TEST_F(PyTorchTrace, WaitIsInferredAndBlamedOnTheOutermostOperator) {
  Launch("a", 7);
  EXPECT_THAT(Run(), ge::IsAsync());
  Add("cpu_op", "aten::_local_scalar_dense", 195, 80);
  Add("cpu_op", "aten::item", 190, 90);
  Call("cudaMemcpyAsync");
  Work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 7);
  ExpectApproved(FailureOf(Run(), ge::IsAsync()));
}

TEST_F(PyTorchTrace, QueriesUntilWorkEndsAreAWaitOrElseInDoubt) {
  Launch("long", 7)["dur"] = 350;
  for (int query = 0; query < 4; ++query) Call("cudaEventQuery");
  ExpectNextApproved(MessageOf([&] { Run().Waits(); }));
  Call("cudaEventQuery");
  ExpectNextApproved(FailureOf(Run(), ge::IsAsync()));
  Add("cpu_op", "aten::empty", 190, 500);
  EXPECT_THAT(Run(), ge::IsAsync()) << "the allocator asks once about each of its events";
}

TEST_F(PyTorchTrace, SynchroniseOrDownloadWithNoCallCannotBeJudged) {
  Launch("a", 7);
  json& lost = Add("cuda_sync", "Stream Sync", 150, 20, {{"correlation", 50}, {"stream", 7}});
  ExpectNextApproved(MessageOf([&] { Run().Waits(); }));
  lost["cat"] = "gpu_memcpy";
  lost["name"] = "Memcpy DtoH (Device -> Pageable)";
  ExpectNextApproved(MessageOf([&] { Run().Waits(); }));
}

TEST_F(PyTorchTrace, CallWithNoWorkCannotBeJudgedUnlessItWasCaptured) {
  Launch("a", 7);
  for (const char* call : {"cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"})
    Call(call);
  EXPECT_THAT(Run(), ge::IsAsync());
  Call("cudaMemcpy");
  ExpectNextApproved(MessageOf([&] { Run().Waits(); }));
  ExpectNextApproved(MessageOf([&] { Run().Count(ge::Copies()); }));
}

TEST_F(PyTorchTrace, CopyOrMemsetThatReturnsAtOnceHasNoWork) {
  Launch("a", 7);
  for (const char* call : {"cudaMemsetAsync", "cudaMemcpyAsync", "cudaMemset"}) Call(call, 1);
  Launch("b", 20);
  EXPECT_EQ(Run().Count(ge::Operations()), 2U);
  EXPECT_EQ(Run().Span(), std::chrono::microseconds(450));
  EXPECT_THAT(Run(), ge::IsAsync());
  EXPECT_THAT(Run(), ge::Independent(Kernels("a"), Kernels("b")));
  Call("cudaLaunchKernel", 1);
  EXPECT_THROW(Run().Span(), ge::CannotJudge) << "a launch always has work";
}

TEST_F(PyTorchTrace, LostMemsetCostsOnlyTheQuestionsThatItCanChange) {
  Launch("a", 7);
  Call("cudaMemcpyAsync");
  Work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 7);
  Call("cudaMemsetAsync");
  EXPECT_EQ(Run().Count(Kernels()), 1U);
  EXPECT_EQ(Run().KernelTime(), std::chrono::microseconds(50));
  EXPECT_THAT(Run(), ge::Overlap(ge::Copies(), Kernels(), ge::AtMost(0)));
  EXPECT_THAT(Run(), ge::HappensBefore(Kernels(), ge::Copies()));
  EXPECT_THAT(Run(), ge::IsAsync());
  const json summary = json::parse(Gpuexpect({"summary", file_, "--json"}).output);
  EXPECT_EQ(summary["overlap"]["a_us"], 50);
  EXPECT_TRUE(summary["span_us"].is_null());

  EXPECT_THROW(Run().Count(ge::Memsets()), ge::CannotJudge);
  EXPECT_THROW(Run().Count(ge::Operations()), ge::CannotJudge);
  EXPECT_THROW(Run().Span(), ge::CannotJudge);
  EXPECT_THROW(Run().StartLatency(), ge::CannotJudge);
  EXPECT_THROW(Run().HappensBefore(Kernels(), ge::Operations().Nth(1)), ge::CannotJudge);
  EXPECT_EQ(Gpuexpect({"check", file_, "--baseline", folder_ / "b.json", "--update"}).status, 2);
  Call("cudaFree");
  EXPECT_THROW(Run().Waits(), ge::CannotJudge) << "the free may have waited for the memset";
}

TEST_F(PyTorchTrace, LostKernelOrGraphIsNeverCountedAsNone) {
  Launch("a", 7);
  Call("cudaLaunchKernel");
  EXPECT_EQ(Run().Count(ge::Copies()), 0U);
  EXPECT_THROW(Run().Count(Kernels("b")), ge::CannotJudge);
  EXPECT_THROW(Run().KernelTime(), ge::CannotJudge);
  EXPECT_TRUE(json::parse(Gpuexpect({"summary", file_, "--json"}).output)["kernels"].is_null());
  Call("cudaGraphLaunch");
  EXPECT_THROW(Run().Count(ge::Copies()), ge::CannotJudge);
}

TEST_F(PyTorchTrace, CallNamedInvalidIsKnownByItsId) {
  Launch("a", 7);
  Call("INVALID");
  json& call = events_.back();
  call["args"]["cbid"] = 409;
  EXPECT_EQ(Run().Count(ge::Calls("cudaStreamGetCaptureInfo")), 1U);
  EXPECT_THAT(Run(), ge::IsAsync());
  call["args"]["cbid"] = 131;
  EXPECT_EQ(Run().Waits().size(), 1U) << "cudaStreamSynchronize";
  // The first is cudaLaunchKernelExC, whose kernel is missing.
  for (const int id : {430, 0, -3, 100'000}) {
    call["args"]["cbid"] = id;
    EXPECT_THROW(Run().KernelTime(), ge::CannotJudge) << id;
  }
  call["args"]["cbid"] = 409;
  call["cat"] = "cuda_driver";
  EXPECT_THROW(Run().KernelTime(), ge::CannotJudge) << "the driver's ids are others";
}

TEST_F(PyTorchTrace, WhatTheProfilerDoesNotCollectIsNeverCountedAsNone) {
  Launch("a", 7);
  ExpectNextApproved(MessageOf([&] { Run().Count(ge::LegacyStreamCalls()); }));
  ExpectNextApproved(MessageOf([&] { Run().Count(ge::ModuleLoads()); }));
  EXPECT_THAT(Gpuexpect({"check", file_, "--async"}).output,
              testing::AllOf(Says("was not seen to wait"), Not(Says("never"))));
}

TEST_F(PyTorchTrace, AnnotationCoversItsThreadAndTheBackwardPass) {
  Add("user_annotation", "forward", 90, 150);
  Add("user_annotation", "step", 80, 300);
  Launch("own", 7);
  thread_ = 2;
  Launch("other thread", 7);
  Add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 290, 50);
  Launch("backward", 7);
  EXPECT_THAT(Run().In("forward"), ge::Count(Kernels(), 1));
  EXPECT_THAT(Run().In("step"), ge::Count(Kernels("backward"), 1));
}

TEST_F(PyTorchTrace, NanosecondsOfADateSurvive) {
  const auto kernel = [](const char* start) {
    return std::string(
               R"({"ph": "X", "cat": "kernel", "name": "k", "dur": 0.001, "args": {"stream": 7, "grid": [2, 3, 4]}, "ts": )") +
           start + "}";
  };
  const ge::Recording run = Load("{\"traceEvents\": [" + kernel("1712867402348700.001") + "," +
                                 kernel("1712867402348700.124") + "]}");
  EXPECT_EQ(run.Span(), nanoseconds(124));
  EXPECT_THAT(run.Operations().at(0).shape.grid, testing::ElementsAre(2, 3, 4));
}

TEST_F(PyTorchTrace, SavedOnWindowsOrAsOurOwnItReadsTheSame) {
  Launch("a", 7);
  Call("cudaStreamSynchronize");
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : Text()) text += letter == '\n' ? "\r\n" : std::string(1, letter);
  Load(text).Save(folder_ / "own.json");
  EXPECT_EQ(FailureOf(ge::Recording::Load(folder_ / "own.json"), ge::IsAsync()),
            FailureOf(Run(), ge::IsAsync()));
}

TEST_F(PyTorchTrace, DamageIsNamed) {
  const auto error = [&](const std::string& text) {
    return MessageOf<ge::Error>([&] { (void)Load(text); });
  };
  Launch("a", 7)["dur"] = "long";
  ExpectNextApproved(error(Text()));
  EXPECT_THAT(error(Text().substr(0, 90)), Says(file_, "not valid UTF-8 JSON", "line"));
  const std::string packed = ReadFile(kRealTrace);
  ExpectNextApproved(error(packed.substr(0, packed.size() / 2)));
  ExpectNextApproved(error("{\"events\": []}"));
}

TEST(RealPyTorchTrace, EveryCommandReadsIt) {
  const json summary =
      json::parse(Gpuexpect({"summary", kRealTrace, "--json", "--in", "epoch"}).output);
  EXPECT_EQ(summary["counts"], json({{"kernels", 24}, {"copies", 12}, {"memsets", 0}}));
  EXPECT_NEAR(summary["overlap"]["ratio"], 11.0 / 12, 0.01);
  EXPECT_EQ(Gpuexpect({"check", kRealTrace, "--min-overlap", "copies", "kernels", "0.9"}).status,
            0);
  EXPECT_EQ(Gpuexpect({"check", kRealTrace, "--async"}).status, 1);
  EXPECT_EQ(Gpuexpect({"check", kRealTrace, "--independent", "copies", "kernels"}).status, 2);
  EXPECT_THAT(Gpuexpect({"doctor", kRealTrace}).output,
              Says("NVIDIA H200", "inferred", "PROBLEM order"));

  const TemporaryFolder folder;
  EXPECT_EQ(Gpuexpect({"report", kRealTrace, "-o", folder / "run.html"}).status, 0);
  EXPECT_EQ(Gpuexpect({"check", kRealTrace, "--baseline", folder / "run.json", "--update"}).status,
            0);
  ExpectApproved(
      Gpuexpect({"check", kRealTrace, "--baseline", folder / "run.json", "--update"}).output);
}

}  // namespace
