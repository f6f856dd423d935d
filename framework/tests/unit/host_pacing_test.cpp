// How much of a span the host paces, in the bodies that have no figure for the host's time.
#include "support/baselines.h"
#include "support/program.h"
#include "verdict/measure.h"

namespace {

using ge::detail::FigureKind;

enum class PacedBody : std::uint8_t { kTwoThreads, kFillsTheQueue, kNarrowed, kPolls };

// Eleven kernels of 40 us. As in Python, most of the time between two launches is the body's own.
ge::Recording PacedStep(PacedBody body, Nanos between_launches_us) {
  Program p;
  const Index stream = p.AddStream("A");
  p.PushRange("step");
  for (int launch = 0; launch <= 10; ++launch) {
    p.OnThread(body == PacedBody::kTwoThreads && launch > 5 ? 1 : 0).Launch("k", stream);
    if (launch != 5) continue;
    if (body == PacedBody::kFillsTheQueue) p.Stalls().stall().queue_full = true;
    if (body == PacedBody::kPolls)
      p.Call("cudaStreamQuery", Action::kQueryStream, stream).Stalls(StallPlace::kPolling);
  }
  ge::detail::Trace trace = p.PopRange().ToTrace(10);
  for (auto pass = trace.passes.begin() + 1; pass != trace.passes.end(); ++pass) {
    Nanos start = 0;
    for (ge::detail::Op& op : pass->ops) {
      pass->calls[op.call].start = start;
      op.start = pass->calls[op.call].end = start + (5 * kMicrosecond);
      op.end = op.start + (40 * kMicrosecond);
      start += between_launches_us * kMicrosecond;
    }
    pass->ranges.front().end = start;
    pass->conditions = {start, false, 4000, 2000, 2000};
  }
  const ge::Recording run = Program::AsRecording(std::move(trace));
  return body == PacedBody::kNarrowed ? run.In("step") : run;
}

ge::detail::Measurements Measured(const ge::Recording& run) {
  return ge::detail::MeasureTiming(ge::detail::RecordingAccess::TraceOf(run)).measurements;
}

double PacedUs(const ge::Recording& run) {
  const ge::detail::Measurements measured = Measured(run);
  EXPECT_EQ(measured.figures.count({FigureKind::kHostTime}), 0U);
  return measured.calibration.paced_time_us;
}

// A kernel of 1 ms, a synchronise or a poll, and 100 us later another launch.
Program WaitsInTheMiddle(bool polls) {
  Program p;
  const Index stream = p.AddStream("A");
  p.PushRange("step").Launch("k", stream).Runs(5, 1005).call().end = 5 * kMicrosecond;
  if (polls) {
    p.Call("cudaStreamQuery", Action::kQueryStream, stream).Stalls(StallPlace::kPolling);
  } else {
    p.Sync(stream);
  }
  p.call().start = 5 * kMicrosecond;
  p.call().end = 1005 * kMicrosecond;
  ge::detail::Call& late = p.Launch("k", stream).Runs(1105, 1106).call();
  late.start = 1100 * kMicrosecond;
  late.end = 1105 * kMicrosecond;
  p.PopRange().pass.ranges.front().end = 1110 * kMicrosecond;
  return p;
}

TEST(HostPacing, TimeBetweenCallsCounts) {
  EXPECT_EQ(PacedUs(PacedStep(PacedBody::kTwoThreads, 100)), 1000);
  EXPECT_EQ(PacedUs(PacedStep(PacedBody::kNarrowed, 100)), 1000);
}

TEST(HostPacing, LaunchesCountIfTheQueueFillsOnlyUnderTheHold) {
  EXPECT_EQ(PacedUs(PacedStep(PacedBody::kFillsTheQueue, 100)), 1000);
}

TEST(HostPacing, LaunchThatMayHaveMetAFullQueueDoesNot) {
  Program p;
  const Index stream = p.AddStream("A");
  p.Launch("long", stream).Runs(5, 5000).call().end = 5 * kMicrosecond;
  p.Launch("blocked", stream).Runs(5000, 5005).Stalls().stall().queue_full = true;
  p.call().start = 5 * kMicrosecond;
  p.call().end = 3005 * kMicrosecond;
  p.Launch("late", stream).Runs(5005, 5006).call().start = 5000 * kMicrosecond;
  p.call().end = 5005 * kMicrosecond;
  EXPECT_EQ(PacedUs(p.Run(10)), 2000);
}

TEST(HostPacing, OnlyAnIdleGpuCountsForABodyThatPolls) {
  EXPECT_EQ(PacedUs(PacedStep(PacedBody::kPolls, 100)), 600);
}

TEST(HostPacing, TimeInAWaitIsTheGpus) {
  for (const bool polls : {false, true})
    EXPECT_EQ(PacedUs(WaitsInTheMiddle(polls).Run(10).In("step")), 100) << polls;
}

TEST(HostPacing, OnlyAnIdleGpuCountsIfAWaitMayHaveGoneUnseen) {
  ge::detail::Trace trace =
      ge::detail::RecordingAccess::TraceOf(PacedStep(PacedBody::kTwoThreads, 100));
  trace.passes.front().collected.Remove(Evidence::kWaits);
  EXPECT_EQ(PacedUs(Program::AsRecording(std::move(trace))), 600);
}

TEST(HostPacing, RealBodyWithAHelperThreadIsPacedByTheHost) {
  const ge::detail::Measurements run =
      Measured(ge::Recording::Load(SOURCE_FOLDER "/recordings/blas_on_helper_thread.json"));
  const double span_us = run.figures.at({FigureKind::kSpan}).centre;
  EXPECT_LT(run.calibration.call_time_us, 0.4 * span_us);
  EXPECT_GT(run.calibration.paced_time_us, 0.7 * span_us);
}

class HostPacedSpan : public BaselineTest {};

TEST_F(HostPacedSpan, HasTheHostsTolerance) {
  for (const PacedBody body :
       {PacedBody::kTwoThreads, PacedBody::kFillsTheQueue, PacedBody::kNarrowed}) {
    SCOPED_TRACE(static_cast<int>(body));
    std::filesystem::remove(file_);
    Update(PacedStep(body, 100));
    const Reported ordinary = Check(PacedStep(body, 130), ge::BaselineOptions().Strict());
    EXPECT_EQ(ordinary.outcome, "passed") << ordinary.message;
    EXPECT_THAT(Check(PacedStep(body, 200)).message,
                testing::ContainsRegex("span_us .* regressed"));
  }
}

}  // namespace
