#include "support/approved.h"
#include "support/program.h"

namespace {

using testing::Not;

class Order : public ProgramTest {
 protected:
  [[nodiscard]] bool Ordered() const { return p_.Run().HappensBefore(x_, y_).holds; }
  [[nodiscard]] bool Independent() const { return p_.Run().Independent(x_, y_).holds; }
  [[nodiscard]] std::string WhyUnordered() const {
    return FailureOf(p_.Run(), ge::HappensBefore(x_, y_));
  }
  [[nodiscard]] std::string WhyDependent() const {
    return FailureOf(p_.Run(), ge::Independent(x_, y_));
  }

  const ge::Selector x_ = ge::Kernels("x");
  const ge::Selector y_ = ge::Kernels("y");
  const Index legacy_ = p_.AddStream("", StreamKind::kLegacy);
  const Index blocking_ = p_.AddStream("blocking", StreamKind::kBlocking);
  const Index per_thread_ = p_.AddStream("", StreamKind::kPerThread);
};

TEST_F(Order, OneStreamIsFirstInFirstOut) {
  p_.Launch("x", a_).Launch("between", a_).Launch("y", a_);
  EXPECT_TRUE(Ordered());
  EXPECT_THAT(WhyDependent(), testing::AllOf(Says("different streams"), Not(Says("between"))));
  ExpectApproved(FailureOf(p_.Run(), ge::HappensBefore(y_, x_)));
}

TEST_F(Order, TimestampsMakeNoOrder) {
  p_.Launch("x", a_).Runs(10, 20).Launch("y", b_).Runs(500, 600);
  EXPECT_TRUE(Independent());
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, PathThroughEventsIsShown) {
  p_.Launch("x", a_).Record(0, a_).Wait(c_, 0).Record(1, c_).Wait(b_, 1).Launch("y", b_);
  EXPECT_TRUE(Ordered());
  EXPECT_EQ(p_.Run().Independent(y_, x_).explanation,
            "they are ordered:\n"
            "    kernel x on stream \"A\" at user.cu:1 in Run()\n"
            "    -> later on that stream: cudaEventRecord on stream \"A\" at user.cu:2 in Run()\n"
            "    -> through the event: cudaStreamWaitEvent on stream \"C\" at user.cu:3 in Run()\n"
            "    -> later on that stream: cudaEventRecord on stream \"C\" at user.cu:4 in Run()\n"
            "    -> through the event: cudaStreamWaitEvent on stream \"B\" at user.cu:5 in Run()\n"
            "    -> later on that stream: kernel y on stream \"B\" at user.cu:6 in Run()\n"
            "    If that order is not needed, record the event earlier.");
}

TEST_F(Order, EveryAMustPrecedeEveryB) {
  p_.Launch("x", a_).Launch("x", c_).Record(0, a_).Wait(b_, 0).Launch("y", b_);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, WaitBeforeTheRecord) {
  p_.Wait(b_, 0).Launch("y", b_).Launch("x", a_).Record(0, a_);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, RecordReplaced) {
  p_.Launch("x", a_).Record(0, a_).Record(0, c_).Wait(b_, 0).Launch("y", b_);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, RecordTooEarly) {
  p_.Record(0, a_).Launch("x", a_).Wait(b_, 0).Launch("y", b_);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, WaitTooLate) {
  p_.Launch("x", a_).Record(0, a_).Launch("y", b_).Wait(b_, 0);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, FailedWaitMakesNoEdge) {
  p_.Launch("x", a_).Record(0, a_).Wait(b_, 0).call().outcome = ge::detail::Outcome::kFailed;
  p_.Launch("y", b_);
  ExpectApproved(WhyUnordered());
}

TEST_F(Order, LegacyStreamJoinsBlockingAndPerThreadStreams) {
  p_.Launch("x", blocking_).Launch("free", a_).Memset(legacy_).Launch("y", per_thread_);
  ExpectApproved(WhyDependent());
  EXPECT_THAT(p_.Run(), ge::Independent(ge::Kernels("free"), y_));
}

TEST_F(Order, LegacyStreamOfAnotherContextOrdersNothing) {
  p_.Launch("x", blocking_).Launch("y", p_.AddStream("", StreamKind::kLegacy, 1));
  EXPECT_TRUE(Independent());
}

TEST_F(Order, SynchronisingTheLegacyStreamCoversBlockingStreams) {
  p_.Launch("x", blocking_).Sync(legacy_).Launch("y", a_);
  EXPECT_TRUE(Ordered());
}

TEST_F(Order, BlockingStreamWithNoWorkOfItsOwnPassesLegacyOrderToEventsButNotToTheHost) {
  p_.Launch("x", legacy_)
      .Wait(blocking_, 1)
      .Record(0, blocking_)
      .Sync(blocking_)
      .Launch("early", b_);
  p_.Wait(a_, 0).Launch("y", a_);
  EXPECT_TRUE(Ordered());
  EXPECT_THAT(p_.Run(), Not(ge::HappensBefore(x_, ge::Kernels("early"))));
}

TEST_F(Order, EventWaitOnTheLegacyStreamBetweenBlockingStreamsCannotBeJudged) {
  p_.Launch("x", blocking_)
      .Wait(legacy_, 0)
      .Launch("y", per_thread_)
      .Launch("legacy work", legacy_);
  ExpectNextApproved(MessageOf([&] { (void)Ordered(); }));
  ExpectNextApproved(MessageOf([&] { (void)Independent(); }));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(x_, ge::Kernels("legacy work")));
}

