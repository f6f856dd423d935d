// The hold, the gatekeeper and the choice of passes together, against scripted calls.

#include "capture/scripted_gpu.h"
#include "record/passes.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::MatchesRegex;

Recording RecordOn(ScriptedGpu& gpu, std::function<void()> body,
                   const Options& options = Options().Passes(0)) {
  gpu.body = std::move(body);
  gpu.passes.clear();
  PassSequence passes(PlanOf(options), gpu, [](const Trace& trace, std::size_t /*least_samples*/) {
    return trace.passes.size() > 15;
  });
  while (passes.Step()) {
  }
  return Program::AsRecording(passes.Take());
}

std::vector<WaitKind> KindsBeyondSynchronises(const Recording& run) {
  std::vector<WaitKind> kinds;
  for (const Wait& wait : run.Waits({Allow::Call("*Synchronize")})) kinds.push_back(wait.kind);
  return kinds;
}

// With no warm-up, a spin counts as a wait only if it ends promptly, for which its thread needs a
// CPU core just then. So that one refusal gets more attempts, and every other outcome stands.
template <typename Attempt>
auto GivenACore(const Attempt& attempt) {
  for (int attempts_left = 10;;) {
    try {
      return attempt();
    } catch (const CannotJudge& error) {
      if (--attempts_left == 0 || !testing::Value(error.what(), Says("host code", "only slow")))
        throw;
    }
  }
}

class Scripted : public testing::Test {
 protected:
  void Spin() {
    while (!gpu_.FlagIsSet()) std::this_thread::yield();
  }
  // The synchronise cannot end while the streams before it are held.
  static void SyncBehindManyStreams(ScriptedGpu& gpu) {
    gpu.LaunchFlagSetter(0);
    for (std::size_t stream = 1; stream < 12; ++stream) gpu.Launch(stream);
    gpu.SyncStream(11);
  }

  ScriptedGpu gpu_;
};

TEST_F(Scripted, EachStepRunsTheBodyOnceUntilTheFiguresAreSteady) {
  int runs = 0;
  gpu_.body = [&] {
    gpu_.Launch(0);
    ++runs;
  };
  const Options options;
  PassSequence passes(PlanOf(options), gpu_, [](const Trace& trace, std::size_t /*least_samples*/) {
    return trace.passes.size() > 15;
  });
  for (int steps = 1; passes.Step(); ++steps) EXPECT_EQ(runs, steps);
  EXPECT_THAT(gpu_.passes, MatchesRegex("uuht{20}"));
  EXPECT_THAT(Program::AsRecording(passes.Take()), IsAsync());
}

TEST_F(Scripted, OnceIsOnePassAndColdHasNoWarmUp) {
  RecordOn(gpu_, [&] { gpu_.Launch(0); }, Options().Once());
  EXPECT_EQ(gpu_.passes, "h");
  RecordOn(gpu_, [&] { gpu_.Launch(0); }, Options().Cold().Passes(2));
  EXPECT_EQ(gpu_.passes, "htt");
}

TEST_F(Scripted, SpinIsConfirmedByASecondPass) {
  const Recording run = RecordOn(gpu_, [&] {
    gpu_.LaunchFlagSetter(0);
    Spin();
  });
  EXPECT_THAT(KindsBeyondSynchronises(run), ElementsAre(WaitKind::kHostCode));
  EXPECT_EQ(gpu_.passes, "uuhh");
}

TEST_F(Scripted, EveryReadBackIsCountedInOnePass) {
  const Recording run = RecordOn(gpu_, [&] {
    for (int step = 0; step < 100; ++step) {
      gpu_.Launch(0);
      gpu_.DownloadToPageable(0);
    }
  });
  EXPECT_EQ(run.Waits().size(), 100U);
  EXPECT_EQ(gpu_.passes, "uuh");
}

TEST_F(Scripted, SynchroniseOfOneOfManyEventsHidesNoLaterPoll) {
  const Recording run = RecordOn(gpu_, [&] {
    for (std::size_t event = 0; event < GpuApi::kEvents; ++event) {
      gpu_.Launch(0);
      gpu_.Record(event, 0);
    }
    gpu_.SyncEvent(GpuApi::kEvents - 2);
    while (!gpu_.IsDone(GpuApi::kEvents - 1)) std::this_thread::yield();
  });
  EXPECT_THAT(KindsBeyondSynchronises(run), ElementsAre(WaitKind::kPoll));
}

