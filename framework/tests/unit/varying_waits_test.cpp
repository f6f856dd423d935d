// Bodies that wait in a timed pass where the held pass did not.
#include <filesystem>

#include "analysis/waits/timed_waits.h"
#include "formats/import/load_trace.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using ge::Allow;
using ge::WaitKind;
using ge::detail::ThreadRole;
using testing::Not;

// `held` as the held pass and the first timed one, and `later` as the second timed one. That keeps
// only what CUPTI's activity records say of a call.
ge::Recording Varying(const Program& held, const Program& later) {
  ge::detail::Trace trace = held.ToTrace();
  for (ge::detail::Call& call : trace.passes.emplace_back(later.pass).calls) {
    call.action = Action::kNone;
    call.stream = call.event = kNone;
    call.blocking_form = false;
    call.stack = nullptr;
  }
  return Program::AsRecording(std::move(trace));
}

std::string WhyNotJudged(const ge::Recording& run, const std::vector<Allow>& allowed = {}) {
  return MessageOf([&] { run.Waits(allowed); });
}

class VaryingWaits : public ProgramTest {
 protected:
  VaryingWaits() { p_.Launch("step", a_); }

  const ge::detail::Stack in_solver_{{"/src/lib.cu", 9, "lib::converged()", "app", 2}};
};

TEST_F(VaryingWaits, CallThatWaitsOnlyInATimedPassCannotBeJudged) {
  for (const Program& later :
       {Program(p_).Sync(a_), Program(p_).SyncEvent(0), Program(p_).SyncDevice(),
        Program(p_).Download(a_), Program(p_).Call("cudaFree"),
        Program(p_).PlainCopy(a_, MemoryKind::kPinned, MemoryKind::kDevice)}) {
    ExpectNextApproved(WhyNotJudged(Varying(p_, later)));
  }
}

TEST_F(VaryingWaits, PollThatNoHeldPassMetCannotBeJudged) {
  const auto asks = [&](int refusals, bool clears_the_error) {
    Program later = p_;
    for (int query = 0; query < refusals; ++query) {
      later.Call("cudaEventQuery").call().outcome = ge::detail::Outcome::kNotReady;
      if (clears_the_error) later.Call("cudaGetLastError");
    }
    return Varying(p_, later.Call("cudaEventQuery"));
  };
  ExpectApproved(WhyNotJudged(asks(5, false)));
  EXPECT_THAT(asks(5, false), ge::IsAsync(Allow::Kind(WaitKind::kPoll)));
  EXPECT_THAT(asks(4, false), ge::IsAsync());
  EXPECT_THAT(asks(50, true), ge::IsAsync());
}

TEST_F(VaryingWaits, CallThatNeedNotWaitChangesNothing) {
  Program later = p_;
  later.Download(a_, MemoryKind::kPinned).Copy(a_, MemoryKind::kPageable, MemoryKind::kDevice);
  later.Call("cudaMalloc").Sync(a_).call().outcome = ge::detail::Outcome::kFailed;
  later.Call("cudaGraphLaunch").pass.ops.push_back(Program(p_).Download(a_).pass.ops.back());
  later.pass.ops.back().call = ge::detail::SizeOf(later.pass.calls) - 1;
  EXPECT_THAT(Varying(p_, later), ge::IsAsync());
}

TEST_F(VaryingWaits, ThreadThatTheHeldPassMissedIsNamed) {
  Program later = Program(p_).OnThread(1).Launch("background", b_).Sync(b_);
  later.pass.threads = {{ThreadRole::kMain}, {ThreadRole::kOther}};
  ExpectApproved(WhyNotJudged(Varying(p_, later)));
}

TEST_F(VaryingWaits, WaitOfTheHeldPassStillFails) {
  p_.Sync(a_);
  EXPECT_THAT(Varying(p_, Program(p_).SyncDevice()), Not(ge::IsAsync()));
}

