// The critical path, slack, and why overlap was lost. Call n runs from 10n to 10n + 5 us.
#include "support/approved.h"
#include "support/program.h"

namespace {

using namespace std::chrono_literals;
using ge::AdviceKind;
using ge::Kernels;
using testing::ElementsAre;

class Scheduling : public ProgramTest {
 protected:
  void CallRuns(Nanos start_us, Nanos end_us) {
    p_.call().start = start_us * kMicrosecond;
    p_.call().end = end_us * kMicrosecond;
  }

  [[nodiscard]] std::vector<std::string> Path() const {
    std::vector<std::string> steps;
    for (const ge::CriticalStep& step : p_.Run().CriticalPath()) {
      const std::string text = testing::PrintToString(step);
      steps.push_back(text.substr(0, std::min(text.find(" on "), text.find(" at "))));
    }
    return steps;
  }

  void ExpectLost(AdviceKind kind, const testing::Matcher<const std::string&>& text) const {
    const ge::Recording run = p_.Run();
    EXPECT_THAT(run.WhyNoOverlap(Kernels("y"), x_),
                testing::Optional(testing::Field(&ge::Advice::kind, kind)));
    EXPECT_THAT(FailureOf(run, ge::Overlap(x_, Kernels("y"), ge::AtLeast(0.8))), text);
  }

  [[nodiscard]] std::string AdviceOf(AdviceKind kind) const {
    for (const ge::Advice& advice : p_.Run().Advise()) {
      if (advice.kind == kind) return advice.description;
    }
    return "none";
  }

