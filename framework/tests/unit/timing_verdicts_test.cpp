// The verdicts on timing, and when sampling stops.
#include "record/sampling.h"
#include "support/approved.h"
#include "support/measured_run.h"
#include "support/processes.h"
#include "verdict/judge.h"
#include "verdict/measure.h"

namespace {

using namespace std::chrono_literals;
using R = MeasuredRun;
using testing::ContainsRegex;

constexpr const char* kKernel = "kernel_time_us lib::scale<float>";
constexpr const char* kUpload = "transfer_time_us copy pinned to device";

class TimingVerdicts : public ProcessesTest {
 protected:
  TimingVerdicts() { StoreAll({base_}); }

  static Traces TracesOf(const std::vector<R>& runs) {
    Traces traces;
    for (const R& run : runs) traces.push_back(run.ToTrace());
    return traces;
  }
  void StoreAll(const std::vector<R>& runs) const { Store(TracesOf(runs)); }
  [[nodiscard]] std::string Outcome(const std::vector<R>& runs) const {
    return Judge(TracesOf(runs)).outcome;
  }

  // The verdict on the figure, if every process is like that run.
  [[nodiscard]] std::string Verdict(const std::string& figure, const R& run,
                                    const ge::BaselineOptions& options = {}) const {
    return Judge({run.ToTrace()}, options).verdicts[figure];
  }

  const R base_;
  const R slow_kernel_ = base_.With(&R::kernel_us, 440);
  const R slow_host_ = base_.With(&R::host_code_us, 30);
  const R shared_ = base_.With(&R::gpu_shared, true).With(&R::kernel_us, 900);
};

TEST_F(TimingVerdicts, TableHasTheWorstChangeFirstAndCountsWhatIsUnchanged) {
  ExpectApproved(Judge(TracesOf({base_.With(&R::kernel_us, 420).With(&R::launch_us, 9)})).text);
}

TEST_F(TimingVerdicts, PassIsOneLineOrTwoWithANote) {
  const auto lines = [](const R& run) {
    const std::string message = Check(run).message;
    return std::count(message.begin(), message.end(), '\n');
  };
  EXPECT_EQ(lines(base_), 1);
  EXPECT_EQ(lines(base_.With(&R::kernel_us, 300)), 2);
  const R slow_link = base_.With(&R::link_slowdown, 1.5);
  EXPECT_EQ(lines(slow_link.With(&R::host_slowdown, 2)), 2);
  ExpectApproved(Check(slow_link).message);
}

TEST_F(TimingVerdicts, EachFigureRegressesPastItsTolerance) {
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 409)), "unchanged");
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 411)), "regressed");
  EXPECT_EQ(Verdict(kUpload, base_.With(&R::upload_us, 1090)), "unchanged");
  EXPECT_EQ(Verdict(kUpload, base_.With(&R::upload_us, 1110)), "regressed");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.86)), "unchanged");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.84)), "regressed");
  EXPECT_EQ(Verdict("span_us", base_.With(&R::hidden, 0.5)), "regressed");
  EXPECT_EQ(Verdict("launch_latency_us", base_.With(&R::launch_us, 6.4)), "unchanged");
  EXPECT_EQ(Verdict("launch_latency_us", base_.With(&R::launch_us, 6.6)), "regressed");
  EXPECT_EQ(Verdict("host_time_us", base_.With(&R::host_code_us, 8)), "unchanged");
  EXPECT_EQ(Verdict("host_time_us", base_.With(&R::host_code_us, 10)), "regressed");
  EXPECT_EQ(Verdict("slow_run_us", base_.With(&R::slow_run_us, 500)), "unchanged");
  EXPECT_EQ(Verdict("slow_run_us", base_.With(&R::slow_run_us, 600)), "regressed");
}

