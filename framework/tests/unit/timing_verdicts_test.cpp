// The verdicts on timing, and when sampling stops.
#include "record/sampling.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/measured_run.h"
#include "verdict/baseline.h"
#include "verdict/measure.h"

namespace {

using namespace std::chrono_literals;
using R = MeasuredRun;
using testing::ContainsRegex;

constexpr const char* kKernel = "kernel_time_us lib::scale<float>";

class TimingVerdicts : public BaselineTest {
 protected:
  TimingVerdicts() { Update(base_); }

  // "passed: " or "failed: ", and the verdict that the test records for the figure.
  static std::string Verdict(const std::string& figure, const ge::Recording& run,
                             const ge::BaselineOptions& options = {}) {
    const std::string outcome = Check(run, options).outcome;
    const std::string verdict = Property(figure + " verdict");
    if (verdict == "explained")
      return outcome + ": explained by " + Property(figure + " reason code");
    return outcome + ": " + verdict +
           (verdict == "undecided" ? ": " + Property(figure + " reason") : "");
  }

  const R base_;
};

TEST_F(TimingVerdicts, TableHasTheWorstChangeFirstAndCountsWhatIsUnchanged) {
  ExpectApproved(Check(base_.With(&R::kernel_us, 420).With(&R::launch_us, 9)).message);
}

TEST_F(TimingVerdicts, PassIsOneLineOrTwoWithANote) {
  const auto lines = [](const R& run) {
    const std::string message = Check(run).message;
    return std::count(message.begin(), message.end(), '\n');
  };
  EXPECT_EQ(lines(base_), 1);
  EXPECT_EQ(lines(base_.With(&R::kernel_us, 300)), 2);
  EXPECT_EQ(lines(base_.With(&R::gpu_shared, true)), 2);
  const R slow_link = base_.With(&R::upload_us, 1500);
  EXPECT_EQ(lines(slow_link.With(&R::host_slowdown, 2)), 2);
  ExpectApproved(Check(slow_link).message);
}

TEST_F(TimingVerdicts, NoExcuseIsWithoutABound) {
  ExpectApproved(Check(base_.With(&R::upload_us, 6000)).message);
  EXPECT_EQ(
      Verdict(kKernel, base_.With(&R::noise, 0.95).With(&R::kernel_us, 2000).With(&R::hidden, 0)),
      "failed: regressed");
  EXPECT_EQ(Verdict("span_us", base_.With(&R::upload_us, 6000)), "failed: regressed");
  EXPECT_EQ(Verdict("launch_latency_us", base_.With(&R::host_slowdown, 10)), "failed: regressed");
  EXPECT_EQ(Verdict("host_time_us", base_.With(&R::preempted, true).With(&R::host_code_us, 3000)),
            "failed: regressed");
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::gpu_mhz, 200U).With(&R::kernel_us, 4000)),
            "failed: regressed");
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::gpu_shared, true).With(&R::kernel_us, 40'000)),
            "failed: regressed");
}

TEST_F(TimingVerdicts, ShortKernelIsJudgedByTheMeasuredNoise) {
  const R brief = base_.With(&R::kernel_us, 5).With(&R::empty_kernel_us, 0.8);
  std::filesystem::remove(file_);
  Update(brief);
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.2)), "passed: unchanged");
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.5)), "failed: regressed");
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.5).With(&R::empty_kernel_us, 1.3)),
            "passed: explained by gpu-speed");

  // An earlier release did not measure it.
  std::filesystem::remove(file_);
  Update(brief.With(&R::empty_kernel_us, 0));
  EXPECT_EQ(Verdict(kKernel, brief.With(&R::kernel_us, 5.5)), "passed: unchanged");
}

TEST_F(TimingVerdicts, ThrottledTimingIsNotStored) {
  const std::string before = ReadFile(file_);
  ExpectApproved(Update(base_.With(&R::throttled, true).With(&R::kernel_us, 900)));
  EXPECT_EQ(ReadFile(file_), before);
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

TEST_F(TimingVerdicts, EachFigureRegressesPastItsTolerance) {
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 409)), "passed: unchanged");
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 411)), "failed: regressed");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.86)), "passed: unchanged");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.8)), "failed: regressed");
  EXPECT_EQ(Verdict("span_us", base_.With(&R::hidden, 0.5)), "failed: regressed");
  EXPECT_EQ(Verdict("launch_latency_us", base_.With(&R::launch_us, 7.5)), "passed: unchanged");
  EXPECT_EQ(Verdict("launch_latency_us", base_.With(&R::launch_us, 10)), "failed: regressed");
  EXPECT_EQ(Verdict("host_time_us", base_.With(&R::host_code_us, 12)), "failed: regressed");
}

