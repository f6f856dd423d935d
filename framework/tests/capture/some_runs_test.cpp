// Bodies that differ from run to run, through all of Record's passes against scripted calls.

#include "capture/scripted_gpu.h"
#include "record/passes.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::MatchesRegex;
using testing::Not;

class SomeRuns : public testing::Test {
 protected:
  SomeRuns() { gpu_.traces_timed_passes = true; }

  // The held pass is run 3, and the timed passes are runs 4 to 13.
  Recording RecordBody(const std::function<void()>& body, const Options& options = Options()) {
    run_ = 0;
    gpu_.passes.clear();
    gpu_.body = [&] {
      ++run_;
      body();
    };
    PassSequence passes(PlanOf(options), gpu_,
                        [](const Trace& /*trace*/, std::size_t /*least_samples*/) { return true; });
    while (passes.Step()) {
    }
    return Program::AsRecording(passes.Take());
  }
  [[nodiscard]] bool OneIn(int period) const { return run_ % period == 0; }

  void Enqueue(std::size_t event = 0) {
    gpu_.Launch(0);
    gpu_.Record(event, 0);
  }
  void Poll(std::size_t event = 0) {
    while (!gpu_.IsDone(event)) std::this_thread::yield();
  }
  void Ask(int times, std::size_t event = 0) {
    for (int tries = 0; tries < times && !gpu_.IsDone(event);) ++tries;
  }
  [[gnu::noinline]] void AllocateFromCache() { EXPECT_NO_THROW(gpu_.IsDone(0)); }

  static auto OneWait(WaitKind kind, const std::string& words) {
    return ElementsAre(testing::AllOf(Field("kind", &Wait::kind, kind),
                                      Field("description", &Wait::description, Says(words))));
  }

  ScriptedGpu gpu_;
  int run_ = 0;
};

TEST_F(SomeRuns, LeakFailsWithItsSize) {
  for (const int period : {2, 10}) {
    const Recording run = RecordBody([&] {
      gpu_.Launch(0);
      if (OneIn(period)) gpu_.Allocate(4096);
    });
    EXPECT_EQ(run.RetainedMemory(), 4096U);
    EXPECT_EQ(run.PeakMemory(), 4096U);
    EXPECT_THAT(run, Not(Never(Allocations())));
    EXPECT_THAT(gpu_.passes, MatchesRegex("uuht{10}m{20}h*"));
  }
}

TEST_F(SomeRuns, CacheThatFillsInTheFirstRunsIsNoLeak) {
  const Recording run = RecordBody([&] {
    gpu_.Launch(0);
    if (run_ == 4 || run_ == 6) gpu_.Allocate(4096);
  });
  EXPECT_THAT(run, testing::AllOf(NoLeaks(), Never(Allocations())));
  EXPECT_THAT(gpu_.passes, MatchesRegex("uuht{10}m{10}h*"));
}

TEST_F(SomeRuns, ModuleLoadAndExtraKernelCount) {
  const Recording run = RecordBody([&] {
    gpu_.Launch(0);
    if (!OneIn(8)) return;
    gpu_.LoadModule();
    gpu_.Launch(0);
  });
  EXPECT_THAT(FailureOf(run, Never(ModuleLoads())), Says("cuModuleLoadData", "in 3 of 20 runs"));
  EXPECT_EQ(run.Count(Kernels()), 2U);
}

TEST_F(SomeRuns, PollIsFoundByHoldingFurtherRuns) {
  const Recording run = RecordBody([&] {
    Enqueue();
    if (OneIn(10)) Poll();
  });
  EXPECT_THAT(run.Waits(), OneWait(WaitKind::kPoll, "in some runs"));
  EXPECT_THAT(run, IsAsync(Allow::Call("cuEventQuery").Times(1)));
}

TEST_F(SomeRuns, SynchroniseIsAllowedByItsFunction) {
  const Recording run = RecordBody([&] {
    gpu_.Launch(0);
    if (OneIn(10)) gpu_.SyncStream(0);
  });
  EXPECT_THAT(run.Waits(), OneWait(WaitKind::kSynchronize, "in some runs"));
  EXPECT_THAT(run, IsAsync(Allow::In("*::SyncStream")));
}

TEST_F(SomeRuns, SpinIsFoundByHoldingFurtherRuns) {
  const Recording run = RecordBody([&] {
    gpu_.LaunchFlagSetter(0);
    while (OneIn(4) && !gpu_.FlagIsSet()) std::this_thread::yield();
  });
  EXPECT_THAT(run.Waits(), OneWait(WaitKind::kHostCode, "in some runs"));
}

TEST_F(SomeRuns, SlowHostCodeIsNoWait) {
  const Recording run = RecordBody([&] {
    gpu_.Launch(0);
    if (OneIn(6)) std::this_thread::sleep_for(std::chrono::milliseconds(130));
  });
  EXPECT_THAT(run, IsAsync());
}

TEST_F(SomeRuns, PollThatGivesUpIsAWait) {
  const Recording run = RecordBody([&] {
    Enqueue();
    Ask(50);
  });
  EXPECT_THAT(run.Waits(), OneWait(WaitKind::kPoll, "gives up"));
}

TEST_F(SomeRuns, LookingIsNoWait) {
  const std::vector<std::function<void()>> looks{[&] { Ask(2); },
                                                 [&] {
                                                   for (int block = 0; block < 50; ++block)
                                                     AllocateFromCache();
                                                 },
                                                 [&] { std::thread([&] { Ask(50); }).join(); },
                                                 [&] {
                                                   for (int launch = 0; launch < 50; ++launch) {
                                                     Ask(1);
                                                     gpu_.Launch(0);
                                                   }
                                                 }};
  for (const std::function<void()>& look : looks) {
    const Recording run = RecordBody([&] {
      look();
      Enqueue();
      look();
    });
    EXPECT_THAT(run, IsAsync());
  }
}

TEST_F(SomeRuns, PollForAnEarlierRunsWorkIsOneWait) {
  for (const int buffers : {1, 3}) {
    const Recording run = RecordBody([&] {
      const auto event = static_cast<std::size_t>(run_ % buffers);
      Poll(event);
      Enqueue(event);
    });
    EXPECT_THAT(run.Waits(), OneWait(WaitKind::kPoll, "an earlier run's event"));
  }
}

TEST_F(SomeRuns, DisturbedPassesAreTakenAgainOnce) {
  const auto record = [&](int disturbed_passes) {
    gpu_.passes_beside_another_process = disturbed_passes;
    const Recording run = RecordBody([&] { gpu_.Launch(0); }, Options().Passes(4));
    EXPECT_EQ(gpu_.passes, "uuhtttttttt");
    EXPECT_EQ(RecordingAccess::TraceOf(run).passes.size(), 5U);
    return run;
  };
  const auto short_span = Span(AtMost(std::chrono::seconds(1)));
  EXPECT_THAT(record(4), short_span);
  EXPECT_THAT(MessageOf([&] { testing::Value(record(100), short_span); }), Says("another process"));
}

}  // namespace
}  // namespace gpuexpect::detail