TEST_F(TimingVerdicts, LimitIsTheSlowestProcessPlusTheTolerance) {
  const auto taking = [&](double us) { return base_.With(&R::kernel_us, us); };
  StoreAll({taking(400), taking(398), taking(500), taking(402), taking(400)});
  EXPECT_EQ(Verdict(kKernel, taking(509)),
            "explained: the baseline's processes had from 398 to 500");
  EXPECT_EQ(Verdict(kKernel, taking(511)), "regressed");
}

TEST_F(TimingVerdicts, MoveIsExplainedByWhatAccountsForMoreOfIt) {
  const R computing = base_.With(&R::host_code_us, 500);
  StoreAll({computing});
  EXPECT_THAT(
      Verdict("host_time_us", computing.With(&R::host_code_us, 610).With(&R::host_slowdown, 1.04)),
      Says("explained: a launch costs 1.04"));
}

TEST_F(TimingVerdicts, SlowerHostExcusesNoneOfTheKernelsInASlowRun) {
  const R long_kernel = base_.With(&R::kernel_us, 10'000).With(&R::hidden, 0.05);
  StoreAll({long_kernel});
  const R on_slow_host = long_kernel.With(&R::host_slowdown, 2);
  EXPECT_THAT(Verdict("slow_run_us", on_slow_host.With(&R::slow_run_us, 8'000)),
              Says("explained: a launch costs 2.00"));
  EXPECT_EQ(Verdict("slow_run_us", on_slow_host.With(&R::slow_run_us, 18'000)), "regressed");
}

TEST_F(TimingVerdicts, FigureFailsOnlyIfItIsOverInFiveProcesses) {
  EXPECT_EQ(Outcome({base_, slow_kernel_}), "passes in 1");
  EXPECT_EQ(Outcome({slow_kernel_, base_}), "passes in 2");
  EXPECT_EQ(Outcome({slow_kernel_, slow_kernel_, slow_kernel_, slow_kernel_, base_}),
            "passes in 5");
  EXPECT_EQ(Outcome({slow_kernel_, slow_host_, base_.With(&R::upload_us, 2000)}), "passes in 2");
  EXPECT_FALSE(std::filesystem::exists(candidates_) && !std::filesystem::is_empty(candidates_));
  EXPECT_EQ(Outcome({slow_kernel_}), "fails in 5");
  EXPECT_THAT(Accept().output, Says("5 processes"));
  EXPECT_EQ(Outcome({slow_kernel_}), "passes in 1");
}

TEST_F(TimingVerdicts, PassSaysWhatCalledForASecondProcess) {
  EXPECT_EQ(Judge(TracesOf({base_})).first_doubt, "");
  EXPECT_EQ(Judge(TracesOf({slow_host_, base_})).first_doubt, "host_time_us");
  EXPECT_EQ(Judge(TracesOf({base_.With(&R::extra_memset, true), base_})).first_doubt,
            "transfers memset");
}

TEST_F(TimingVerdicts, ScatterInARunDoesNotWidenItsLimit) {
  const R noisy = base_.With(&R::noise, 0.2).With(&R::passes, 100);
  EXPECT_EQ(Verdict(kKernel, noisy.With(&R::kernel_us, 440)), "regressed");
}

TEST_F(TimingVerdicts, FewerProcessesOnEitherSideWidenTheLimit) {
  const R computing = base_.With(&R::host_code_us, 990);
  const ge::detail::Trace none;
  const auto with = [&](double us) { return computing.With(&R::host_code_us, us).ToTrace(); };
  Store({with(990)});
  EXPECT_EQ(Judge({with(1390)}).outcome, "fails in 5");
  EXPECT_EQ(Judge({with(1390), none}).outcome, "passes in 1");
  EXPECT_EQ(Judge({with(1490), none}).outcome, "fails in 1");
  Store({with(990), none});
  ExpectApproved(Judge({with(1390)}).text);
  EXPECT_EQ(Judge({with(1490)}).outcome, "fails in 5");
  // A kernel that is all of the GPU's time has no more room than that total.
  EXPECT_EQ(Verdict(kKernel, computing.With(&R::kernel_us, 420)), "regressed");
}

TEST_F(TimingVerdicts, UpdateCompletesABaselineOfFewerProcessesAndLeavesAFullOneAlone) {
  using ge::detail::BaselineMode;
  Store({base_.ToTrace(), {}});
  EXPECT_EQ(Judge({base_.ToTrace()}, {}, BaselineMode::kUpdate).outcome, "passes in 5");
  const std::string full = ReadFile(file_);
  EXPECT_THAT(full, Says("\"processes\": 5"));
  const R slightly_slower = base_.With(&R::kernel_us, 405);
  EXPECT_EQ(Judge({slightly_slower.ToTrace()}, {}, BaselineMode::kUpdate).outcome, "passes in 1");
  EXPECT_EQ(ReadFile(file_), full);
}

TEST_F(TimingVerdicts, DisturbedProcessIsTakenAgainAndOtherwiseCannotBeJudged) {
  EXPECT_EQ(Outcome({shared_, base_}), "passes in 2");
  EXPECT_EQ(Outcome({shared_, slow_kernel_}), "fails in 6");
  EXPECT_EQ(Outcome({shared_}), "cannot judge in 2");
  EXPECT_EQ(Outcome({base_.With(&R::throttled, true)}), "cannot judge in 2");
  EXPECT_EQ(Outcome({shared_.With(&R::extra_memset, true)}), "fails in 2");
}

TEST_F(TimingVerdicts, DisturbedTimingIsNotStored) {
  const std::string before = ReadFile(file_);
  ExpectApproved(Update(shared_));
  Update(base_.With(&R::throttled, true).With(&R::kernel_us, 900));
  EXPECT_EQ(ReadFile(file_), before);
  Update(shared_.With(&R::extra_memset, true));
  EXPECT_THAT(ReadFile(file_), Says("\"memset\"", "\"measurements\": {}"));
}

TEST_F(TimingVerdicts, ProcessOfAnotherModelOrWithNoTimesClearsNothing) {
  for (const R& other : {base_.With(&R::model, "Model B"), base_.With(&R::passes, 0)})
    EXPECT_EQ(Outcome({slow_kernel_, other}), "fails in 1");
}

TEST_F(TimingVerdicts, WhatCannotBeJudgedIsASkipOrUnderStrictAFailure) {
  for (const R& run : {shared_, base_.With(&R::model, "Model B")}) {
    const Reported reported = Check(run);
    EXPECT_EQ(reported.outcome, "skipped");
    ExpectNextApproved(reported.message);
    EXPECT_EQ(Check(run, ge::BaselineOptions().Strict()).outcome, "failed");
  }
  const ScopedVariable strict("GPUEXPECT_STRICT", "1");
  ExpectNextApproved(Check(shared_).message);
  EXPECT_EQ(Check(base_).outcome, "passed");
  EXPECT_EQ(Check(base_.With(&R::kernel_us, 360)).outcome, "passed");
}

TEST_F(TimingVerdicts, GpuTimeMustBeOverInMicrosecondsAndInCycles) {
  const R slow_clock = base_.With(&R::gpu_mhz, 1600U);
  EXPECT_EQ(Verdict(kKernel, slow_clock), "unchanged");
  EXPECT_EQ(Verdict(kKernel, slow_clock.With(&R::kernel_us, 510)),
            "explained: the GPU ran at 1600 MHz, and the baseline's at 2000");
  EXPECT_EQ(Verdict(kKernel, slow_clock.With(&R::kernel_us, 515)), "regressed");
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::gpu_mhz, 2400U)), "unchanged");
}

TEST_F(TimingVerdicts, ShortKernelIsJudgedBesideTheEmptyOne) {
  const R brief = base_.With(&R::kernel_us, 5).With(&R::empty_kernel_us, 0.8);
  StoreAll({brief});
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.1)), "unchanged");
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.5)), "regressed");
  EXPECT_THAT(Verdict(kKernel, brief.With(&R::kernel_us, 5.5).With(&R::empty_kernel_us, 1.3)),
              Says("explained: an empty kernel takes 1.3 us"));
}