TEST_F(TimingVerdicts, KernelsThatStopRunningSideBySideRegress) {
  const auto run = [](Nanos right_starts) {
    Program p;
    p.Launch("left", p.AddStream("A")).Runs(100, 600);
    p.Launch("right", p.AddStream("B")).Runs(right_starts, right_starts + 500);
    p.pass.conditions = {20'000, false, 4000, 2000, 2000};
    return p.Run(10);
  };
  Update(run(100));
  EXPECT_THAT(Check(run(150)).message,
              ContainsRegex("kernel_concurrency +1.000 +0.818 .* regressed"));
}

TEST_F(TimingVerdicts, GainPassesAndSuggestsAnUpdate) {
  const R faster = base_.With(&R::kernel_us, 360);
  EXPECT_EQ(Verdict(kKernel, faster), "passed: improved");
  ExpectApproved(Check(faster).message);
  EXPECT_EQ(Accept().status, 0);
  EXPECT_EQ(Verdict(kKernel, base_), "failed: regressed");
}

TEST_F(TimingVerdicts, HostFiguresAreJudgedAgainstTheCalibration) {
  const R launching = base_.With(&R::launch_us, 50);
  Update(launching);
  for (const char* figure : {"launch_latency_us", "host_time_us"}) {
    EXPECT_EQ(Verdict(figure, launching.With(&R::host_slowdown, 2.5)),
              "passed: explained by host-speed");
    EXPECT_EQ(Verdict(figure, launching.With(&R::host_slowdown, 0.5)),
              "passed: explained by host-speed");
    // No slower than the baseline by the clock, but twice what it should be here.
    EXPECT_EQ(Verdict(figure, launching.With(&R::host_slowdown, 0.5).With(&R::launch_us, 100)),
              "failed: regressed");
  }
}

// The proportions are those of the Reduction suite on an H200.
TEST_F(TimingVerdicts, ColdCachesLeaveTheHostUndecidedAndExcuseOnlyWhatTheyCanCause) {
  const R warm = base_.With(&R::upload_call_us, 60);
  Update(warm);
  const R cold = warm.With(&R::cold_slowdown, 1.8);
  for (const char* figure : {"launch_latency_us", "host_time_us"}) {
    EXPECT_THAT(Verdict(figure, cold),
                Says("passed: undecided: the CPU's caches may be cold", "took 108 us, not 60"));
    EXPECT_EQ(Verdict(figure, warm.With(&R::cold_slowdown, 1.3)), "passed: unchanged");
    EXPECT_EQ(Verdict(figure, warm.With(&R::cold_slowdown, 3)), "failed: regressed");
  }
  EXPECT_EQ(Check(cold, ge::BaselineOptions().Strict()).outcome, "failed");
  EXPECT_EQ(Verdict(kKernel, cold.With(&R::kernel_us, 420)), "failed: regressed");
  EXPECT_EQ(Verdict("host_time_us", cold.With(&R::host_code_us, 50)), "failed: regressed");
  // As much again in the launch alone, or in the body's own code, has no such excuse.
  EXPECT_EQ(Verdict("launch_latency_us", warm.With(&R::launch_us, 9)), "failed: regressed");
  EXPECT_EQ(Verdict("host_time_us", warm.With(&R::host_code_us, 53)), "failed: regressed");
}

// The price of that rule: code that slows every call alike cannot be told from cold caches.
TEST_F(TimingVerdicts, EveryCallSlowingAlikeIsUndecidedUntilColdCachesCannotExplainIt) {
  const auto each_call = [](const R& run, double us) {
    return run.With(&R::launch_us, us).With(&R::upload_call_us, us);
  };
  const R on_faster_host = each_call(base_.With(&R::host_slowdown, 0.5), 12);
  EXPECT_EQ(Verdict("launch_latency_us", on_faster_host), "failed: regressed");
  EXPECT_THAT(Verdict("host_time_us", on_faster_host),
              Says("failed: undecided: the CPU's caches may be cold"));
  EXPECT_THAT(Verdict("launch_latency_us", each_call(base_, 10)),
              Says("passed: undecided: the CPU's caches may be cold"));
  EXPECT_EQ(Check(each_call(base_, 10), ge::BaselineOptions().Strict()).outcome, "failed");
  EXPECT_EQ(Verdict("launch_latency_us", each_call(base_, 11)), "failed: regressed");
}

TEST_F(TimingVerdicts, OwnHostCodeNeedNotSpeedUpWithTheLaunches) {
  const R computing = base_.With(&R::host_code_us, 500);
  Update(computing);
  EXPECT_EQ(Verdict("host_time_us", computing.With(&R::host_slowdown, 0.5)), "passed: unchanged");
}

TEST_F(TimingVerdicts, TimeSpentWaitingIsNotHostTime) {
  const auto run = [](Nanos wait_us) {
    Program p;
    p.Launch("k", p.AddStream("A")).Sync(0).call().end += wait_us * kMicrosecond;
    p.pass.conditions = {(15 + wait_us) * kMicrosecond, false, 4000, 2000, 2000};
    return p.Run(10);
  };
  Update(run(100));
  EXPECT_EQ(Verdict("host_time_us", run(900)), "passed: unchanged");
  EXPECT_EQ(Property("host_time_us"), "10");
}

TEST_F(TimingVerdicts, SlowerLinkExplainsALongerSpanButNotLostOverlap) {
  const R slow_link = base_.With(&R::upload_us, 1500);
  EXPECT_EQ(Verdict("span_us", slow_link), "passed: explained by link");
  EXPECT_EQ(Verdict("copy_kernel_overlap", slow_link.With(&R::hidden, 0.8)), "failed: regressed");
}

// This recording's link is slower for uploads. Where downloads are as slow, they queue up
// and hide the last kernels.
TEST_F(TimingVerdicts, BacklogOfDownloadsExplainsOneChunkOfOverlap) {
  const ge::Recording run =
      ge::Recording::Load(SOURCE_FOLDER "/framework/tests/unit/data/pipeline_slow_uploads.json");
  const auto against = [&](double overlap, double download_share) {
    std::filesystem::remove(file_);
    Update(run);
    ge::detail::Baseline baseline = ge::detail::LoadBaseline(file_);
    ge::detail::Measurements& stored = baseline.measurements.begin()->second;
    stored.figures.at({ge::detail::FigureKind::kOverlap}).centre += overlap;
    stored.calibration.download_time_us = download_share * stored.calibration.upload_time_us;
    ge::detail::SaveBaseline(baseline, file_);
    return Verdict("copy_kernel_overlap", run);
  };
  EXPECT_EQ(against(0.11, 1), "passed: explained by link");
  EXPECT_EQ(against(-0.11, 1), "passed: explained by link");
  EXPECT_THAT(against(0.3, 1), Says("passed: undecided: the link differs"));
  EXPECT_EQ(against(0.11, 0.6), "failed: regressed");
}

TEST_F(TimingVerdicts, ChangeWithinTheNoiseIsUndecidedButALargeOneIsNot) {
  const R noisy = base_.With(&R::noise, 0.2);
  EXPECT_THAT(Verdict(kKernel, noisy.With(&R::kernel_us, 420)),
              Says("passed: undecided: too noisy"));
  EXPECT_THAT(Verdict(kKernel, noisy), Says("passed: undecided: too noisy"));
  EXPECT_EQ(Verdict(kKernel, noisy.With(&R::kernel_us, 900)), "failed: regressed");
}

TEST_F(TimingVerdicts, ManyPassesOfOneProcessDoNotMakeUpForOtherProcesses) {
  const R slightly_slower = base_.With(&R::kernel_us, 406).With(&R::passes, 500);
  const auto tight = ge::BaselineOptions().Tolerance("kernel_time_us *", 0.01);
  EXPECT_THAT(Verdict(kKernel, slightly_slower, tight), Says("passed: undecided: too noisy"));

  for (int process = 0; process < 10; ++process)
    Collect(base_.With(&R::kernel_us, 400 + (0.01 * process)));
  EXPECT_EQ(Accept().status, 0);
  EXPECT_EQ(Verdict(kKernel, slightly_slower, tight), "failed: regressed");
}

TEST_F(TimingVerdicts, ProcessesThatDisagreeWidenTheLimit) {
  for (const double time : {380, 390, 400, 410, 420}) Collect(base_.With(&R::kernel_us, time));
  EXPECT_EQ(Accept().status, 0);
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 420)), "passed: explained by noise");
  EXPECT_THAT(Verdict(kKernel, base_.With(&R::kernel_us, 440)),
              Says("passed: undecided: too noisy"));
  EXPECT_EQ(Verdict(kKernel, base_.With(&R::kernel_us, 480)), "failed: regressed");
}

