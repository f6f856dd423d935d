#include "support/approved.h"
#include "support/program.h"

namespace {

using namespace std::chrono_literals;
using ge::AtLeast;
using ge::AtMost;
using ge::Copies;
using ge::Kernels;

// Copies run from 100 to 300 and 400 to 500 us, and kernels from 250 to 450 and 440 to 650.
class Timing : public ProgramTest {
 protected:
  Timing() {
    p_.Upload(a_, 4'000'000).Runs(100, 300).Upload(a_, 2'000'000).Runs(400, 500);
    p_.Launch("x", b_).Runs(250, 450).Launch("y", c_).Runs(440, 650).call().end += 2 * kMicrosecond;
  }
};

TEST_F(Timing, FiguresFollowTheirDefinitions) {
  const ge::Recording run = p_.Run();
  EXPECT_DOUBLE_EQ(run.Overlap(Copies(), Kernels()), 150.0 / 300);
  EXPECT_DOUBLE_EQ(run.Overlap(Kernels("x"), Kernels("y")), 10.0 / 200);
  EXPECT_DOUBLE_EQ(run.Overlap(Copies().Nth(0), Copies().Nth(1)), 0);
  EXPECT_DOUBLE_EQ(run.Concurrency(Kernels()), 10.0 / 400);
  EXPECT_DOUBLE_EQ(run.CopyThroughput(), 20);
  EXPECT_EQ(run.KernelTime(), 400us);
  EXPECT_EQ(run.Span(), 550us);
  EXPECT_EQ(run.LaunchLatency(), 6us);
  EXPECT_EQ(run.LaunchLatency(Kernels(), 100), 7us);
  EXPECT_EQ(run.LaunchLatency(Copies()), 5us);
}

TEST_F(Timing, EachMatcherPassesAndFails) {
  const ge::Recording run = p_.Run();
  const auto check = [&](const ge::RecordingMatcher& holds, const ge::RecordingMatcher& fails,
                         const char* expected, const char* actual) {
    EXPECT_THAT(run, holds);
    EXPECT_THAT(FailureOf(run, fails), Says(expected, actual));
  };
  check(ge::LaunchLatency(AtMost(6us)), ge::LaunchLatency(AtMost(5.5us)),
        "Expected: the median launch latency of Kernels() is at most 5.5 us", "Kernels() is 6 us");
  check(ge::LaunchLatency(Kernels("x"), AtMost(5us)), ge::LaunchLatency(Kernels(), 99, AtMost(6us)),
        "p99", "is 6.98 us");
  check(ge::StartLatency(Copies(), AtMost(100us)), ge::StartLatency(Copies(), AtMost(10us)),
        "start latency", "is 100 us");
  check(ge::KernelTime(testing::Le(400us)), ge::KernelTime(Kernels("y"), AtMost(200us)),
        "busy time", "is 210 us");
  check(ge::Span(AtMost(1ms)), ge::Span(AtLeast(1ms)), "is at least 1 ms", "is 550 us");
  check(ge::CopyThroughput(AtLeast(20)), ge::CopyThroughput(AtLeast(25)), "in GB/s is at least 25",
        "GB/s is 20");
  check(ge::Overlap(Copies(), Kernels(), testing::DoubleNear(0.5, 0.01)),
        ge::Overlap(Copies(), Kernels(), AtLeast(0.8)),
        "the overlap of Copies() and Kernels() is at least 0.8", "is 0.5");
  check(ge::Concurrency(Kernels(), AtMost(0.1)),
        testing::Not(ge::Concurrency(Kernels(), AtMost(0.1))), "is more than 0.1", "is 0.025");
}

TEST_F(Timing, OneOddPassDoesNotMoveTheMedianAndTheHeldPassIsIgnored) {
  ge::detail::Trace trace = p_.ToTrace(3);
  trace.passes[0].ops.back().end *= 100;
  trace.passes[1].ops.back().end *= 100;
  EXPECT_EQ(Program::AsRecording(trace).Span(), 550us);
}

TEST_F(Timing, QueueTimeIsNoStartLatency) {
  ExpectApproved(MessageOf([&] { p_.Run().StartLatency(); }));
}

TEST_F(Timing, MissingOrMixedEvidenceCannotBeJudged) {
  ExpectNextApproved(MessageOf([&] { p_.Run(0).Span(); }));
  ExpectNextApproved(MessageOf([&] { p_.Run().Overlap(Kernels(), Kernels("x")); }));
  ExpectNextApproved(MessageOf([&] { p_.Run().CopyThroughput(Kernels()); }));

  ge::detail::Trace trace = p_.ToTrace(2);
  trace.passes[2].ops.pop_back();
  ExpectNextApproved(MessageOf([&] { Program::AsRecording(trace).Span(); }));
  trace.passes[1].gaps.push_back({Evidence::kRecords, "CUPTI lost 3"});
  ExpectNextApproved(MessageOf([&] { Program::AsRecording(trace).Span(); }));
}

TEST_F(Timing, ColdHeldPassMayDoOneTimeWork) {
  ge::detail::Trace trace = p_.ToTrace(1);
  trace.cold = true;
  trace.passes[1].ops.pop_back();
  EXPECT_EQ(Program::AsRecording(trace).Span(), 400us);
}

TEST_F(Timing, BadArgumentsAreRefused) {
  ExpectNextApproved(MessageOf<ge::Error>([&] { p_.Run().LaunchLatency(Kernels(), 101); }));
  ExpectNextApproved(MessageOf<ge::Error>([] { (void)ge::Options().Passes(-1); }));
}

}  // namespace