TEST_F(TimingVerdicts, CopiesAreScaledByTheReferenceCopyAndNotByThemselves) {
  const R slow_link = base_.With(&R::link_slowdown, 2);
  for (const char* figure : {kUpload, "span_us"}) {
    EXPECT_EQ(Verdict(figure, slow_link),
              "explained: a copy takes 2.00 times as long on this machine");
    EXPECT_EQ(Verdict(figure, base_.With(&R::upload_us, 2100)), "regressed");
    EXPECT_EQ(Verdict(figure, slow_link.With(&R::upload_us, 1200)), "regressed");
  }
}

// The times are those of one pipeline on two H100 machines.
TEST(Link, CopiesBothWaysMayCostNothingOnOneMachineAndAsMuchAsTheReferenceOnTheNext) {
  const ge::detail::FigureKey key{ge::detail::FigureKind::kTransferTime, "copy pinned to device"};
  const auto measured = [&](double upload_us, double duplex_us, double download_us = 1340) {
    ge::detail::Timing timing;
    timing.measurements.processes = ge::detail::kProcesses;
    timing.measurements.figures[key] = {upload_us, upload_us, upload_us, 0, 8};
    ge::detail::Calibration& machine = timing.measurements.calibration;
    machine.reference_upload_us = 21.7;
    machine.reference_download_us = 20.7;
    machine.reference_duplex_us = duplex_us;
    machine.upload_time_us = upload_us;
    machine.download_time_us = download_us;
    machine.copy_time_us = upload_us + (download_us / 8);
    return timing;
  };
  const auto finding = [](const ge::detail::Timing& before, const ge::detail::Timing& now) {
    return Word(
        JudgeTiming(before.measurements, now, {}, ge::detail::Confirmed::kInAll, {}).at(0).finding);
  };
  EXPECT_EQ(finding(measured(1311, 25.6), measured(1958, 30.7)), "explained");
  EXPECT_EQ(finding(measured(1958, 30.7), measured(1311, 25.6)), "explained");
  EXPECT_EQ(finding(measured(1311, 25.6), measured(1958, 25.6)), "regressed");
  EXPECT_EQ(finding(measured(1311, 25.6, 0), measured(1500, 30.7, 0)), "regressed");
}

