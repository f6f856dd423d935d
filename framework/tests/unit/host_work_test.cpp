// The host's own time in a pass, and how much of the span it paces.
#include "support/baselines.h"
#include "support/program.h"
#include "verdict/measure.h"

namespace {

using ge::detail::FigureKind;

enum class PacedBody : std::uint8_t { kTwoThreads, kFillsTheQueue, kNarrowed };

// Eleven kernels of 40 us. As in Python, most of the time between two launches is the body's own.
ge::Recording PacedStep(PacedBody body, Nanos between_launches_us) {
  Program p;
  const Index stream = p.AddStream("A");
  p.PushRange("step");
  for (int launch = 0; launch <= 10; ++launch) {
    p.OnThread(body == PacedBody::kTwoThreads && launch > 5 ? 1 : 0).Launch("k", stream);
    if (launch != 5) continue;
    if (body == PacedBody::kFillsTheQueue) p.Stalls().stall().queue_full = true;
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
    pass->conditions = CalmConditions(start);
  }
  const ge::Recording run = Program::AsRecording(std::move(trace));
  return body == PacedBody::kNarrowed ? run.In("step") : run;
}

ge::detail::Measurements Measured(const ge::Recording& run) {
  return ge::detail::MeasureTiming(ge::detail::RecordingAccess::TraceOf(run)).measurements;
}

double PacedUs(const ge::Recording& run) { return Measured(run).calibration.paced_time_us; }

double HostUs(const ge::Recording& run) {
  return Measured(run).figures.at({FigureKind::kHostTime}).typical;
}

// A kernel of 1 ms, a synchronise or a poll, and 100 us later another launch.
Program WaitsInTheMiddle(bool polls) {
  Program p;
  const Index stream = p.AddStream("A");
  p.Launch("k", stream).Runs(5, 1005).call().end = 5 * kMicrosecond;
  p.call().start = 0;
  if (polls) {
    ge::detail::Call& first =
        p.Call("cudaStreamQuery", Action::kQueryStream, stream).Stalls(StallPlace::kPolling).call();
    first.outcome = ge::detail::Outcome::kNotReady;
    first.start = 5 * kMicrosecond;
    first.end = 6 * kMicrosecond;
    p.Call("cudaStreamQuery", Action::kQueryStream, stream).call().start = 1004 * kMicrosecond;
  } else {
    p.Sync(stream).call().start = 5 * kMicrosecond;
  }
  p.call().end = 1005 * kMicrosecond;
  ge::detail::Call& late = p.Launch("k", stream).Runs(1105, 1106).call();
  late.start = 1100 * kMicrosecond;
  late.end = 1105 * kMicrosecond;
  p.pass.conditions = CalmConditions(1110 * kMicrosecond);
  return p;
}

TEST(HostWork, TimeBetweenCallsCountsInEveryKindOfBody) {
  for (const PacedBody body : {PacedBody::kTwoThreads, PacedBody::kFillsTheQueue}) {
    EXPECT_EQ(HostUs(PacedStep(body, 100)), 1100);
    EXPECT_EQ(PacedUs(PacedStep(body, 100)), 1000);
  }
}

TEST(HostWork, LaunchThatMayHaveMetAFullQueueDoesNot) {
  Program p;
  const Index stream = p.AddStream("A");
  p.Launch("long", stream).Runs(5, 5000).call().end = 5 * kMicrosecond;
  p.Launch("blocked", stream).Runs(5000, 5005).Stalls().stall().queue_full = true;
  p.call().start = 5 * kMicrosecond;
  p.call().end = 3005 * kMicrosecond;
  p.pass.conditions = CalmConditions(5005 * kMicrosecond);
  p.pass.ops.front().start = 5 * kMicrosecond;
  p.pass.calls.front().start = 0;
  EXPECT_EQ(HostUs(p.Run(10)), 2005);
}

TEST(HostWork, TimeInAWaitOrAPollingLoopIsTheGpus) {
  for (const bool polls : {false, true})
    EXPECT_EQ(HostUs(WaitsInTheMiddle(polls).Run(10)), 110) << polls;
}

// The body waits for a kernel of 1 ms and returns 100 us later. A worker launches at that time.
double HostUsWithAWorkersLaunchAt(Nanos us) {
  Program p;
  const auto takes = [&](Nanos start_us, Nanos end_us) {
    p.call().start = start_us * kMicrosecond;
    p.call().end = end_us * kMicrosecond;
  };
  const Index stream = p.AddStream("A");
  p.Launch("k", stream).Runs(5, 1005);
  takes(0, 5);
  p.Sync(stream);
  takes(5, 1005);
  p.OnThread(1).Launch("k", p.AddStream("B")).Runs(us + 5, us + 6);
  takes(us, us + 5);
  p.pass.conditions = CalmConditions(1105 * kMicrosecond);
  return HostUs(p.Run(10));
}

TEST(HostWork, WorkerCountsUpToItsLaunchUnlessItFollowsTheBodysWait) {
  EXPECT_EQ(HostUsWithAWorkersLaunchAt(200), 305);
  EXPECT_EQ(HostUsWithAWorkersLaunchAt(400), 505);
  EXPECT_EQ(HostUsWithAWorkersLaunchAt(1050), 105);
}

TEST(HostWork, IdleGpuCountsWhereNoCallShowsTheWait) {
  Program p;
  const Index stream = p.AddStream("A");
  p.Launch("k", stream).Runs(20, 120).Call("cudaLaunchHostFunc", Action::kHostFunction, stream);
  p.pass.conditions = CalmConditions(20 * kMicrosecond);
  p.pass.conditions.run_time = 2120 * kMicrosecond;
  EXPECT_NEAR(HostUs(p.Run(10)), 2020, 5);
}

TEST(HostWork, HostFunctionInAGraphCountsToo) {
  Program p;
  std::vector<ge::detail::GraphNode> nodes(2);
  nodes[1].action = Action::kHostFunction;
  nodes[1].after_end = {0};
  p.LaunchGraph(p.AddGraph(nodes), p.AddStream("A"), {"k"}).Runs(20, 120);
  p.pass.conditions = CalmConditions(20 * kMicrosecond);
  p.pass.conditions.run_time = 2120 * kMicrosecond;
  EXPECT_NEAR(HostUs(p.Run(10)), 2020, 5);
}

TEST(HostWork, RealBodyWithAHelperThreadIsPacedByTheHost) {
  const ge::detail::Measurements run =
      Measured(ge::Recording::Load(SOURCE_FOLDER "/recordings/blas_on_helper_thread.json"));
  const double span_us = run.figures.at({FigureKind::kSpan}).typical;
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