TEST_F(Scripted, StreamsThatHadToBeLetThroughAreHeldAgainAFewAtATime) {
  EXPECT_THAT(KindsBeyondSynchronises(RecordOn(gpu_, [&] { SyncBehindManyStreams(gpu_); })),
              IsEmpty());
  EXPECT_THAT(gpu_.passes, MatchesRegex("uuh+p{3,}"));
  const Recording run = RecordOn(gpu_, [&] {
    SyncBehindManyStreams(gpu_);
    Spin();
  });
  EXPECT_THAT(KindsBeyondSynchronises(run), ElementsAre(WaitKind::kHostCode));
}

TEST_F(Scripted, BusyStreamsAreKeptFromSharingAHeldStreamsHardwareQueue) {
  for (const bool spins : {false, true}) {
    const Recording run = RecordOn(gpu_, [&] {
      gpu_.LaunchFlagSetter(0);
      for (std::size_t stream = 1; stream < 9; ++stream) gpu_.LaunchLong(stream);
      gpu_.SyncStream(8);
      if (spins) Spin();
    });
    EXPECT_EQ(KindsBeyondSynchronises(run), std::vector(spins ? 1 : 0, WaitKind::kHostCode));
  }
}

TEST_F(Scripted, WhatNoPassCanSettleCannotBeJudged) {
  const Recording once = RecordOn(gpu_, [&] { SyncBehindManyStreams(gpu_); }, Options().Once());
  EXPECT_THAT(MessageOf([&] { KindsBeyondSynchronises(once); }),
              Says("more work had to be let through", "without Once()"));
  ScriptedGpu one_queue(1);
  const Recording narrow = RecordOn(one_queue, [&] {
    one_queue.Launch(0);
    one_queue.Launch(1);
    one_queue.SyncStream(1);
  });
  EXPECT_THAT(MessageOf([&] { KindsBeyondSynchronises(narrow); }),
              Says("CUDA_DEVICE_MAX_CONNECTIONS"));
}

TEST_F(Scripted, ModuleLoadHidesNoSpinForTheKernelThatNeededIt) {
  for (const Options& options : {Options().Once(), Options().Passes(0)}) {
    for (const bool spins : {false, true}) {
      const auto body = [&] {
        gpu_.module_is_unloaded = true;
        gpu_.LaunchFlagSetter(0);
        if (spins) Spin();
      };
      const std::vector<Wait> waits = GivenACore([&] {
        const Recording run = RecordOn(gpu_, body, options);
        EXPECT_EQ(run.Count(ModuleLoads()), 1U);
        return run.Waits({Allow::FirstUse()});
      });
      EXPECT_EQ(waits.size(), spins ? 1U : 0U);
    }
  }
}

TEST_F(Scripted, LaunchThatGrowsLocalMemoryIsJudgedOnlyIfALaterRunHoldsItsKernel) {
  const auto beyond_first_use = [&](const Options& options, bool grows_in_every_run) {
    const auto body = [&] {
      if (grows_in_every_run) gpu_.needs_more_local_memory = true;
      gpu_.LaunchFlagSetter(0);
      Spin();
    };
    return GivenACore([&] {
      gpu_.needs_more_local_memory = true;
      return RecordOn(gpu_, body, options).Waits({Allow::FirstUse()});
    });
  };
  EXPECT_THAT(MessageOf([&] { beyond_first_use(Options().Once(), false); }),
              Says("more work had to be let through"));
  EXPECT_THAT(MessageOf([&] { beyond_first_use(Options().Passes(0), true); }),
              Says("more work had to be let through"));
  EXPECT_THAT(beyond_first_use(Options().Cold().Passes(0), false),
              ElementsAre(testing::Field(&Wait::kind, WaitKind::kHostCode)));
}

TEST_F(Scripted, WorkThatEndsWithItsContextHidesNoLaterWait) {
  for (const Options& options : {Options().Once(), Options().Warmup(0).Passes(0)}) {
    const auto body = [&] {
      gpu_.module_is_unloaded = true;
      gpu_.Launch(0);
      gpu_.ResetDevice();
    };
    const Recording run = RecordOn(gpu_, body, options);
    EXPECT_THAT(run, IsAsync(Allow::FirstUse(), Allow::Call("cuDevicePrimaryCtxReset")));
    EXPECT_THAT(MessageOf([&] { run.Waits({Allow::FirstUse()}); }),
                Says("cuDevicePrimaryCtxReset", "may be waiting or only slow"));
  }
}