TEST_F(TimingVerdicts, ThrottlingExcusesOnlyWhatItCanCause) {
  const R throttled = base_.With(&R::gpu_mhz, 1600U);
  EXPECT_EQ(Verdict(kKernel, throttled), "passed: unchanged");
  EXPECT_THAT(Verdict(kKernel, throttled.With(&R::kernel_us, 500)),
              Says("passed: undecided: the GPU is throttled: it ran at 1600 MHz"));
  EXPECT_EQ(Verdict(kKernel, throttled.With(&R::kernel_us, 530)), "failed: regressed");
  // A faster clock could be hiding a slower kernel.
  EXPECT_THAT(Verdict(kKernel, base_.With(&R::gpu_mhz, 2400U)),
              Says("passed: undecided: the GPU ran at 2400"));
}

TEST_F(TimingVerdicts, SharedGpuDecidesNoTimingAndStoresNone) {
  const R shared = base_.With(&R::gpu_shared, true).With(&R::kernel_us, 900);
  EXPECT_THAT(Verdict(kKernel, shared), Says("passed: undecided: the GPU is shared"));
  EXPECT_EQ(Check(shared.With(&R::extra_memset, true)).outcome, "failed");

  const std::string before = ReadFile(file_);
  ExpectApproved(Update(shared));
  EXPECT_EQ(ReadFile(file_), before);
  Update(shared.With(&R::extra_memset, true));
  EXPECT_THAT(ReadFile(file_), Says("\"memset\"", "\"measurements\": {}"));
}