TEST_F(Order, HostWaitOrdersWhatItCovers) {
  p_.Launch("x", a_).Launch("other", c_).Sync(a_).Launch("y", b_);
  ExpectNextApproved(WhyDependent());
  const ge::Selector other = ge::Kernels("other");
  EXPECT_THAT(p_.Run(), Not(ge::HappensBefore(other, y_)));
  ExpectNextApproved(FailureOf(p_.Run(), ge::Independent(other, y_)));
}

TEST_F(Order, OnlyASuccessfulQueryProvesCompletion) {
  p_.Launch("x", a_)
      .Record(0, a_)
      .Call("cudaEventQuery", Action::kQueryEvent, kNone, 0)
      .Launch("y", b_);
  EXPECT_TRUE(Ordered());
  p_.pass.calls[2].outcome = ge::detail::Outcome::kNotReady;
  EXPECT_FALSE(Ordered());
}

TEST_F(Order, WaitsThatOnlyMayBlockGuaranteeNothing) {
  p_.Launch("x", a_).Download(a_).Stalls().Call("cudaFree").Stalls().Launch("y", b_);
  EXPECT_FALSE(Ordered());
  EXPECT_FALSE(Independent());
}

TEST_F(Order, PlainPageableUploadFinishesEarlierWorkButNotItself) {
  p_.Launch("x", blocking_)
      .PlainCopy(legacy_, MemoryKind::kPageable, MemoryKind::kDevice)
      .Launch("y", a_);
  EXPECT_TRUE(Ordered());
  ExpectApproved(FailureOf(p_.Run(), ge::HappensBefore(ge::Copies(), y_)));
}

TEST_F(Order, PlainDownloadFinishesButAPlainDeviceCopyDoesNot) {
  p_.PlainCopy(legacy_, MemoryKind::kDevice, MemoryKind::kPageable);
  p_.PlainCopy(legacy_, MemoryKind::kDevice, MemoryKind::kDevice).Launch("y", a_);
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Copies().Nth(0), y_));
  EXPECT_THAT(p_.Run(), Not(ge::HappensBefore(ge::Copies().Nth(1), y_)));
}

TEST_F(Order, ProgrammaticLaunchMayOverlapOnlyTheKernelBeforeIt) {
  p_.Launch("earlier", a_).Launch("x", a_).Launch("y", a_).call().programmatic = true;
  p_.Launch("later", a_);
  ExpectApproved(MessageOf([&] { (void)Ordered(); }));
  EXPECT_TRUE(Independent());
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Kernels("earlier"), y_));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Kernels("?"), ge::Kernels("later")));
}

TEST_F(Order, EventsCrossDevicesButADeviceSynchroniseDoesNot) {
  const Index remote = p_.AddStream("on device 1", StreamKind::kNonBlocking, 1);
  p_.Launch("x", remote)
      .SyncDevice()
      .Launch("early", a_)
      .Record(0, remote)
      .Wait(a_, 0)
      .Launch("y", a_);
  EXPECT_TRUE(Ordered());
  EXPECT_THAT(p_.Run(), Not(ge::HappensBefore(x_, ge::Kernels("early"))));
}

TEST_F(Order, GreenContextsSynchroniseCoversItselfAndItsParentsCoversItToo) {
  const Index green = p_.AddStream("green", StreamKind::kNonBlocking, 1);
  p_.pass.streams[green].parent_context = 0;
  p_.Launch("primary", a_).SyncDevice().call().context = 1;
  p_.Launch("x", green).SyncDevice().Launch("y", b_);
  EXPECT_THAT(p_.Run(), Not(ge::HappensBefore(ge::Kernels("primary"), x_)));
  EXPECT_TRUE(Ordered());
}

TEST_F(Order, PoolMayMakeAnAllocationWaitForAnotherStreamsFree) {
  p_.Launch("x", a_).Call("cudaFreeAsync", Action::kStreamWork, a_);
  p_.Call("cudaMallocAsync", Action::kStreamWork, b_).Launch("y", b_);
  EXPECT_FALSE(Ordered());
  ExpectApproved(MessageOf([&] { (void)Independent(); }));
  p_.pass.calls[2].isolated_pool = true;
  EXPECT_TRUE(Independent());
}

TEST_F(Order, WaitForAnEventOfAnotherProcessCannotBeJudged) {
  p_.Launch("x", a_).Wait(b_, 0).call().foreign_event = true;
  p_.Launch("y", b_);
  ExpectApproved(MessageOf([&] { (void)Independent(); }));
}

TEST_F(Order, UploadOfAGraphFollowsItsEarlierLaunches) {
  const Index graph = p_.AddGraph({NodeAfter({})});
  p_.LaunchGraph(graph, a_, {"x"}).Call("cudaGraphUpload", Action::kStreamWork, b_).call().graph =
      graph;
  p_.Launch("y", b_);
  EXPECT_TRUE(Ordered());
}