TEST_F(VaryingWaits, AllowanceCoversItByCallKindOrRange) {
  const ge::Recording run = Varying(p_, Program(p_).PushRange("log").Download(a_).PopRange());
  EXPECT_THAT(run, ge::IsAsync(Allow::Call("cudaMemcpyAsync")));
  EXPECT_THAT(run, ge::IsAsync(Allow::Kind(WaitKind::kPageableCopy)));
  EXPECT_THAT(run, ge::IsAsync(Allow::In("log")));
  ExpectApproved(WhyNotJudged(run, {Allow::Call("*Synchronize"), Allow::In("other")}));
}

TEST_F(VaryingWaits, LimitOfAnAllowanceHoldsInEachPass) {
  p_.Sync(a_).Launch("step", a_).SyncDevice();
  const ge::Recording run = Varying(p_, Program(p_).Sync(b_));
  const Allow device = Allow::Call("cudaDeviceSynchronize");
  const Allow stream = Allow::Call("cudaStreamSynchronize");
  EXPECT_THAT(run, ge::IsAsync(device, stream.Times(2)));
  ExpectApproved(WhyNotJudged(run, {device, stream.Times(1)}));
}

TEST_F(VaryingWaits, SolverMayTakeMoreIterationsInAnAllowedFunction) {
  const auto iterate = [&](Program program) {
    return program.Launch("sweep", a_).Sync(a_).Under(in_solver_).Download(a_).Under(in_solver_);
  };
  const Program held = iterate(p_).Stalls();
  const Allow solver = Allow::In("lib::converged");
  EXPECT_THAT(Varying(held, iterate(iterate(held))), ge::IsAsync(solver));
  ExpectNextApproved(WhyNotJudged(Varying(held, iterate(held)), {solver.Times(1)}));
  ExpectNextApproved(WhyNotJudged(Varying(held, Program(held).SyncDevice()), {solver}));
}

TEST_F(VaryingWaits, CallsThatMakeOneWaitInTheHeldPassMakeOneInATimedPass) {
  const auto iterate = [&](Program program) {
    return program.Launch("sweep", a_).Sync(a_).Download(a_);
  };
  const Program held = iterate(p_).Stalls();
  const Allow synchronise = Allow::Call("cudaStreamSynchronize");
  EXPECT_THAT(Varying(held, iterate(held)), ge::IsAsync(synchronise.Times(2)));
  const Program later = Program(held).Launch("sweep", a_).Download(a_);
  ExpectApproved(WhyNotJudged(Varying(held, later), {synchronise}));
}

TEST_F(VaryingWaits, DownloadThatWaitsForOtherWorkIsNoPartOfTheSynchroniseBeforeIt) {
  p_.Sync(a_).Download(a_);
  const Program held = Program(p_).Stalls();
  Program later = Program(p_).Launch("slow", b_).Runs(35, 500).Sync(a_).Download(b_);
  later.Runs(500, 501).call().end = 502 * kMicrosecond;
  ExpectApproved(WhyNotJudged(Varying(held, later), {Allow::Call("cudaStreamSynchronize")}));
}

TEST_F(VaryingWaits, LimitAlsoCountsTheWaitsThatATimedPassCannotShow) {
  const auto in_step = [&](Program program, int synchronises) {
    program.Launch("step", a_);
    for (int at = 0; at < synchronises; ++at) program.Sync(a_).Launch("step", a_);
    return program.PopRange();
  };
  p_.PushRange("step");
  for (const Program& start : {Program(p_).Call("cudaFree").Stalls(),
                               Program(p_).Launch("k", a_).Stalls(StallPlace::kAfterCall)}) {
    const ge::Recording run = Varying(in_step(start, 1), in_step(start, 2));
    EXPECT_THAT(run, ge::IsAsync(Allow::In("step").Times(3)));
    ExpectNextApproved(WhyNotJudged(run, {Allow::In("step").Times(2)}));
  }
}

TEST_F(VaryingWaits, FreeThatDidNotWaitInTheHeldPassIsNoWaitInATimedOne) {
  p_.Call("cudaFree").Sync(a_);
  EXPECT_THAT(Varying(p_, Program(p_).Sync(b_)), ge::IsAsync(Allow::Call("*Synchronize")));
}