TEST_F(TimingVerdicts, BusyCpuExcusesTheHostButNotAKernel) {
  const R busy = base_.With(&R::preempted, true);
  EXPECT_THAT(Verdict("host_time_us", busy.With(&R::host_code_us, 20)),
              Says("passed: undecided: the CPU is too busy"));
  EXPECT_EQ(Verdict(kKernel, busy.With(&R::kernel_us, 420)), "failed: regressed");
}

TEST_F(TimingVerdicts, WithoutACalibrationFivePercentOfTheGpuTimeFails) {
  const R bare = base_.With(&R::calibrated, false);
  EXPECT_THAT(Verdict(kKernel, bare.With(&R::kernel_us, 414)),
              Says("passed: undecided: the recording has no calibration"));
  EXPECT_EQ(Verdict(kKernel, bare.With(&R::kernel_us, 420)), "failed: regressed");
  EXPECT_THAT(Verdict("host_time_us", bare), Says("undecided: the recording does not have it"));
}

TEST_F(TimingVerdicts, StrictFailsWhatIsUndecidedOrUnchecked) {
  const R shared = base_.With(&R::gpu_shared, true);
  ExpectNextApproved(Check(shared).message);
  EXPECT_EQ(Check(shared, ge::BaselineOptions().Strict()).outcome, "failed");
  const ScopedVariable strict("GPUEXPECT_STRICT", "1");
  ExpectNextApproved(Check(shared).message);
  EXPECT_EQ(Check(base_.With(&R::model, "Model B")).outcome, "failed");
  EXPECT_EQ(Check(base_).outcome, "passed");
  EXPECT_EQ(Check(base_.With(&R::kernel_us, 360)).outcome, "passed");
}

TEST_F(TimingVerdicts, TolerancesGoByTestAndByFigureAndTheLastApplies) {
  const R slower = base_.With(&R::kernel_us, 440);
  const ge::BaselineOptions loose = ge::BaselineOptions().Tolerance(0.15);
  EXPECT_EQ(Verdict(kKernel, slower, loose), "passed: unchanged");
  EXPECT_EQ(Verdict(kKernel, slower, loose.Tolerance("kernel_time_us scale", 0.05)),
            "failed: regressed");
  EXPECT_EQ(Verdict(kKernel, slower, ge::BaselineOptions().Ignore("kernel_time_us *")),
            "passed: ignored");
  EXPECT_EQ(Verdict("copy_kernel_overlap", base_.With(&R::hidden, 0.8), loose),
            "passed: unchanged");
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
  EXPECT_EQ(status(slower.With(&R::gpu_shared, true), {}), 0);
  EXPECT_EQ(status(slower.With(&R::gpu_shared, true), {"--strict"}), 2);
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
