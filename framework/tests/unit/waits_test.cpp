#include "support/approved.h"
#include "support/program.h"

namespace {

using ge::Allow;
using ge::WaitKind;
using testing::ElementsAre;
using testing::Not;

class Waiting : public ProgramTest {
 protected:
  [[nodiscard]] std::vector<WaitKind> Kinds() const {
    std::vector<WaitKind> kinds;
    for (const ge::Wait& wait : p_.Run().Waits()) kinds.push_back(wait.kind);
    return kinds;
  }
  [[nodiscard]] std::string WhyNotJudged() const {
    return MessageOf([&] { EXPECT_THAT(p_.Run(), Not(ge::IsAsync())); });
  }

  const ge::detail::Stack in_thrust_{
      {"/cuda/include/cccl/thrust/reduce.h", 7, "int thrust::reduce<int*>(int*)", "app", 1}};
};

TEST_F(Waiting, NoStallAndNoSynchroniseIsAsync) {
  const ge::Recording run = p_.Launch("k", a_).Call("cudaMallocHost").Call("cudaFree").Run();
  EXPECT_THAT(run, ge::IsAsync());
  ExpectApproved(FailureOf(run, Not(ge::IsAsync())));
}

TEST_F(Waiting, FailureNamesTheCallLineCauseAndFix) {
  p_.Launch("k", a_).Download(a_).Stalls();
  EXPECT_EQ(FailureOf(p_.Run(), ge::IsAsync()),
            "Value of: run\n"
            "Expected: never waits for the GPU\n"
            "  Actual: 2 operations on 1 stream (of type gpuexpect::Recording), which waits once:\n"
            "    cudaMemcpyAsync at user.cu:2 in Run() waits for stream \"A\"\n"
            "    because its destination (4 bytes) is pageable host memory. Allocate it with "
            "cudaMallocHost.");
}

TEST_F(Waiting, EachCauseIsToldApart) {
  p_.Launch("k", a_).Sync(a_).Launch("k", b_).Call("cudaStreamQuery", Action::kQueryStream, b_);
  p_.Stalls(StallPlace::kPolling)
      .Launch("k", c_)
      .Call("cudaMemcpyAsync", Action::kCopy, c_)
      .Stalls();
  p_.PlainCopy(a_, MemoryKind::kDevice, MemoryKind::kPinned).Stalls();
  p_.Call("cudaFreeHost").Stalls().Call("cudaDeviceSetLimit").Stalls();
  p_.Launch("k", a_).Stalls().stall().loaded_module = true;
  p_.Launch("k", a_).Stalls().stall().grew_local_memory = true;
  p_.Call("cudaStreamCreate").Stalls().Launch("k", a_).Stalls(StallPlace::kAfterCall);
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize, WaitKind::kPoll, WaitKind::kHostCopy,
                                   WaitKind::kBlockingCall, WaitKind::kFree,
                                   WaitKind::kDeviceSetting, WaitKind::kModuleLoad,
                                   WaitKind::kLocalMemory, WaitKind::kOther, WaitKind::kHostCode));
}

TEST_F(Waiting, DownloadAfterASynchroniseOfItsStreamIsNoSecondWait) {
  p_.Launch("k", a_).Launch("k", b_).Sync(a_).Download(a_).Stalls();
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize));
  p_.Download(b_).Stalls().Launch("k", a_).Download(a_).Stalls();
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize, WaitKind::kPageableCopy,
                                   WaitKind::kPageableCopy));
}

TEST_F(Waiting, DownloadOnTheLegacyStreamWaitsAgainForABlockingStreamsNewWork) {
  const Index legacy = p_.AddStream("", StreamKind::kLegacy);
  p_.Sync(legacy).Launch("left", p_.AddStream("blocking", StreamKind::kBlocking));
  p_.Download(legacy).Stalls().Launch("right", a_);
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize, WaitKind::kPageableCopy));
  EXPECT_THAT(p_.Run(), Not(ge::Independent(ge::Kernels("left"), ge::Kernels("right"))));
}

TEST_F(Waiting, HostCodeOfASingleRunMustGoOnWithinAMillisecondOfTheGpu) {
  p_.Launch("k", a_).Runs(100'000, 110'000).Launch("k", a_).Runs(110'000, 300'000);
  p_.Stalls(StallPlace::kAfterCall, 10 * kMillisecond);
  ExpectApproved(WhyNotJudged());
  p_.stall().resumed = 300'200 * kMicrosecond;
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kHostCode));
}

TEST_F(Waiting, CallThatThePassDoesNotExplainCannotBeJudged) {
  p_.Launch("k", a_).PushRange("new").Call("cudaTeleportAsync").PopRange();
  p_.PushRange("known").Launch("k", a_).Call("cudaStreamGetColour").PopRange();
  ExpectNextApproved(WhyNotJudged());
  EXPECT_THAT(p_.Run().In("known"), ge::IsAsync());
  p_.pass.calls[1].name = ge::detail::Name("cudaDeviceSynchronize");
  ExpectNextApproved(WhyNotJudged());
  p_.pass.threads = {{ge::detail::ThreadRole::kMain}, {ge::detail::ThreadRole::kOther}};
  p_.pass.calls[1].thread = 1;
  ExpectNextApproved(WhyNotJudged());
}

TEST_F(Waiting, EventSynchroniseCoversOnlyWorkBeforeTheRecord) {
  p_.Launch("k", a_).Record(0, a_).Launch("k", a_).SyncEvent(0).Download(a_).Stalls();
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize, WaitKind::kPageableCopy));
}