TEST_F(TimingVerdicts, SmallGainIsNotPutDownToTheMachine) {
  const R computing = base_.With(&R::host_code_us, 500);
  StoreAll({computing});
  EXPECT_EQ(
      Verdict("host_time_us", computing.With(&R::host_code_us, 400).With(&R::host_slowdown, 0.98)),
      "explained: it is better, but not yet clearly");
}

TEST_F(TimingVerdicts, FasterKernelMayHideLessByAsMuchAsItHasGained) {
  const R faster = base_.With(&R::kernel_us, 300);
  EXPECT_EQ(Verdict("copy_kernel_overlap", faster.With(&R::hidden, 0.6)),
            "explained: a kernel is faster, so less work runs beside it");
  EXPECT_EQ(Verdict("copy_kernel_overlap", faster.With(&R::hidden, 0.4)), "regressed");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::kernel_us, 385).With(&R::hidden, 0.83)),
            "regressed");
}

TEST_F(TimingVerdicts, ThreadsThatRaceAreJudgedByTheirLuckierPasses) {
  // In two passes of three, the second thread's kernel misses the first one's.
  const auto launching = [](Nanos second_call_us, Nanos late_us, Nanos least_late_us = 0) {
    Program p;
    p.Launch("left", p.AddStream("A")).Runs(100, 300);
    p.OnThread(1).Launch("right", p.AddStream("B")).Runs(100, 300);
    p.call().start = p.pass.calls.front().start + (second_call_us * kMicrosecond);
    p.pass.conditions = CalmConditions(100 * kMicrosecond);
    ge::detail::Trace trace = p.ToTrace(12);
    for (std::size_t at = 1; at < trace.passes.size(); ++at) {
      const Nanos delay = (at % 3 == 0 ? least_late_us : late_us) * kMicrosecond;
      trace.passes[at].ops.back().start += delay;
      trace.passes[at].ops.back().end += delay;
    }
    return trace;
  };
  Store({launching(2, 0)});
  EXPECT_EQ(Judge({launching(2, 150)}).outcome, "passes in 1");
  EXPECT_EQ(Judge({launching(2, 150, 150)}).outcome, "fails in 5");
  EXPECT_EQ(Judge({launching(9, 150)}).outcome, "fails in 5");
}