TEST_F(VaryingWaits, TimedPassThatLostRecordsMayHaveLostAWait) {
  Program later = p_;
  later.pass.gaps.push_back({Evidence::kRecords, "CUPTI lost 3 records"});
  ExpectApproved(WhyNotJudged(Varying(p_, later)));
}

TEST_F(VaryingWaits, AllowedRangeDoesNotCoverAWaitBeforeIt) {
  const auto log = [&](Program program) { return program.PushRange("log").Sync(a_).PopRange(); };
  const ge::Recording run = Varying(log(p_), log(Program(p_).Sync(b_)));
  ExpectApproved(WhyNotJudged(run, {Allow::In("log")}));
}

TEST_F(VaryingWaits, OnlyAFurtherWaitInsideTheRangeCounts) {
  p_.PushRange("enqueue").Launch("step", a_);
  const Program held = Program(p_).PopRange().Sync(a_);
  EXPECT_THAT(Varying(held, Program(held).Sync(b_)).In("enqueue"), ge::IsAsync());
  // The two clocks differ, so a short call just after a range can seem to be in it.
  EXPECT_THAT(Varying(held, Program(p_).Sync(a_).PopRange()).In("enqueue"), ge::IsAsync());
  ExpectApproved(
      WhyNotJudged(Varying(held, Program(p_).Sync(b_).PopRange().Sync(a_)).In("enqueue")));
}

TEST_F(VaryingWaits, WaitThatLaterRunsDoNotMakeAsksForALongerWarmUp) {
  const auto fix_if_it_waits_in = [](const std::set<std::size_t>& timed_passes) {
    Program p;
    const Index stream = p.AddStream("A");
    ge::detail::Trace trace = p.Launch("k", stream).ToTrace(12);
    const ge::detail::Trace waiting = p.Sync(stream).ToTrace(1);
    trace.passes.front() = waiting.passes.front();
    for (const std::size_t at : timed_passes) trace.passes[at] = waiting.passes.back();
    return Program::AsRecording(trace).Waits().at(0).fix;
  };
  EXPECT_EQ(fix_if_it_waits_in({1, 2}),
            "The last 10 runs made no such call. If only the first ones do, raise "
            "Options().Warmup by at least 3.");
  EXPECT_THAT(fix_if_it_waits_in({}), Says("cudaStreamWaitEvent", "Warmup by at least 1"));
  EXPECT_THAT(fix_if_it_waits_in({6}), Not(Says("Warmup"))) << "it comes again";
  EXPECT_THAT(fix_if_it_waits_in({1, 2, 3, 4, 5, 6, 7, 8}), Not(Says("Warmup")));
}

TEST(SteadyWaits, RealTimedPassesShowTheirWaitsAndNoMoreThanTheHeldPass) {
  using ge::detail::Pass;
  using ge::detail::TimedWaits;
  const TimedWaits against_nothing(Pass{}, {});
  std::size_t waits = 0;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/recordings")) {
    const ge::detail::Trace trace = ge::detail::LoadTrace(file.path());
    const Pass& held = trace.passes.front();
    const auto held_waits = FindWaits(held);
    const TimedWaits against_held(held, held_waits);
    for (const Pass& pass : trace.passes) {
      if (pass.kind != ge::detail::PassKind::kTimed) continue;
      EXPECT_THAT(against_held.IfMoreThanHeld(pass), testing::IsEmpty()) << file.path();
      const std::size_t shown = against_nothing.IfMoreThanHeld(pass).size();
      EXPECT_EQ(shown == 0, held_waits.empty()) << file.path();
      waits += shown;
    }
  }
  EXPECT_GT(waits, 0U);
}

class VaryingBaseline : public BaselineTest {};

TEST_F(VaryingBaseline, CallThatOnlySomeRunsMakeIsAChange) {
  Program held;
  held.Launch("step", held.AddStream("A"));
  Update(held.Run());
  EXPECT_THAT(Check(Varying(held, Program(held).SyncDevice())).message,
              Says("cudaDeviceSynchronize: 0 -> 1"));
}

}  // namespace