TEST_F(Waiting, StreamSynchroniseDoesNotCoverAFreeAndNeitherDoesAFree) {
  p_.Launch("k", a_).Sync(a_).Call("cudaFree").Stalls().Call("cudaFree").Stalls();
  p_.SyncDevice().Call("cudaFree").Stalls();
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kSynchronize, WaitKind::kFree, WaitKind::kFree,
                                   WaitKind::kSynchronize));
}

TEST_F(Waiting, LibraryCallThatWaitsRepeatedlyForTheSameWorkWaitsOnce) {
  for (int round = 0; round < 2; ++round) {
    p_.Launch("k", a_).Under(in_thrust_, 50).Sync(a_).Under(in_thrust_, 50);
    p_.Download(a_).Under(in_thrust_, 50).Stalls().Sync(a_).Under(in_thrust_, 50);
  }
  ExpectApproved(FailureOf(p_.Run(), ge::IsAsync()));
}

TEST_F(Waiting, LibraryThatDownloadsAndThenSynchronisesWaitsOnce) {
  p_.Launch("k", a_).Download(a_).Under(in_thrust_, 50).Stalls();
  p_.Record(0, a_).Under(in_thrust_, 50).Sync(a_).Under(in_thrust_, 50);
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kPageableCopy));
}

TEST_F(Waiting, LateReturnIsNeitherAWaitNorAPass) {
  p_.Launch("k", a_).Call("cudaMallocHost").Stalls(StallPlace::kInCall, 300 * kMillisecond);
  ExpectApproved(WhyNotJudged());
  EXPECT_THAT(p_.Run(), ge::IsAsync(Allow::Call("cudaMallocHost")));
  p_.stall().repeated = true;
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kOther));
}

TEST_F(Waiting, ReturnJustAfterLongGpuWorkIsAWait) {
  p_.Launch("k", a_)
      .Runs(100'000, 399'000)
      .Call("cudaFree")
      .Stalls(StallPlace::kInCall, 300 * kMillisecond);
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kFree));
}

TEST_F(Waiting, BystanderCountsOnlyIfItsKindAlwaysWaits) {
  p_.Launch("k", a_).Stalls(StallPlace::kBystander).Download(a_).Stalls(StallPlace::kBystander);
  EXPECT_THAT(Kinds(), ElementsAre(WaitKind::kPageableCopy));
}

TEST_F(Waiting, MissingEvidenceNeverPasses) {
  ExpectNextApproved(WhyNotJudged());
  p_.Launch("k", a_);
  for (const Evidence kind : {Evidence::kRecords, Evidence::kWaits, Evidence::kFirstUse}) {
    p_.pass.gaps = {{kind, "something was missed"}};
    ExpectNextApproved(WhyNotJudged());
  }
  p_.pass.gaps = {{Evidence::kWaits, "a wait may be unseen"}};
  EXPECT_THAT(p_.Sync(a_).Run(), Not(ge::IsAsync()));
}

TEST_F(Waiting, FullQueueCountsOnlyIfItIsFullWithoutTracingToo) {
  p_.Memset(a_).Launch("k", a_).Stalls().stall().queue_full = true;
  ExpectNextApproved(WhyNotJudged());

  ge::detail::Trace trace = p_.ToTrace(0);
  trace.passes.push_back(p_.pass);
  trace.passes.back().kind = ge::detail::PassKind::kQueueCheck;
  ExpectNextApproved(FailureOf(Program::AsRecording(trace), ge::IsAsync()));
  EXPECT_THAT(Program::AsRecording(trace), ge::IsAsync(Allow::QueueFull()));
  trace.passes.back().stalls.clear();
  EXPECT_THAT(Program::AsRecording(trace), ge::IsAsync());
}

TEST_F(Waiting, FullQueueIsNoWaitInATraceOfPython) {
  p_.Memset(a_).Launch("k", a_).Under({{"train.py", 3, "step", ge::detail::kPythonModule, 0}});
  p_.Stalls().stall().queue_full = true;
  EXPECT_THAT(Program::AsRecording(p_.ToTrace(0)), ge::IsAsync());
}

TEST_F(Waiting, AllowancesCoverOnlyWhatTheyName) {
  p_.Launch("k", a_).Sync(a_).Under({{"/src/lib.cu", 9, "lib::output_size(int)", "app", 2}});
  p_.Launch("k", a_).PushRange("teardown").Call("cudaFree").Stalls().PopRange();
  const ge::Recording run = p_.Run();
  EXPECT_THAT(run, ge::IsAsync(Allow::In("lib::output_size"), Allow::In("teardown")));
  EXPECT_THAT(run, ge::IsAsync(Allow::Call("cuda*Synchronize"), Allow::Kind(WaitKind::kFree)));
  EXPECT_THAT(run, Not(ge::IsAsync(Allow::FirstUse(), Allow::QueueFull(), Allow::In("output"))));
  ExpectApproved(FailureOf(run, ge::IsAsync(Allow::Call("cudaStreamSynchronize").Times(1))));
}

TEST_F(Waiting, LimitedAllowancesAreSharedOutWhateverTheirOrder) {
  const ge::Recording run = p_.Launch("k", a_).Sync(a_).Launch("k", a_).SyncDevice().Run();
  EXPECT_THAT(
      run, ge::IsAsync(Allow::Call("*").Times(1), Allow::Call("cudaStreamSynchronize").Times(1)));
  EXPECT_EQ(run.Waits({Allow::Call("*").Times(1)}).size(), 1U);
  EXPECT_EQ(run.Waits({Allow::Call("*").Times(0)}).size(), 2U);
}

TEST_F(Waiting, StreamNameStaysOnOneLine) {
  const Index odd = p_.AddStream("a \"b\"\n::error::c");
  EXPECT_EQ(p_.Sync(odd).Run().Waits().at(0).waits_for, R"(stream "a \"b\"\n::error::c")");
}

}  // namespace
