// What the passes after the held one add to a verdict, on handwritten traces.
#include <functional>

#include "analysis/waits/polls.h"
#include "analysis/waits/signs_of_waits.h"
#include "support/approved.h"
#include "support/program.h"
#include "trace/recurring.h"

namespace {

using ge::detail::Conditions;
using ge::detail::PassKind;
using ge::detail::Trace;

class EveryRun : public ProgramTest {
 protected:
  EveryRun() { p_.Launch("step", a_); }

  // With 20 memory passes, in each of which `change` adds to the held pass.
  ge::Recording Followed(const std::function<void(Program&, int run)>& change) {
    Trace trace = p_.ToTrace();
    for (int run = 0; run < 20; ++run) {
      Program program = p_;
      change(program, run);
      trace.passes.emplace_back(program.pass).kind = PassKind::kMemory;
    }
    return Program::AsRecording(trace);
  }

  // Of eight timed passes.
  ge::Recording Disturbed(std::size_t passes, const Conditions& conditions) {
    Trace trace = Program(p_).Launch("other", b_).Upload(c_).ToTrace(8);
    for (std::size_t at = 1; at <= passes; ++at) trace.passes[at].conditions = conditions;
    return Program::AsRecording(trace);
  }

  // The launch returns after 5 us, and the body 1 us later except in the first passes.
  bool Outstays(Nanos kernel_end_us, const std::vector<Nanos>& first_host_times_us) {
    Trace trace = Program(p_).Runs(7, kernel_end_us).ToTrace(10);
    for (std::size_t at = 0; at < 10; ++at) {
      trace.passes[at + 1].conditions.host_time =
          (at < first_host_times_us.size() ? first_host_times_us[at] : 6) * kMicrosecond;
    }
    return SometimesOutstaysTheGpu(PassesOfKind(trace, PassKind::kTimed));
  }
};

TEST_F(EveryRun, LeakInOneRunOfTenNamesItsLine) {
  for (const int phase : {0, 4, 9}) {
    const ge::Recording run = Followed([&](Program& program, int number) {
      if (number % 10 == phase) program.Allocate(0, 4096);
    });
    ExpectApproved(FailureOf(run, ge::NoLeaks()));
  }
}

TEST_F(EveryRun, CacheThatFillsOnceCountsForNothing) {
  for (int when = 0; when < 20; ++when) {
    const ge::Recording run = Followed([&](Program& program, int number) {
      if (number == when) program.Allocate(0, 4096);
    });
    EXPECT_THAT(run,
                testing::AllOf(ge::NoLeaks(), ge::PeakMemory(0), ge::Never(ge::Allocations())));
  }
}

TEST_F(EveryRun, PoolThatFreesSomeRunsLaterDoesNotLeak) {
  for (const int period : {2, 3, 7, 10}) {
    for (int phase = 0; phase < period; ++phase) {
      const ge::Recording run = Followed([&](Program& program, int number) {
        program.Allocate(0, 4096);
        for (int block = 1; number % period == phase && block <= period; ++block)
          program.Free(static_cast<Index>(block), 4096);
      });
      EXPECT_THAT(run, ge::NoLeaks()) << period << " " << phase;
    }
  }
}

TEST_F(EveryRun, CountIsOfTheRunWithMost) {
  const ge::Recording run = Followed([&](Program& program, int number) {
    if (number % 10 == 3) program.Call("cuModuleLoadData").Launch("new", a_);
  });
  ExpectNextApproved(FailureOf(run, ge::Never(ge::ModuleLoads())));
  ExpectNextApproved(FailureOf(run, ge::Count(ge::Kernels(), ge::AtMost(1))));
}

TEST_F(EveryRun, WaitOfAFurtherHeldPassFailsAndSurvivesAFile) {
  Trace trace = p_.ToTrace();
  trace.passes.push_back(Program(p_).Sync(a_).ToTrace(0).passes.front());
  const TemporaryFolder folder;
  Program::AsRecording(trace).Save(folder / "run.json");
  ExpectApproved(FailureOf(ge::Recording::Load(folder / "run.json"), ge::IsAsync()));
}

TEST_F(EveryRun, PollThatGivesUpLeavesItsWorkPending) {
  p_.Call("cudaStreamQuery", Action::kQueryStream, a_).Stalls(StallPlace::kPolling, 0);
  p_.call().outcome = ge::detail::Outcome::kNotReady;
  ExpectApproved(FailureOf(p_.Download(a_).Stalls().Run(0), ge::IsAsync()));
}

TEST_F(EveryRun, QueryOfAnAllocatorIsKnownByItsStack) {
  const auto below = [&](const char* function, const char* module) {
    p_.Call("cudaEventQuery").Under({{"/src/file", 9, function, module, 2}});
    return MayBeAnAllocators(p_.call());
  };
  EXPECT_TRUE(below("c10::cuda::Native::DeviceCachingAllocator::malloc(unsigned long)", "lib.so"));
  EXPECT_TRUE(below("cub::CachingDeviceAllocator::DeviceAllocate(void**)", "app"));
  EXPECT_FALSE(below("lib::Wait(std::vector<int, std::allocator<int> >)", "app"));
  EXPECT_TRUE(below("model.Net.forward", ge::detail::kPythonModule));
  EXPECT_FALSE(below("torch.cuda.streams.Event.query", ge::detail::kPythonModule));
}

TEST_F(EveryRun, HostCodeThatLastsUntilTheWorkEndsIsWorthHolding) {
  EXPECT_TRUE(Outstays(9, {6, 10}));
  EXPECT_TRUE(Outstays(107, {6, 108}));
  EXPECT_TRUE(Outstays(107, {300, 6, 300}));
  EXPECT_FALSE(Outstays(107, {300}));
  EXPECT_FALSE(Outstays(107, {20, 9, 40}));
  EXPECT_FALSE(Outstays(9, {}));
}

TEST_F(EveryRun, ClaimOnDisturbedTimesNeitherFailsNorPasses) {
  Conditions shared;
  shared.reference_delay = 2 * kMillisecond;
  Conditions throttled;
  throttled.throttled = true;
  const auto time = ge::AtMost(std::chrono::seconds(1));
  const auto overlaps = ge::Overlap(ge::Kernels("step"), ge::Kernels("other"), ge::AtLeast(0.8));
  const std::vector<testing::Matcher<const ge::Recording&>> claims{
      overlaps,
      ge::QueueTime(time),
      ge::Span(time),
      ge::KernelTime(time),
      ge::LaunchLatency(time),
      ge::StartLatency(time),
      ge::CopyThroughput(ge::AtLeast(0)),
      ge::Concurrency(ge::Kernels(), ge::AtMost(1))};
  for (const auto& claim : claims) {
    EXPECT_THROW(claim.Matches(Disturbed(3, shared)), ge::CannotJudge);
    EXPECT_THROW(claim.Matches(Disturbed(7, throttled)), ge::CannotJudge);
    EXPECT_NO_THROW(claim.Matches(Disturbed(2, shared)));
    EXPECT_NO_THROW(claim.Matches(Disturbed(6, throttled)));
  }
  ExpectApproved(MessageOf([&] { testing::Value(Disturbed(8, shared), overlaps); }));
  EXPECT_THAT(Disturbed(8, shared), ge::IsAsync());
}

}  // namespace