TEST_F(TimingVerdicts, HostFiguresAreScaledByTheReferenceLaunch) {
  const R launching = base_.With(&R::launch_us, 50);
  StoreAll({launching});
  for (const char* figure : {"launch_latency_us", "host_time_us"}) {
    for (const double slowdown : {2.5, 0.5})
      EXPECT_THAT(Verdict(figure, launching.With(&R::host_slowdown, slowdown)),
                  Says("explained: a launch costs"));
    // No slower than the baseline by the clock, but twice what it should be here.
    EXPECT_EQ(Verdict(figure, launching.With(&R::host_slowdown, 0.5).With(&R::launch_us, 100)),
              "regressed");
  }
}

TEST_F(TimingVerdicts, OwnHostCodeNeedNotSpeedUpWithTheLaunches) {
  const R computing = base_.With(&R::host_code_us, 500);
  StoreAll({computing});
  EXPECT_EQ(Verdict("host_time_us", computing.With(&R::host_slowdown, 0.5)), "unchanged");
}

TEST_F(TimingVerdicts, OwnHostCodeMaySlowDownByTheSquareOfWhatTheLaunchesDo) {
  const auto computing = [&](double us) { return base_.With(&R::host_code_us, us); };
  StoreAll({computing(500)});
  EXPECT_THAT(Verdict("host_time_us", computing(850).With(&R::host_slowdown, 1.3)),
              Says("explained: a launch costs 1.30"));
  EXPECT_EQ(Verdict("host_time_us", computing(1000).With(&R::host_slowdown, 1.3)), "regressed");
  EXPECT_EQ(Verdict("host_time_us", computing(600)), "regressed");
}

TEST_F(TimingVerdicts, HostWithSlowerMemoryShowsInTheLaunchesOfABodyThatIsMostlyOtherCode) {
  const auto taking = [&](double launch_us, double other_us) {
    return base_.With(&R::launch_us, launch_us).With(&R::host_code_us, other_us);
  };
  StoreAll({taking(100, 500)});
  EXPECT_EQ(Verdict("host_time_us", taking(120, 700)),
            "explained: the step's own launches cost 1.20 times as much here");
  EXPECT_EQ(Verdict("host_time_us", taking(100, 700)), "regressed");
  EXPECT_EQ(Verdict("host_time_us", taking(160, 1100)), "regressed");
  const R on_slower_host = taking(130, 1100).With(&R::host_slowdown, 1.2);
  EXPECT_EQ(Verdict("host_time_us", on_slower_host),
            "explained: the step's own launches cost 1.56 times as much here");
  StoreAll({taking(500, 400)});
  EXPECT_EQ(Verdict("host_time_us", taking(550, 520)), "regressed");
}

TEST_F(TimingVerdicts, AnotherLinkMovesOverlapOnlyWhereKernelsAreAsBusyAsCopies) {
  const auto worse = [](const R& run) {
    return run.With(&R::link_slowdown, 0.92).With(&R::hidden, 0.8);
  };
  EXPECT_EQ(Verdict("copy_kernel_overlap", worse(base_)), "regressed");
  const R balanced = base_.With(&R::upload_us, 440);
  StoreAll({balanced});
  EXPECT_THAT(Verdict("copy_kernel_overlap", worse(balanced)), Says("explained: a copy takes"));
}

