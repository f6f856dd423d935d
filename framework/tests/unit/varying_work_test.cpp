// Baselines of work that has several sizes or new names, or that varies between runs or processes.
#include "support/approved.h"
#include "support/processes.h"
#include "support/program.h"

namespace {

struct PlannedLaunch {
  std::string kernel;
  Nanos us = 100;
  std::string site = "Solve";
  std::uint32_t blocks = 1;
  std::string code{};
  std::uint32_t local_bytes = 0;
};

// The launches run back to back on one stream.
Program ProgramOf(const std::vector<PlannedLaunch>& launches) {
  Program p;
  const Index stream = p.AddStream("A");
  Nanos now = 1000;
  for (const PlannedLaunch& launch : launches) {
    p.Launch(launch.kernel, stream)
        .Runs(now, now + launch.us)
        .Under({{"lib.cu", 7, launch.site, "", 0}});
    now += launch.us;
    ge::detail::Op& op = p.pass.ops.back();
    op.shape = {{launch.blocks, 1, 1}, {32, 1, 1}};
    op.code = ge::detail::Name(launch.code);
    op.resources.registers_per_thread = 32;
    op.resources.local_bytes_per_thread = launch.local_bytes;
    op.local_bytes_known = true;
  }
  p.pass.conditions = CalmConditions(100 * kMicrosecond);
  return p;
}

ge::detail::Trace Launching(const std::vector<PlannedLaunch>& launches) {
  return ProgramOf(launches).ToTrace(10);
}

class VaryingWork : public ProcessesTest {
 protected:
  static ge::detail::Trace Tuned(const std::string& choice, Nanos us = 500, Nanos other_us = 200) {
    return Launching({{choice, us, "Convolve"}, {"relu", other_us, "Activate"}});
  }
};

class AnotherCard : public ProcessesTest {
 protected:
  AnotherCard() { Store({On("first", 1000, 9000)}); }

