#include "support/approved.h"
#include "support/program.h"

namespace {

using namespace std::chrono_literals;
using ge::Kernels;
using testing::Not;

// Two steps, with a wait and the only link between their streams outside them.
class Scopes : public ProgramTest {
 protected:
  Scopes() {
    p_.PushRange("step")
        .Launch("x", a_)
        .Runs(100, 200)
        .PopRange()
        .Launch("outside", c_)
        .Runs(0, 900)
        .Sync(a_);
    p_.PushRange("step")
        .PushRange("inner", "lib")
        .Launch("y", b_)
        .Runs(300, 350)
        .PopRange()
        .Memset(b_)
        .Runs(350, 400)
        .PopRange();
  }
};

TEST_F(Scopes, RecordingNarrowsCountsWaitsAndTiming) {
  const ge::Recording steps = p_.Run().In("step");
  EXPECT_EQ(testing::PrintToString(steps), "3 operations on 2 streams");
  EXPECT_THAT(steps, ge::IsAsync());
  EXPECT_THAT(p_.Run(), Not(ge::IsAsync()));
  EXPECT_EQ(steps.Span(), 300us);
  EXPECT_EQ(steps.Count(ge::Calls()), 3U);
  EXPECT_EQ(steps.In("lib:inner").Count(ge::Operations()), 1U);
  ExpectApproved(MessageOf([&] { steps.Span(Kernels("outside")); }));
}

TEST_F(Scopes, OrderFromOutsideTheRangeStillCounts) {
  EXPECT_THAT(p_.Run().In("step"), ge::HappensBefore(Kernels("x"), Kernels("y")));
}

TEST_F(Scopes, OccurrencePicksOneOfARepeatedRange) {
  EXPECT_EQ(p_.Run().In("step", 1).Count(ge::Operations()), 2U);
  EXPECT_EQ(p_.Run().Operations(Kernels().In("step", 0)).at(0).name, "x");
  ExpectApproved(MessageOf([&] { p_.Run().In("step", 2); }));
}

TEST_F(Scopes, WorkOutsideTheRangeMayVaryBetweenPasses) {
  ge::detail::Trace trace = p_.ToTrace(2);
  trace.passes[2].ops.erase(trace.passes[2].ops.begin() + 1);
  EXPECT_EQ(Program::AsRecording(trace).In("step").Span(), 300us);
}

TEST_F(Scopes, RangeWithNoCallIsNoProof) {
  ExpectApproved(MessageOf([&] { p_.PushRange("empty").PopRange().Run().In("empty").Waits(); }));
}

TEST_F(Scopes, UnbalancedRangeIsNamedAndNeitherSelectsNorAllows) {
  p_.PushRange("leaked", "lib").Sync(b_).PopRange().pass.ranges.back().left_open = true;
  const ge::Recording run = p_.Run();
  EXPECT_THAT(run.UnbalancedRanges(),
              testing::ElementsAre("NVTX range \"lib:leaked\" is opened and never closed"));
  ExpectApproved(MessageOf([&] { run.Count(Kernels().In("leaked")); }));
  EXPECT_EQ(run.Waits({ge::Allow::In("leaked")}).size(), 2U);
}

class Helpers : public ProgramTest {
 protected:
  [[nodiscard]] std::size_t InStep() const { return p_.Run().In("step").Count(Kernels()); }
};

TEST_F(Helpers, ThreadWithNoRangeOfItsOwnWorksForTheOpenOne) {
  p_.Launch("before", a_)
      .OnThread(1)
      .Launch("early", b_)
      .OnThread(0)
      .PushRange("step")
      .Launch("own", a_);
  p_.OnThread(1).PushRange("inner", "library").Launch("helps", b_).PopRange().Sync(b_);
  p_.OnThread(2).PushRange("load").Launch("apart", c_).PopRange().PopRange();
  EXPECT_EQ(InStep(), 2U);
  EXPECT_THAT(p_.Run().In("step"), Not(ge::IsAsync()));
  EXPECT_THAT(p_.Run(), Not(ge::IsAsync(ge::Allow::In("step")))) << "it may be no helper";
}

TEST_F(Helpers, OneThatMayWorkForEitherOfTwoRangesCannotBeJudged) {
  p_.PushRange("step").Launch("own", a_).OnThread(1).PushRange("load");
  p_.OnThread(2).Launch("whose", b_).PopRange().PopRange();
  ExpectApproved(MessageOf([&] { (void)InStep(); }));
  p_.pass.threads = {{ge::detail::ThreadRole::kMain}, {}, {ge::detail::ThreadRole::kAutograd}};
  EXPECT_EQ(InStep(), 2U);
}

TEST_F(Helpers, MainThreadHelpsNoOther) {
  p_.OnThread(1).PushRange("step").Launch("own", a_).OnThread(0).Launch("main", b_).PopRange();
  EXPECT_EQ(InStep(), 1U);
}

TEST_F(Helpers, HostCodeWaitsInTheRangeWhereItStoodAndNotThatOfTheCallBefore) {
  p_.PushRange("produce").Launch("k", a_).PopRange().PushRange("consume").Stalls(
      StallPlace::kAfterCall);
  p_.Launch("k", a_).PopRange();
  EXPECT_THAT(p_.Run().In("consume"), Not(ge::IsAsync()));
  EXPECT_THAT(p_.Run().In("produce"), ge::IsAsync());
  EXPECT_THAT(p_.Run(), ge::IsAsync(ge::Allow::In("consume")));
  EXPECT_THAT(p_.Run(), Not(ge::IsAsync(ge::Allow::In("produce"))));
}

}  // namespace
