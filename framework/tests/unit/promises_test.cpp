#include "support/approved.h"
#include "support/program.h"

namespace {

using ge::Never;
using testing::Not;

class Promises : public ProgramTest {
 protected:
  [[nodiscard]] std::string Escape() const {
    return FailureOf(p_.Run(), ge::ForksFromAndJoins("A"));
  }
};

TEST_F(Promises, ForkedAndJoinedWorkHolds) {
  p_.Record(0, a_).Wait(b_, 0).Launch("k", b_).Record(1, b_).Wait(c_, 1).Memset(c_);
  ExpectNextApproved(Escape());
  EXPECT_THAT(p_.Record(1, c_).Wait(a_, 1).Run(), ge::ForksFromAndJoins("A"));
  p_.Call("cudaFreeAsync", Action::kStreamWork, c_);
  ExpectNextApproved(Escape());
}

TEST_F(Promises, WorkThatDoesNotForkIsNamed) {
  p_.Launch("k", b_).Record(1, b_).Wait(a_, 1);
  ExpectApproved(Escape());
}

TEST_F(Promises, HostWaitsForkAndJoinToo) {
  EXPECT_THAT(p_.Sync(a_).Launch("k", b_).Sync(b_).Run(), ge::ForksFromAndJoins("A"));
}

TEST_F(Promises, BlockingStreamsForkFromAnUnusedLegacyStream) {
  EXPECT_THAT(p_.Launch("k", p_.AddStream("", StreamKind::kBlocking)).Run(),
              ge::ForksFromAndJoins(nullptr));
  EXPECT_THAT(p_.Launch("k", a_).Run(), Not(ge::ForksFromAndJoins(nullptr)));
}

TEST_F(Promises, JoinMadeOutsideTheRangeDoesNotCount) {
  p_.PushRange("call").Record(0, a_).Wait(b_, 0).Launch("k", b_).PopRange().Record(1, b_).Wait(a_,
                                                                                               1);
  EXPECT_THAT(p_.Run(), ge::ForksFromAndJoins("A"));
  EXPECT_THAT(p_.Run().In("call"), Not(ge::ForksFromAndJoins("A")));
}

TEST_F(Promises, JoinMadeByTheNextOccurrenceDoesNotCount) {
  p_.PushRange("call").Record(0, a_).Wait(b_, 0).Launch("unjoined", b_).PopRange();
  p_.PushRange("call").Record(0, a_).Wait(b_, 0).Launch("k", b_).Record(1, b_).Wait(a_, 1);
  p_.PopRange();
  EXPECT_THAT(p_.Run().In("call", 1), ge::ForksFromAndJoins("A"));
  ExpectApproved(FailureOf(p_.Run().In("call"), ge::ForksFromAndJoins("A")));
}

TEST_F(Promises, ForkWithoutEvidenceCannotBeJudged) {
  ExpectNextApproved(MessageOf([&] { p_.Sync(a_).Run().ForksFromAndJoins("A"); }));
  p_.Launch("k", b_).Call("cuStreamWaitValue32", Action::kWaitValue, a_);
  ExpectNextApproved(MessageOf([&] { p_.Run().ForksFromAndJoins("A"); }));
  ExpectNextApproved(MessageOf([&] { p_.Run().ForksFromAndJoins("?"); }));
}

TEST_F(Promises, EachGroupOfCallsIsFoundWithItsLine) {
  p_.Launch("k", a_)
      .Call("cudaMallocAsync", Action::kStreamWork, a_)
      .Call("cudaCreateChannelDesc")
      .Upload(a_);
  const std::vector<ge::CallSelector> groups{ge::Allocations(),    ge::ResourceCreations(),
                                             ge::ModuleLoads(),    ge::LegacyStreamCalls(),
                                             ge::PageableCopies(), ge::GraphLaunches()};
  for (const ge::CallSelector& group : groups) EXPECT_THAT(p_.Run(), Never(group));

  p_.Call("cudaMallocHost").Call("cudaEventCreateWithFlags").Launch("k", a_).call().loaded_module =
      true;
  p_.Memset(p_.AddStream("", StreamKind::kLegacy)).Download(a_).LaunchGraph(kNone, a_, {"k"});
  for (const auto& group : groups) ExpectNextApproved(FailureOf(p_.Run(), Never(group)));
  ExpectNextApproved(FailureOf(p_.Run(), Never(ge::Allocations())));
}

TEST_F(Promises, CallsAreCountedByName) {
  const ge::Recording run =
      p_.Call("cudaGetDevice").PushRange("step").Call("cudaGetDeviceProperties").PopRange().Run();
  EXPECT_THAT(run, ge::Count(ge::Calls("cudaGetDevice*"), 2));
  EXPECT_THAT(run, ge::Count(ge::Calls("cudaGetDeviceProperties_v2").In("step"), 1));
  ExpectApproved(FailureOf(run, ge::Count(ge::Calls().In("step"), 0)));
}

TEST_F(Promises, OnlyTheCapturingThreadsUncapturedWorkEscapes) {
  ExpectNextApproved(MessageOf([&] { p_.Launch("k", a_).Run().Count(ge::CaptureEscapes()); }));
  p_.Call("cudaStreamBeginCapture", Action::kBeginCapture, a_)
      .Call("cudaLaunchKernel", Action::kLaunch, a_)
      .call()
      .captured = true;
  p_.OnThread(1).Launch("unrelated", c_).OnThread(0).Launch("escapes", b_);
  p_.Call("cudaStreamEndCapture", Action::kEndCapture, a_).Launch("afterwards", b_);
  ExpectNextApproved(FailureOf(p_.Run(), Never(ge::CaptureEscapes())));
}

}  // namespace