  ge::Selector x_ = Kernels("x");
};

TEST_F(Scheduling, PathCrossesHostAndGpuAndSlackIsTheRest) {
  p_.Launch("long", a_).Runs(8, 500).Launch("short", b_).Runs(20, 120).Record(0, a_).Wait(b_, 0);
  p_.Launch("join", b_).Runs(503, 600).Sync(b_);
  CallRuns(50, 604);
  p_.Launch("tail", c_).Runs(710, 720);
  CallRuns(700, 705);
  EXPECT_THAT(Path(),
              ElementsAre("5 us in cudaLaunchKernel", "3 us in GPU delay before kernel long",
                          "492 us in kernel long", "3 us in GPU delay before kernel join",
                          "97 us in kernel join", "4 us in cudaStreamSynchronize",
                          "96 us in host code before cudaLaunchKernel", "5 us in cudaLaunchKernel",
                          "5 us in GPU delay before kernel tail", "10 us in kernel tail"));
  const std::vector<ge::OperationSchedule> all = p_.Run().Schedule();
  EXPECT_EQ(all[0].time_on_critical_path, 492us);
  EXPECT_EQ(all[0].slack, 0us);
  EXPECT_EQ(all[1].time_on_critical_path, 0us);
  EXPECT_EQ(all[1].slack, 380us);
  EXPECT_EQ(all[2].waiting_time, 458us);
  const auto link = [](const char* name, ge::Link through) {
    return testing::AllOf(
        testing::Field(&ge::Dependency::operation, testing::Field(&ge::Operation::name, name)),
        testing::Field(&ge::Dependency::through, through));
  };
  EXPECT_THAT(all[2].incoming,
              ElementsAre(link("long", ge::Link::kEvent), link("short", ge::Link::kStream)));
  EXPECT_THAT(all[2].outgoing, ElementsAre(link("tail", ge::Link::kHostWait)));
}

TEST_F(Scheduling, PathFollowsAWaitThatIsNoGuarantee) {
  p_.Launch("x", a_).Runs(5, 500).Call("cudaFree").Stalls();
  CallRuns(10, 502);
  EXPECT_THAT(Path(),
              ElementsAre("5 us in cudaLaunchKernel", "495 us in kernel x", "2 us in cudaFree"));
}

TEST_F(Scheduling, QueriesMayDifferBetweenPassesButLaunchesMayNot) {
  p_.Call("cudaGetDevice").Launch("x", a_).Runs(20, 50).Record(0, a_);
  ge::detail::Trace trace = p_.ToTrace();
  trace.passes[1].calls[0].name = ge::detail::Name("cudaEventQuery");
  EXPECT_EQ(Program::AsRecording(trace).Schedule().at(0).time_on_critical_path, 30us);
  trace.passes[1].calls.pop_back();
  ExpectApproved(MessageOf([&] { Program::AsRecording(trace).CriticalPath(); }));
}

TEST_F(Scheduling, LostToAnEdge) {
  p_.Launch("x", a_).Runs(10, 200).Record(0, a_).Wait(b_, 0).Launch("y", b_).Runs(202, 300);
  ExpectLost(AdviceKind::kOrdered, Says("is 0\n  Overlap is lost because they are ordered",
                                        "cudaStreamWaitEvent on stream \"B\" at user.cu:3"));
}

TEST_F(Scheduling, LostToOtherWorkAheadOfIt) {
  p_.Launch("blocker", b_)
      .Runs(6, 400)
      .Launch("x", a_)
      .Runs(16, 200)
      .Launch("y", b_)
      .Runs(402, 500);
  ExpectLost(AdviceKind::kOrdered, Says("waits for other work", "kernel blocker"));
}

TEST_F(Scheduling, LostToAHostWait) {
  p_.Launch("x", a_).Runs(10, 200).Call("cudaFree").Stalls();
  CallRuns(10, 205);
  p_.Launch("y", b_).Runs(220, 300);
  CallRuns(210, 215);
  ExpectLost(AdviceKind::kHostWaited,
             Says("the host waits between these two", "cudaFree at user.cu:2"));
}

TEST_F(Scheduling, LostToSlowLaunching) {
  p_.Launch("x", a_).Runs(10, 200).Call("cudaGetDeviceProperties");
  CallRuns(10, 990);
  p_.Launch("y", b_).Runs(1010, 1100);
  CallRuns(1000, 1005);
  ExpectLost(AdviceKind::kLaunchedTooSlowly,
             Says("submitted 995 us after the first started, and the first takes 190 us"));
  ExpectApproved(AdviceOf(AdviceKind::kIdleGap));
}

TEST_F(Scheduling, LostBehindAnUnrelatedCopy) {
  p_.Upload(a_, 200'000'000)
      .Runs(10, 4000)
      .Upload(b_, 50'000)
      .Runs(4002, 4005)
      .Launch("y", b_)
      .Runs(4007, 4500);
  x_ = ge::Copies().On("A");
  ExpectLost(AdviceKind::kQueuedBehindCopy, Says("48.83 KiB on stream \"B\" at user.cu:2",
                                                 "is queued behind upload of 190.7 MiB"));
  ExpectApproved(AdviceOf(AdviceKind::kQueuedBehindCopy));
  EXPECT_THAT(Path(), testing::Contains("3.99 ms in upload of 190.7 MiB"));
}

TEST_F(Scheduling, LostThoughIndependentAndInTime) {
  p_.Launch("x", a_).Runs(10, 500).Launch("y", b_).Runs(501, 900);
  ExpectLost(AdviceKind::kNotCoScheduled,
             Says("independent, but the GPU did not run them together"));
  ExpectApproved(AdviceOf(AdviceKind::kLowKernelConcurrency));
}

TEST_F(Scheduling, TooMuchOverlapGetsNoReasonForLosingIt) {
  p_.Launch("x", a_).Runs(10, 500).Launch("y", b_).Runs(100, 900);
  EXPECT_THAT(FailureOf(p_.Run(), ge::Overlap(x_, Kernels("y"), ge::AtMost(0.1))),
              testing::EndsWith("is 0.816327"));
}

TEST_F(Scheduling, SmallCopiesHaveLowThroughput) {
  for (Nanos copy = 0; copy < 30; ++copy)
    p_.Upload(a_, 1024).Runs((10 * copy) + 6, (10 * copy) + 8);
  ExpectApproved(AdviceOf(AdviceKind::kLowCopyThroughput));
}

TEST_F(Scheduling, HealthyRunGetsNoAdvice) {
  p_.Upload(a_, 20'000'000).Runs(6, 500).Launch("y", b_).Runs(16, 400);
  EXPECT_THAT(p_.Run().Advise(), testing::IsEmpty());
  EXPECT_EQ(p_.Run().WhyNoOverlap(ge::Copies(), Kernels()), std::nullopt);
}

}  // namespace
