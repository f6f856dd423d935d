// Traces of whole programs, and `gpuexpect record` as far as it goes without a GPU.
#include "support/program.h"

#include "record/range_switch.h"
#include "support/approved.h"
#include "support/baselines.h"

namespace {

using ge::detail::Holding;
using testing::Not;

class WholeProgram : public ProgramTest {
 protected:
  [[nodiscard]] ge::Recording Run() const {
    ge::detail::Trace trace = p_.ToTrace(0);
    trace.passes.front().kind = ge::detail::PassKind::kProgram;
    return Program::AsRecording(std::move(trace));
  }
  [[nodiscard]] std::string Waits() const { return FailureOf(Run(), ge::IsAsync()); }
  // Makes the last call last until then.
  void Returns(Nanos time_us) { p_.call().end = time_us * kMicrosecond; }
  void Step(Holding holding, bool waits) {
    const std::size_t first = p_.pass.calls.size();
    p_.PushRange("step").Launch("k", a_);
    if (waits) p_.Sync(a_);
    p_.PopRange();
    for (std::size_t at = first; at < p_.pass.calls.size(); ++at)
      p_.pass.calls[at].holding = holding;
  }
};

TEST_F(WholeProgram, FreeIsAWaitWhereItOutlastedPendingWork) {
  p_.Launch("k", a_).Runs(10, 500).Call("cudaFree");
  EXPECT_EQ(Waits(), "it passed");
  Returns(505);
  ExpectApproved(Waits());
}

TEST_F(WholeProgram, SlowCallIsNoWait) {
  p_.Launch("k", a_).Runs(10, 500).Call("cudaMallocHost");
  Returns(505);
  EXPECT_EQ(Waits(), "it passed");
}

TEST_F(WholeProgram, PageableCopiesWaitButASmallUploadNeedNot) {
  p_.Launch("k", a_)
      .Runs(10, 500)
      .Copy(a_, MemoryKind::kPageable, MemoryKind::kDevice)
      .Runs(500, 501);
  EXPECT_EQ(Waits(), "it passed");
  Returns(502);
  ExpectNextApproved(Waits());
  p_.Download(b_);
  ExpectNextApproved(Waits());
}

TEST_F(WholeProgram, QueriesAreAWaitOnlyInALoop) {
  p_.Launch("k", a_).Call("cudaStreamQuery", Action::kQueryStream, a_).call().outcome =
      ge::detail::Outcome::kNotReady;
  p_.Call("cudaStreamQuery", Action::kQueryStream, a_);
  EXPECT_EQ(Waits(), "it passed");
  p_.pass.calls[1].end += 200 * kMicrosecond;
  ExpectNextApproved(Waits());
  for (ge::detail::Call& call : p_.pass.calls) call.holding = Holding::kHeld;
  ExpectNextApproved(Waits());
  p_.pass.stalls.push_back({1, StallPlace::kPolling});
  ExpectNextApproved(Waits());
}

TEST_F(WholeProgram, WithAHoldOnlyHeldOccurrencesCountUnlessItIsNarrowed) {
  p_.PushRange("all").Sync(a_);
  Step(Holding::kSkipped, /*waits=*/true);
  Step(Holding::kHeld, /*waits=*/false);
  p_.PopRange();
  EXPECT_THAT(Run(), ge::IsAsync());
  EXPECT_THAT(Run().In("step"), ge::IsAsync());
  ExpectNextApproved(FailureOf(Run().In("all"), ge::IsAsync()));
  ExpectNextApproved(MessageOf([&] { Run().In("step", 0).Waits(); }));

  Step(Holding::kHeld, /*waits=*/true);
  EXPECT_THAT(Waits(),
              testing::AllOf(Says("waits once", "with the streams held"), Not(Says("inferred"))));
}

TEST_F(WholeProgram, QueueThatTheHoldFilledIsANote) {
  p_.Launch("k", a_).Stalls().stall().queue_full = true;
  p_.call().holding = Holding::kHeld;
  ExpectApproved(FailureOf(Run(), Not(ge::IsAsync())));
}

TEST_F(WholeProgram, HostCodeThatOutlastsTheHoldCannotBeJudged) {
  p_.Launch("k", a_).Stalls(ge::detail::StallPlace::kAfterCall, 500'000 * kMicrosecond);
  p_.call().holding = Holding::kHeld;
  ExpectApproved(MessageOf([&] { Run().Waits(); }));
}

TEST_F(WholeProgram, TimesCountOnlyWhereNothingWasHeld) {
  Step(Holding::kSkipped, false);
  Step(Holding::kHeld, false);
  ExpectApproved(MessageOf([&] { Run().Span(); }));
  EXPECT_EQ(Run().In("step", 0).Span(), std::chrono::microseconds(1));
}

TEST_F(WholeProgram, IncompleteOneIsShownButNeverPasses) {
  p_.Launch("k", a_).pass.gaps.push_back({Evidence::kEnd, "it died"});
  ExpectNextApproved(MessageOf([&] { Run().Count(ge::Kernels()); }));
  const TemporaryFolder folder;
  Run().Save(folder / "run.json");
  ExpectNextApproved(Gpuexpect({"summary", folder / "run.json"}).output);
  EXPECT_EQ(Gpuexpect({"check", folder / "run.json", "--async"}).status, 2);
  EXPECT_EQ(Gpuexpect({"report", folder / "run.json", "-o", folder / "run.md"}).status, 0);
  EXPECT_THAT(ReadFile(folder / "run.md"), Says("Evidence is missing: it died"));
}

TEST_F(WholeProgram, OneWithNoGpuWorkIsStillDescribed) {
  const TemporaryFolder folder;
  p_.Call("cudaMalloc");
  Run().Save(folder / "run.json");
  ExpectApproved(Gpuexpect({"summary", folder / "run.json"}).output);
  EXPECT_EQ(Gpuexpect({"report", folder / "run.json", "-o", folder / "run.html"}).status, 0);
}

TEST(RangeSwitch, CountsNestedOccurrencesOnceAndSaysWhyNothingWasHeld) {
  ge::detail::RangeSwitch hold("st*", 1);
  ge::detail::Range range;
  range.name = ge::detail::Name("step");
  const auto reason = [&] {
    ge::detail::Pass pass;
    hold.Mark(pass);
    return pass.gaps.at(0).reason;
  };
  ExpectNextApproved(reason());
  EXPECT_TRUE(hold.Note(range, true));
  EXPECT_FALSE(hold.Note(range, true));
  EXPECT_FALSE(hold.Note(range, false));
  EXPECT_EQ(hold.holding(), Holding::kSkipped);
  EXPECT_TRUE(hold.Note(range, false));
  ExpectNextApproved(reason());
  EXPECT_TRUE(hold.Note(range, true));
  EXPECT_EQ(hold.holding(), Holding::kHeld);
}

}  // namespace