TEST_F(Order, HostFunctionsAndStreamOrderedAllocationsPassOrderOn) {
  p_.Launch("x", blocking_).Call("cudaLaunchHostFunc", Action::kHostFunction, legacy_);
  p_.Call("cudaFreeAsync", Action::kStreamWork, per_thread_).Launch("y", per_thread_);
  ExpectApproved(WhyDependent());
}

TEST_F(Order, InsideAGraphOnlyEdgesCount) {
  const Index graph = p_.AddGraph({NodeAfter({}), NodeAfter({}), NodeAfter({0}), NodeAfter({2})});
  p_.LaunchGraph(graph, a_, {"x", "side", "", "y"}).Launch("next", a_);
  ExpectNextApproved(WhyDependent());
  EXPECT_THAT(p_.Run(), ge::Independent(ge::Kernels("side"), y_));
  ExpectNextApproved(FailureOf(p_.Run(), ge::HappensBefore(ge::Kernels("side"), y_)));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Kernels("side"), ge::Kernels("next")));
}

TEST_F(Order, ProgrammaticGraphEdgePassesOnOnlyEarlierOrder) {
  const Index graph = p_.AddGraph({NodeAfter({}), NodeAfter({0}), {Action::kNone, kNone, {}, {1}}});
  p_.LaunchGraph(graph, a_, {"earlier", "x", "y"}).Launch("later", a_);
  ExpectApproved(MessageOf([&] { (void)Ordered(); }));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Kernels("earlier"), y_));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(x_, ge::Kernels("later")));
}

TEST_F(Order, GraphWithUnknownNodesCannotBeJudgedInside) {
  p_.Launch("before", a_).LaunchGraph(kNone, a_, {"x", "y"});
  ExpectNextApproved(MessageOf([&] { (void)Ordered(); }));
  ExpectNextApproved(MessageOf([&] { (void)Independent(); }));
  EXPECT_THAT(p_.Run(), ge::HappensBefore(ge::Kernels("before"), y_));
}

TEST_F(Order, WorkOfAKnownGraphWithNoNodeCannotBeJudged) {
  p_.LaunchGraph(p_.AddGraph({NodeAfter({}), NodeAfter({0})}), a_, {"x", "y"})
      .pass.ops.back()
      .node = kNone;
  ExpectApproved(MessageOf([&] { (void)Ordered(); }));
}

TEST_F(Order, WaitValueCannotBeJudged) {
  p_.Launch("x", a_).Call("cuStreamWaitValue32", Action::kWaitValue, b_).Launch("y", b_);
  ExpectNextApproved(MessageOf([&] { (void)Ordered(); }));
  ExpectNextApproved(MessageOf([&] { (void)Independent(); }));
}

TEST_F(Order, WaitOnAnotherThreadCannotBeJudged) {
  p_.Launch("x", a_).Sync(a_).OnThread(1).Launch("y", b_);
  ExpectApproved(MessageOf([&] { (void)Ordered(); }));
}

TEST_F(Order, SimultaneousSubmissionsToOneStreamCannotBeJudged) {
  p_.Launch("x", a_).call().end = 100 * kMicrosecond;
  p_.OnThread(1).Launch("y", a_);
  ExpectApproved(MessageOf([&] { (void)Ordered(); }));
}

TEST_F(Order, AThreadsOwnSubmissionsStayInOrderBesideThoseOfAnother) {
  p_.Launch("x", a_).call().end = 100 * kMicrosecond;
  p_.OnThread(1).Launch("between", a_).call().end = 900 * kMicrosecond;
  p_.OnThread(0).Launch("y", a_);
  EXPECT_TRUE(Ordered());
}

TEST_F(Order, PairwiseRelatesEachToItsPartner) {
  for (Index round = 0; round < 70; ++round)
    p_.Launch("x", a_).Record(0, a_).Wait(b_, 0).Launch("y", b_);
  EXPECT_FALSE(Ordered());
  const ge::Recording run = p_.Run();
  EXPECT_THAT(run, ge::HappensBeforePairwise(x_, y_));
  EXPECT_THAT(run, ge::HappensBeforePairwise(x_, y_, 1));
  ExpectNextApproved(FailureOf(run, ge::HappensBeforePairwise(x_, y_, -1)));
  ExpectNextApproved(MessageOf([&] { run.HappensBeforePairwise(x_, y_, 70); }));
  ExpectNextApproved(MessageOf([&] { run.HappensBeforePairwise(x_, y_.Nth(0)); }));
  EXPECT_THAT(p_.Launch("x", a_).Launch("y", b_).Run(), Not(ge::HappensBeforePairwise(x_, y_)));
}

TEST_F(Order, SidesThatShareAnOperationCannotBeJudged) {
  const ge::Recording run = p_.Launch("x", a_).Launch("y", a_).Run();
  ExpectApproved(MessageOf([&] { run.Independent(ge::Kernels(), y_); }));
}

}  // namespace