TEST_F(Scripted, FullQueueKeepsOtherStreamsAndItsOwnNewWorkHeld) {
  for (const std::size_t flag_stream : {0U, 1U}) {
    const Recording run = RecordOn(gpu_, [&] {
      if (flag_stream == 0) gpu_.LaunchFlagSetter(0);
      for (int launch = 0; launch < 1300; ++launch) gpu_.Launch(1);
      if (flag_stream == 1) gpu_.LaunchFlagSetter(1);
      Spin();
    });
    EXPECT_THAT(KindsBeyondSynchronises(run),
                ElementsAre(WaitKind::kQueueFull, WaitKind::kHostCode));
  }
}

TEST_F(Scripted, QueueThatOnlyGatesFillIsNoWait) {
  const Recording run = RecordOn(gpu_, [&] {
    for (std::size_t step = 0; step < 400; ++step) {
      gpu_.Launch(0);
      gpu_.Record(step % GpuApi::kEvents, 0);
    }
    gpu_.SyncEvent(GpuApi::kEvents - 2);
  });
  EXPECT_THAT(KindsBeyondSynchronises(run), IsEmpty());
  EXPECT_THAT(gpu_.passes, Says("q"));
}

TEST_F(Scripted, SpinForWorkThatAnotherThreadSynchronisesIsFound) {
  for (const bool spins : {false, true}) {
    const Recording run = RecordOn(gpu_, [&] {
      gpu_.LaunchFlagSetter(0);
      std::thread other([&] { gpu_.SyncDevice(); });
      if (spins) Spin();
      other.join();
    });
    EXPECT_EQ(KindsBeyondSynchronises(run), std::vector(spins ? 1 : 0, WaitKind::kHostCode));
  }
}

TEST_F(Scripted, LoopThatSleepsOrCallsBesideAnotherThreadsSynchroniseIsAWaitIfTheGpuEndsIt) {
  const std::vector<std::function<void()>> rounds{
      [] { std::this_thread::sleep_for(std::chrono::milliseconds(30)); },
      [&] {
        gpu_.SetAttribute();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }};
  for (const std::function<void()>& round : rounds) {
    for (const bool for_the_gpu : {false, true}) {
      const Recording run = RecordOn(gpu_, [&] {
        std::atomic<bool> synchronised = false;
        gpu_.LaunchFlagSetter(0);
        std::thread other([&] {
          gpu_.SyncDevice();
          synchronised = true;
        });
        for (bool done = false; !done; done = for_the_gpu ? gpu_.FlagIsSet() : synchronised.load())
          round();
        other.join();
      });
      EXPECT_EQ(KindsBeyondSynchronises(run),
                std::vector(for_the_gpu ? 1 : 0, WaitKind::kHostCode));
    }
  }
}

TEST_F(Scripted, CallThatAnotherThreadsCopyBlocksIsAWaitOfItsOwn) {
  const Recording run = RecordOn(gpu_, [&] {
    std::thread other([&] { gpu_.DownloadToPageable(0); });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    gpu_.SetAttribute();
    other.join();
  });
  EXPECT_THAT(FailureOf(run, IsAsync(Allow::Call("cuMemcpyDtoHAsync"))),
              Says("cuFuncSetAttribute", "until cuMemcpyDtoHAsync", "another thread"));
}

TEST_F(Scripted, UnknownCallCannotBeJudged) {
  const Recording run = RecordOn(gpu_, [&] { gpu_.CallTheUnknown(); });
  EXPECT_THAT(MessageOf([&] { run.Waits(); }), Says("does not know what cuTeleportAsync does"));
}

TEST_F(Scripted, LaunchBlockingIsNamed) {
  const ScopedVariable blocking("CUDA_LAUNCH_BLOCKING", "1");
  EXPECT_THAT(FailureOf(RecordOn(gpu_, [&] { gpu_.Launch(0); }), IsAsync()),
              Says("waits once", "CUDA_LAUNCH_BLOCKING is set"));
}

TEST_F(Scripted, RandomProgramsShowTheirHiddenWaitAndNoOther) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    const PlantedProgram program(seed);
    for (const bool planted : {false, true}) {
      const Recording run = RecordOn(gpu_, [&] { program.Run(gpu_, planted); });
      EXPECT_EQ(KindsBeyondSynchronises(run).size(), planted ? 1U : 0U) << program.Describe();
    }
  }
}

}  // namespace
}  // namespace gpuexpect::detail