  static ge::detail::Trace On(const std::string& card, Nanos small_us, Nanos large_us,
                              const std::string& code = "a") {
    ge::detail::Trace trace =
        Launching({{"small", small_us, "Solve", 1, code}, {"large", large_us, "Solve"}});
    trace.device.card = card;
    return trace;
  }
};

TEST_F(AnotherCard, MayBeALittleSlowerForASmallPartOfTheWork) {
  Judged judged = Judge({On("second", 1037, 9000)});
  EXPECT_EQ(judged.outcome, "passes in 1");
  EXPECT_THAT(judged.verdicts["kernel_time_us small"], Says("from another card"));
  EXPECT_EQ(Judge({On("second", 1039, 9000)}).outcome, "fails in 5");
}

TEST_F(AnotherCard, CannotBeToldFromARegressionOfMostOfIt) {
  EXPECT_EQ(Judge({On("second", 1000, 9300)}).outcome, "cannot judge in 5");
  EXPECT_EQ(Judge({On("second", 1000, 9350)}).outcome, "fails in 5");
}

TEST_F(AnotherCard, AddsNothingToWhatItsSlowerClockIsAllowed) {
  ge::detail::Trace run = On("second", 1000, 9440);
  for (ge::detail::Pass& pass : run.passes) pass.conditions.gpu_mhz -= pass.conditions.gpu_mhz / 70;
  EXPECT_EQ(Judge({run}).outcome, "fails in 5");
}

TEST_F(AnotherCard, ExcusesNoKernelWithOtherMachineCode) {
  EXPECT_EQ(Judge({On("second", 1030, 9000, "b")}).outcome, "fails in 5");
}

TEST_F(AnotherCard, IsOneThatNoProcessOfTheBaselineRanOn) {
  EXPECT_EQ(Judge({On("first", 1030, 9000)}).outcome, "fails in 5");
  Store({On("first", 1000, 9000), On("second", 1000, 9000)});
  EXPECT_EQ(Judge({On("second", 1030, 9000)}).outcome, "fails in 5");
  EXPECT_EQ(Judge({On("third", 1030, 9000)}).outcome, "passes in 1");
}

TEST_F(VaryingWork, OneSizeCannotHideInTheSum) {
  const auto sizes = [](Nanos smallest_us) {
    return Launching({{"rows", smallest_us, "Solve", 1}, {"rows", 5000, "Solve", 512}});
  };
  Store({sizes(10)});
  Judged judged = Judge({sizes(20)});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_EQ(judged.verdicts["kernel_time_us rows <<<1, 32>>>"], "regressed");
  EXPECT_EQ(judged.verdicts["kernel_time_us rows"], "unchanged");
  EXPECT_EQ(Judge({sizes(20)}, ge::BaselineOptions().Ignore("kernel_time_us rows")).outcome,
            "passes in 1");
}

TEST_F(VaryingWork, NorCanItAmongLaunchesOfOneShape) {
  const auto sizes = [](Nanos small_us, Nanos middle_us) {
    return Launching({{"rows", 9000}, {"rows", small_us}, {"rows", middle_us}, {"rows", 12}});
  };
  const std::string figure = "kernel_time_us rows <<<1, 32>>> in its ";
  Store({sizes(10, 300)});
  EXPECT_EQ(Judge({sizes(10, 300)}).outcome, "passes in 1");
  Judged judged = Judge({sizes(15, 300)});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_EQ(judged.verdicts[figure + "2 shortest launches"], "regressed");
  EXPECT_EQ(judged.verdicts["kernel_time_us rows"], "unchanged");
  EXPECT_EQ(Judge({sizes(10, 330)}).verdicts[figure + "3 shortest launches"], "regressed");
}

TEST_F(VaryingWork, KernelWhoseMachineCodeDiffersAmongProcessesIsJudgedWithItsSite) {
  const auto compiled = [](const char* code, Nanos us, Nanos pad_us = 100) {
    return Launching({{"depthwise", 50, "Convolve", 1, "same"},
                      {"depthwise", us, "Convolve", 2, code},
                      {"pad", pad_us, "Convolve", 1, "pad"},
                      {"gemm", 2000, "Convolve", 1, "gemm"}});
  };
  Store({compiled("first", 200), compiled("second", 202)});
  EXPECT_EQ(Judge({compiled("third", 225)}).outcome, "passes in 1");
  EXPECT_EQ(Judge({compiled("first", 300)}).verdicts["site_time_us Convolve"], "regressed");
  EXPECT_EQ(Judge({compiled("first", 200, 105)}).verdicts["kernel_time_us pad"], "regressed");
  Store({compiled("first", 200), compiled("first", 202)});
  EXPECT_EQ(Judge({compiled("third", 225)}).verdicts["kernel_time_us depthwise"], "regressed");
}

TEST_F(VaryingWork, AutotunedSiteIsJudgedByItsTotal) {
  Store({Tuned("gemm_a"), Tuned("gemm_b", 510), Tuned("gemm_a")});
  EXPECT_THAT(ReadFile(file_),
              Says("\"autotuned\": {\n      \"Convolve\": \"any\"", "site_time_us Convolve"));
  EXPECT_EQ(Judge({Tuned("gemm_b")}).outcome, "passes in 1");
  EXPECT_EQ(Judge({Tuned("never_seen")}).outcome, "passes in 1");
  EXPECT_EQ(Judge({Tuned("never_seen", 550)}).verdicts["site_time_us Convolve"], "regressed");
  EXPECT_EQ(Judge({Tuned("gemm_a", 490, 210)}).verdicts["kernel_time_us relu"], "regressed");
  EXPECT_EQ(Judge({Launching({{"gemm_a", 500, "Convolve"}, {"gelu", 200, "Activate"}})}).outcome,
            "fails in 5");
}

TEST_F(VaryingWork, KernelOfAnAutotunedSiteIsJudgedWhileItIsLaunchedAsInEveryProcess) {
  const auto backward = [](const char* choice, const std::vector<PlannedLaunch>& more) {
    std::vector<PlannedLaunch> launches{{choice, 9000, "Backward"}};
    for (const PlannedLaunch& launch : more)
      launches.push_back({launch.kernel, launch.us, "Backward", launch.blocks});
    return Launching(launches);
  };
  Store(
      {backward("gemm_a", {{"norm"}, {"pad"}}), backward("gemm_b", {{"norm"}, {"pad"}, {"pad"}})});
  Judged judged = Judge({backward("gemm_c", {{"norm", 105}, {"pad", 150}})});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_EQ(judged.verdicts["kernel_time_us norm"], "regressed");
  EXPECT_EQ(judged.verdicts.count("kernel_time_us pad"), 0U);
  EXPECT_EQ(Judge({backward("gemm_a", {{"norm", 150, "", 2}})}).outcome, "passes in 1");
  EXPECT_EQ(Judge({backward("gemm_a", {{"norm"}, {"norm", 110}})}).outcome, "passes in 1");
  EXPECT_EQ(Judge({backward("gemm_a", {})}).outcome, "passes in 1");
}

TEST_F(VaryingWork, AutotunedSiteMayNotGetFasterByLosingAKernelThatEveryProcessHad) {
  const auto with = [](const char* choice, Nanos us, const std::vector<PlannedLaunch>& more) {
    std::vector<PlannedLaunch> launches = more;
    launches.push_back({choice, us});
    return Launching(launches);
  };
  Store({with("gemm_a", 500, {{"bias"}}), with("gemm_b", 500, {{"bias"}})});
  EXPECT_EQ(Judge({with("fused", 600, {})}).outcome, "passes in 1");
  EXPECT_EQ(Judge({with("gemm_a", 400, {{"bias"}})}).outcome, "passes in 5");
  const Judged judged = Judge({with("gemm_a", 500, {})});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_THAT(judged.text, Says("bias: 1 -> 0"));
}

TEST_F(VaryingWork, ToleranceForAnAutotunedKernelReachesItsOwnSiteAlone) {
  Store({Tuned("gemm_a"), Tuned("gemm_b")});
  const auto for_kernel = [](const std::string& name) {
    return ge::BaselineOptions().Tolerance("kernel_time_us " + name, 0.2);
  };
  EXPECT_EQ(Judge({Tuned("gemm_b", 550)}, for_kernel("gemm_*")).outcome, "passes in 1");
  EXPECT_EQ(Judge({Tuned("gemm_b", 650)}, for_kernel("gemm_*")).outcome, "fails in 5");
  EXPECT_EQ(
      Judge({Tuned("gemm_b", 530, 235)}, for_kernel("relu")).verdicts["site_time_us Convolve"],
      "regressed");
}

// The runs whose number is `phase`, modulo `period`, also launch a kernel of that many
// microseconds.
ge::detail::Trace WithPeriodicKernel(std::size_t period, std::size_t phase, Nanos us = 100,
                                     int passes = 10) {
  ge::detail::Trace trace = ProgramOf({{"gemm"}}).ToTrace(passes);
  for (std::size_t run = phase; run + 1 < trace.passes.size(); run += period)
    trace.passes[run + 1] = Launching({{"gemm"}, {"adam", us}}).passes.back();
  return trace;
}

TEST_F(VaryingWork, KernelOfSomeRunsHasItsTimeJudged) {
  Store({WithPeriodicKernel(4, 0)});
  EXPECT_EQ(Judge({WithPeriodicKernel(4, 3)}).outcome, "passes in 1");
  EXPECT_EQ(Judge({WithPeriodicKernel(4, 3, 105)}).verdicts["kernel_time_us adam"], "regressed");
}

TEST_F(VaryingWork, KernelThatTheHeldPassLacksHasItsLineAndMayBeRenamed) {
  const auto with = [](const char* kernel, Nanos us) {
    const ge::detail::Trace longer = Launching({{"gemm"}, {kernel, us, "Update", 1, "c0de"}});
    ge::detail::Trace trace = Launching({{"gemm"}});
    trace.passes[3] = trace.passes[8] = longer.passes.back();
    trace.passes.emplace_back(longer.passes.front()).kind = ge::detail::PassKind::kMemory;
    return trace;
  };
  Store({with("adam", 100)});
  EXPECT_THAT(Judge({with("adam", 110)}).text, Says("adam is 10", "in Update"));
  EXPECT_EQ(Judge({with("fused_adam", 100)}).outcome, "passes in 5");
}

TEST_F(VaryingWork, WaitOfSomeRunsIsTheSameWhicheverRunIsHeld) {
  const ge::detail::Trace waiting = ProgramOf({{"k"}}).Sync(0).ToTrace(1);
  ge::detail::Trace met_later = Launching({{"k"}});
  met_later.passes[4] = waiting.passes.back();
  ge::detail::Trace met_first = met_later;
  met_first.passes.front() = waiting.passes.front();
  met_later.passes.push_back(waiting.passes.front());
  Store({met_later});
  EXPECT_EQ(Judge({met_first}).outcome, "passes in 1");
  EXPECT_EQ(Judge({ProgramOf({{"k"}}).Sync(0).ToTrace(10)}).outcome, "fails in 5");
}

TEST_F(VaryingWork, WorkOfSomeRunsMayNotComeMuchMoreOften) {
  Store({WithPeriodicKernel(10, 2)});
  EXPECT_EQ(Judge({WithPeriodicKernel(10, 7)}).outcome, "passes in 1");
  const Judged judged = Judge({WithPeriodicKernel(3, 0)});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_THAT(judged.text, Says("adam: 1 -> 3"));
}

TEST_F(VaryingWork, PeriodOfSuchWorkIsHeldWhereverThePassesBegin) {
  for (std::size_t period = 3; period <= 10; ++period) {
    Store({WithPeriodicKernel(period, 0, 100, 20)});
    for (std::size_t phase = 1; phase < period; ++phase) {
      for (const int passes : {10, 20})
        EXPECT_EQ(Judge({WithPeriodicKernel(period, phase, 100, passes)}).outcome, "passes in 1");
    }
  }
  EXPECT_THAT(Judge({WithPeriodicKernel(5, 4, 100, 20)}).text,
              Says("in some runs, the step launches adam twice instead of once"));
}

TEST_F(VaryingWork, SecondPollOfSomeRunsIsNotHiddenByTheUsualOne) {
  const auto polling = [](int loops) {
    Program p = ProgramOf({{"k"}});
    for (int loop = 0; loop < loops; ++loop) {
      p.Call("cudaStreamQuery", Action::kQueryStream, 0).Stalls(StallPlace::kPolling);
      p.stall().repeated = true;
      if (loop == 0) p.Launch("k", 0);
    }
    return p.ToTrace(10);
  };
  ge::detail::Trace trace = polling(1);
  Store({trace});
  trace.passes.push_back(polling(1).passes.front());
  EXPECT_EQ(Judge({trace}).outcome, "passes in 1");
  trace.passes.back() = polling(2).passes.front();
  EXPECT_THAT(Judge({trace}).text, Says("in some runs, a new wait: cudaStreamQuery at user.cu:4"));
}

TEST_F(VaryingWork, KernelsOfOneLauncherArePairedByTheirTimes) {
  Store({Launching({{"encode", 200}, {"decode", 60}})});
  EXPECT_THAT(Judge({Launching({{"pack", 200}, {"unpack", 69}})}).text,
              testing::StartsWith("decode became unpack, which is 15% slower"));
}

TEST_F(VaryingWork, SeveralNewKernelsAreAddedUpByFunctionAndTheLongestComesFirst) {
  Store({Launching({{"bf16_gemm", 30, "Forward"}, {"bf16_gemm", 30, "Forward"}})});
  const Judged judged = Judge({Launching({{"bf16_gemm", 30, "Forward"},
                                          {"a_cast", 10, "Cast"},
                                          {"sgemm_tn", 290, "Forward"},
                                          {"sgemm_nn", 300, "Backward"},
                                          {"sgemm_nt", 400, "Backward"}})});
  EXPECT_THAT(
      judged.text,
      testing::StartsWith("4 new kernels take 1 ms: 700 us in Backward and 290 us in Forward\n"));
  EXPECT_THAT(judged.text, Says("  kernels\n    + sgemm_nt: 0 -> 1"));
}

TEST_F(VaryingWork, OneAutotunedKernelDoesNotLoosenAllThatShareItsLauncher) {
  for (const char* launcher : {"triton.runtime.jit.JITFunction.run",
                               "torch.utils._device.DeviceContext.__torch_function__"}) {
    const auto launching = [&](const std::vector<PlannedLaunch>& launches) {
      Program p = ProgramOf(launches);
      for (std::size_t at = 0; at < launches.size(); ++at) {
        p.pass.calls[at].stack = std::make_shared<const ge::detail::Stack>(
            ge::detail::Stack{{"package.py", 1, launcher, ge::detail::kPythonModule, 0},
                              {"model.py", 7, launches[at].site, ge::detail::kPythonModule, 0}});
      }
      return p.ToTrace(10);
    };
    const PlannedLaunch norm{"norm", 5, "model.normalize"};
    Store({launching({{"gemm_a", 900, "model.multiply"}, norm}),
           launching({{"gemm_b", 900, "model.multiply"}, norm})});
    EXPECT_EQ(Judge({launching({{"gemm_c", 900, "model.multiply"}, norm})}).outcome, "passes in 1");
    EXPECT_THAT(Judge({launching({{"gemm_a", 900, "model.multiply"}, norm, norm})}).text,
                testing::StartsWith("the step launches norm twice instead of once"));
  }
}

TEST_F(VaryingWork, AutotunedFunctionMayBeRenamed) {
  const auto renamed = [](Nanos us) {
    return Launching({{"gemm_b", us, "Conv2d"}, {"relu", 200, "Activate"}});
  };
  Store({Tuned("gemm_a"), Tuned("gemm_b")});
  EXPECT_EQ(Judge({renamed(500)}).outcome, "passes in 1");
  EXPECT_EQ(Judge({renamed(550)}).verdicts["site_time_us Conv2d"], "regressed");
  EXPECT_EQ(Judge({renamed(20)}).outcome, "cannot judge in 5");
}

TEST_F(VaryingWork, ChoiceThatTheBaselineNeverSawPassesUnlessEveryProcessMakesIt) {
  Store({Tuned("gemm_a")});
  EXPECT_EQ(Judge({Tuned("gemm_b"), Tuned("gemm_a")}).outcome, "passes in 2");
  EXPECT_EQ(Judge({Tuned("gemm_b")}).outcome, "fails in 5");
}

TEST_F(VaryingWork, CountsThatDifferAmongProcessesAreARange) {
  const auto iterations = [](std::size_t count, Nanos us = 100) {
    return Launching(std::vector<PlannedLaunch>(count, {"jacobi", us}));
  };
  Store({iterations(4), iterations(6), iterations(5)});
  EXPECT_EQ(Judge({iterations(6)}).outcome, "passes in 1");
  EXPECT_THAT(Judge({iterations(7)}).text, Says("jacobi: 6 -> 7"));
  EXPECT_THAT(Judge({iterations(3)}).text, Says("jacobi: 4 -> 3"));
  EXPECT_EQ(Judge({iterations(5, 110)}).verdicts["kernel_time_us jacobi"], "regressed");
}

TEST_F(VaryingWork, NewWaitFailsEvenIfOnlyOneProcessHasIt) {
  Store({Launching({{"k"}})});
  const Judged judged = Judge({ProgramOf({{"k"}}).Sync(0).ToTrace(10), Launching({{"k"}})});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_THAT(judged.text, Says("synchronize in cudaStreamSynchronize"));
}

TEST_F(VaryingWork, CountsAreThoseOfTheTimedPasses) {
  Store({Launching({{"k"}})});
  ge::detail::Trace allocates_when_held = Launching({{"k"}});
  allocates_when_held.passes.front() =
      ProgramOf({{"k"}}).Call("cudaEventCreate").ToTrace().passes.front();
  EXPECT_EQ(Judge({allocates_when_held}).outcome, "passes in 1");

  ge::detail::Trace loads_once_in_ten = Launching({{"k"}});
  loads_once_in_ten.passes[7] = ProgramOf({{"k"}}).Call("cuModuleLoadData").ToTrace().passes.back();
  const Judged judged = Judge({loads_once_in_ten});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_THAT(judged.text, Says("calls cuModuleLoadData: 0 -> 1"));
}

TEST_F(VaryingWork, PollThatOnlySomeRunsMakeFails) {
  Store({Launching({{"k"}})});
  Program polls = ProgramOf({{"k"}});
  polls.Call("cudaStreamQuery", Action::kQueryStream, 0)
      .Stalls(StallPlace::kPolling)
      .stall()
      .repeated = true;
  ge::detail::Trace trace = Launching({{"k"}});
  trace.passes.push_back(polls.ToTrace().passes.front());
  const Judged judged = Judge({trace});
  EXPECT_EQ(judged.outcome, "fails in 5");
  EXPECT_THAT(judged.text, Says("cudaStreamQuery", "user.cu:2"));
}

TEST_F(VaryingWork, SlowerHostCodeIsNamedAfterTheNextCallThatDoesSomething) {
  const auto launching = [](Nanos host_us) {
    Program p = ProgramOf({{"first"}});
    p.Call("cudaGetDevice").call().stack.reset();
    p.Launch("second", 0).Runs(9000, 9100);
    for (auto call = p.pass.calls.begin() + 1; call != p.pass.calls.end(); ++call) {
      call->start += host_us * kMicrosecond;
      call->end += host_us * kMicrosecond;
    }
    p.pass.conditions.host_time += host_us * kMicrosecond;
    return p.ToTrace(10);
  };
  Store({launching(0)});
  EXPECT_THAT(Judge({launching(500)}).text,
              Says("host code before cudaLaunchKernel grew", "user.cu:3"));
}

TEST_F(VaryingWork, SameMachineCodeUnderANewNamePasses) {
  Store({Launching({{"scale", 100, "Solve", 1, "c0de"}})});
  const Judged renamed = Judge({Launching({{"multiply", 100, "Other", 1, "c0de"}})});
  EXPECT_EQ(renamed.outcome, "passes in 5");
  ExpectApproved(renamed.text);
  EXPECT_EQ(Judge({Launching({{"multiply", 110, "Other", 1, "c0de"}})})
                .verdicts["kernel_time_us multiply"],
            "regressed");
}

TEST_F(VaryingWork, KernelThatTakesAnothersPlaceIsComparedWithIt) {
  Store({Launching(
      {{"void small<float>()", 10, "First", 1, "old"}, {"big", 5000, "Second", 1, "big"}})});
  for (const char* name : {"small<float, false>", "tiny"}) {
    Judged judged =
        Judge({Launching({{"void " + std::string(name) + "()", 15, "First", 1, "new", 256},
                          {"big", 5000, "Second", 1, "big"}})});
    EXPECT_EQ(judged.outcome, "fails in 5");
    EXPECT_EQ(judged.verdicts[std::string("kernel_time_us ") + name], "regressed");
    EXPECT_EQ(judged.verdicts[std::string("local_bytes ") + name], "regressed");
  }
}

TEST_F(VaryingWork, ResourcesAreComparedOnAnyModelOfTheSameArchitecture) {
  const auto on = [](const char* model, int capability, std::uint32_t local_bytes) {
    ge::detail::Trace trace = ProgramOf({{"k", 100, "Solve", 1, "", local_bytes}}).ToTrace(0);
    trace.device.model = model;
    trace.device.compute_capability = capability;
    return trace;
  };
  Store({on("Model A", 90, 0)});
  EXPECT_EQ(Judge({on("Model B", 90, 0)}).outcome, "passes in 1");
  EXPECT_EQ(Judge({on("Model B", 90, 32)}).verdicts["local_bytes k"], "regressed");
  EXPECT_EQ(Judge({on("Model C", 100, 32)}).outcome, "cannot judge in 1");
}

TEST_F(VaryingWork, BlockOfUnknownSizeLeavesMemoryUnjudged) {
  const auto allocating = [](std::uint64_t bytes) {
    Program p = ProgramOf({{"k"}});
    p.Allocate(0, bytes).Allocate(1, 0).pass.memory.back().size_unknown = true;
    return p.Free(0, bytes).ToTrace(0);
  };
  Store({allocating(1000)});
  Judged judged = Judge({allocating(1'000'000)});
  EXPECT_EQ(judged.outcome, "cannot judge in 1");
  EXPECT_THAT(judged.verdicts["peak_device_bytes"], Says("undecided", "does not say how much"));
}

TEST_F(VaryingWork, CountToleranceReachesOnlyWhatItNames) {
  const auto recording_events = [](int events, Nanos gap_us) {
    Program p = ProgramOf({{"first"}, {"second"}});
    p.Runs(1100 + gap_us, 1200 + gap_us);
    for (int event = 0; event < events; ++event) p.Record(0, 0);
    return p.ToTrace(10);
  };
  const ge::BaselineOptions events =
      ge::BaselineOptions().CountTolerance("calls cudaEventRecord", 1);
  Store({recording_events(2, 0)});
  EXPECT_EQ(Judge({recording_events(4, 0)}, events).outcome, "passes in 1");
  EXPECT_EQ(Judge({recording_events(4, 200)}, events).verdicts["span_us"], "regressed");

  const auto consuming = [](int launches, bool waits) {
    Program p;
    const Index a = p.AddStream("A");
    const Index b = p.AddStream("B");
    for (int launch = 0; launch < 8; ++launch) {
      p.Upload(a).Record(0, a).Wait(b, waits ? 0 : 1);
      if (launch < launches) p.Launch("consume", b);
    }
    return p.ToTrace(0);
  };
  const ge::BaselineOptions kernels = ge::BaselineOptions().CountTolerance("kernels consume", 0.2);
  Store({consuming(8, true)});
  EXPECT_THAT(Judge({consuming(7, false)}, kernels).text, Says("consume on stream 1: 8 -> 0"));
}

}  // namespace