TEST_F(TimingVerdicts, RunIsNotSlowBecauseTheHostLearntLateThatItHadEnded) {
  ge::detail::Trace late = base_.ToTrace();
  late.passes.back().conditions.run_time += 4000 * kMicrosecond;
  EXPECT_EQ(Judge({late}).outcome, "passes in 1");
}

TEST_F(TimingVerdicts, BusyCpuLeavesTheHostInDoubtButNotAKernel) {
  const R busy = base_.With(&R::preempted, true);
  EXPECT_EQ(Outcome({busy}), "passes in 1");
  EXPECT_THAT(Verdict("host_time_us", busy.With(&R::host_code_us, 20)),
              Says("undecided: the CPU is too busy"));
  EXPECT_EQ(Outcome({busy.With(&R::host_code_us, 20), base_}), "passes in 2");
  EXPECT_EQ(Verdict("host_time_us", busy.With(&R::host_code_us, 3000)), "regressed");
  EXPECT_EQ(Verdict(kKernel, busy.With(&R::kernel_us, 420)), "regressed");
}

TEST_F(TimingVerdicts, WithoutACalibrationTheGpuIsStillJudged) {
  const R bare = base_.With(&R::calibrated, false);
  EXPECT_EQ(Verdict(kKernel, bare.With(&R::kernel_us, 420)), "regressed");
  EXPECT_THAT(Verdict("launch_latency_us", bare.With(&R::launch_us, 10)),
              Says("undecided: the speed of the host was not measured"));
  EXPECT_EQ(Verdict("host_time_us", bare), "undecided: the recording does not have it");
}

TEST_F(TimingVerdicts, ToleranceWithNoGlobLeavesMemoryAndResourcesAlone) {
  const auto run = [](std::uint32_t shared_bytes) {
    Program p;
    p.Launch("k", p.AddStream("A")).pass.ops.back().resources.static_shared_bytes = shared_bytes;
    p.pass.ops.back().resources.registers_per_thread = 16;
    return p.Run();
  };
  Update(run(1000));
  EXPECT_EQ(Check(run(1100), ge::BaselineOptions().Tolerance(0.2)).outcome, "failed");
  EXPECT_EQ(Check(run(1100), ge::BaselineOptions().Tolerance("*", 0.2)).outcome, "passed");
}

TEST_F(TimingVerdicts, KernelsThatStopRunningSideBySideRegress) {
  const auto run = [](Nanos right_starts) {
    Program p;
    p.Launch("left", p.AddStream("A")).Runs(100, 600);
    p.Launch("right", p.AddStream("B")).Runs(right_starts, right_starts + 500);
    p.pass.conditions = CalmConditions(20'000);
    return p.Run(10);
  };
  Update(run(100));
  EXPECT_THAT(Check(run(150)).message,
              ContainsRegex("kernel_concurrency +1.000 +0.818 .* regressed"));
}

TEST_F(TimingVerdicts, GainPassesAndSuggestsAnUpdateIfEveryProcessShowsIt) {
  const R faster = base_.With(&R::kernel_us, 360);
  EXPECT_EQ(Judge(TracesOf({faster, base_})).verdicts[kKernel], "unchanged");
  ExpectApproved(Judge(TracesOf({faster})).text);
  EXPECT_EQ(Accept().status, 0);
  EXPECT_EQ(Verdict(kKernel, base_), "regressed");
}

TEST_F(TimingVerdicts, TolerancesGoByTestAndByFigureAndTheLastApplies) {
  const ge::BaselineOptions loose = ge::BaselineOptions().Tolerance(0.15);
  EXPECT_EQ(Verdict(kKernel, slow_kernel_, loose), "unchanged");
  EXPECT_EQ(Verdict(kKernel, slow_kernel_, loose.Tolerance("kernel_time_us scale", 0.05)),
            "regressed");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.8), loose), "unchanged");
  const ge::BaselineOptions ignoring = ge::BaselineOptions().Ignore("kernel_time_us *");
  EXPECT_EQ(Judge(TracesOf({slow_kernel_}), ignoring).outcome, "passes in 1");
  EXPECT_EQ(Verdict(kKernel, slow_kernel_, ignoring), "ignored");
}

TEST_F(TimingVerdicts, OnlyARuleThatNamesAHostTimeTightensIt) {
  const R slower = base_.With(&R::launch_us, 5.5).With(&R::kernel_us, 406);
  const ge::BaselineOptions tight = ge::BaselineOptions().Tolerance(0.01);
  EXPECT_EQ(Verdict(kKernel, slower, tight), "regressed");
  EXPECT_EQ(Verdict("launch_latency_us", slower, tight), "unchanged");
  EXPECT_EQ(Verdict("launch_latency_us", slower, tight.Tolerance("launch_*", 0.05)), "regressed");
}

TEST_F(TimingVerdicts, RuleThatCannotApplyIsAnError) {
  ExpectNextApproved(Check(base_, ge::BaselineOptions().Ignore("spam_us")).message);
  ExpectNextApproved(Check(base_, ge::BaselineOptions().Tolerance(-5)).message);
}

TEST_F(TimingVerdicts, SameDataGivesTheSameVerdictAlsoFromAFile) {
  const ge::Recording run = base_.With(&R::noise, 0.05).With(&R::kernel_us, 411);
  run.Save(folder_ / "run.json");
  EXPECT_EQ(Check(ge::Recording::Load(folder_ / "run.json")).message, Check(run).message);
}

TEST_F(TimingVerdicts, NoiseAloneNeverFailsAndFivePercentNearlyAlwaysDoes) {
  const R noisy = base_.With(&R::noise, 0.01).With(&R::passes, 10);
  int caught = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const R run = noisy.With(&R::seed, seed).With(&R::host_slowdown, 0.7 + (seed / 100.0));
    EXPECT_EQ(Check(run).outcome, "passed") << seed;
    caught += Check(run.With(&R::kernel_us, 420)).outcome == "failed" ? 1 : 0;
  }
  EXPECT_GE(caught, 95);
}

TEST_F(TimingVerdicts, CommandTakesTheSameSettings) {
  const auto status = [&](const ge::Recording& run, std::vector<std::string> options) {
    run.Save(folder_ / "run.json");
    options.insert(options.begin(), {"check", folder_ / "run.json", "--baseline", file_});
    return Gpuexpect(options).status;
  };
  const R slower = base_.With(&R::kernel_us, 440);
  EXPECT_EQ(status(slower, {}), 1);
  EXPECT_EQ(status(slower, {"--tolerance", "kernel_time_us *", "0.2"}), 0);
  EXPECT_EQ(status(slower, {"--ignore", "kernel_time_us scale"}), 0);
  EXPECT_EQ(status(slower, {"--tolerance", "*", "20%"}), 2);
  EXPECT_EQ(status(slower.With(&R::gpu_shared, true), {}), 2);
  EXPECT_EQ(status(slower.With(&R::gpu_shared, true), {"--strict"}), 1);
}

TEST(Sampling, StopsWhenSteadyOrWhenMoreWouldCostTooMuch) {
  const auto more = [](const R& run, int passes, std::chrono::nanoseconds spent = 1ms) {
    return ge::detail::MorePasses(run.With(&R::passes, passes).ToTrace(), spent,
                                  &ge::detail::IsSteady);
  };
  const R noisy = R().With(&R::noise, 0.2);
  EXPECT_EQ(more(R(), 0), 10);
  EXPECT_EQ(more(R(), 10), 0);
  EXPECT_EQ(more(noisy, 10), 10);
  EXPECT_EQ(more(noisy, 95), 5);
  EXPECT_EQ(more(noisy, 100), 0);
  EXPECT_EQ(more(noisy, 10, 3s), 0);
}

}  // namespace
