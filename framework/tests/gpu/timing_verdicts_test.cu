// Sampling, calibration and the benchmark adapter on a real GPU.
#include <gpuexpect/detail/timed_runs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "api/recording_access.h"
#include "gpu/scene.cuh"
#include "processes/run_again.h"
#include "support/command.h"
#include "trace/evidence.h"

namespace {

class TimingVerdicts : public Scene {
 protected:
  [[nodiscard]] ge::Recording Spinning(long long nanoseconds) const {
    return ge::Record([&] {
      for (int launch = 0; launch < 16; ++launch) spin<<<1, 1, 0, a_>>>(nanoseconds);
    });
  }
  static std::size_t TimedPasses(const ge::Recording& run) {
    return ge::detail::TimedPasses(ge::detail::RecordingAccess::TraceOf(run)).size();
  }
};

GPU_TEST_F(TimingVerdicts, SteadyBodyStopsEarlyAndARestlessOneDoesNot) {
  EXPECT_LT(TimedPasses(Spinning(20'000)), 100U);
  long long runs = 0;
  EXPECT_EQ(TimedPasses(ge::Record([&] { spin<<<1, 1, 0, a_>>>(50'000 * (1 + (++runs % 5))); })),
            100U);
}

GPU_TEST_F(TimingVerdicts, EveryPassIsCalibratedAndShowsOnlyTheBody) {
  int most_khz = 0;
  Check(cudaDeviceGetAttribute(&most_khz, cudaDevAttrClockRate, 0));
  const ge::Recording run = ge::Record(ge::Options().BeforeEach([&] { Busy(b_); }),
                                       [&] { Check(cudaMemsetAsync(device_.data(), 0, 4, a_)); });
  for (const ge::detail::Pass* pass :
       ge::detail::TimedPasses(ge::detail::RecordingAccess::TraceOf(run))) {
    EXPECT_EQ(pass->calls.size(), 1U);
    EXPECT_EQ(pass->ops.size(), 1U);
    EXPECT_GT(pass->conditions.reference_launch, 0);
    EXPECT_GT(pass->conditions.host_time, 0);
    EXPECT_GT(pass->conditions.run_time, pass->conditions.host_time);
    EXPECT_GT(pass->conditions.empty_kernel, 0);
    EXPECT_FALSE(pass->conditions.throttled);
    EXPECT_THAT(pass->conditions.gpu_mhz,
                testing::AllOf(testing::Gt(most_khz / 10'000), testing::Lt(most_khz / 950)));
  }
}

GPU_TEST_F(TimingVerdicts, SlowerKernelCannotBeJudgedOnlyWhileAnotherProcessUsesTheGpu) {
  const ge::Recording original = Spinning(20'000);
  EXPECT_THAT(BaselineDiff(original, Spinning(24'000)),
              testing::ContainsRegex("kernel_time_us spin .* regressed"));

  FILE* hog = popen("exec '" GPU_HOG "'", "r");  // NOLINT(bugprone-command-processor)
  ASSERT_NE(hog, nullptr);
  EXPECT_EQ(std::fgetc(hog), '.');
  const ge::Recording disturbed = Spinning(24'000);
  pclose(hog);
  EXPECT_THAT(
      BaselineDiff(original, disturbed, ge::BaselineOptions().Strict()),
      testing::AllOf(Says("cannot be judged", "the GPU is shared"), Not(Says("regressed"))));
}

GPU_TEST_F(TimingVerdicts, ReferenceCopiesRunBesideABodyThatCopiesAndAreNoPartOfIt) {
  const ge::Recording run = ge::Record(
      [&] { Check(cudaMemcpyAsync(device_.data(), pinned_.data(), 4, cudaMemcpyDefault, a_)); });
  const ge::detail::Pass& pass =
      *ge::detail::TimedPasses(ge::detail::RecordingAccess::TraceOf(run)).back();
  EXPECT_EQ(pass.ops.size(), 1U);
  for (const ge::detail::Nanos time :
       {pass.conditions.reference_upload, pass.conditions.reference_download,
        pass.conditions.reference_duplex})
    EXPECT_GT(time, 1000);
}

GPU_TEST_F(TimingVerdicts, ShortKernelThatIsAFifthSlowerRegresses) {
  const auto record = [&](long long nanoseconds) {
    return ge::Record([&] { spin<<<1, 1, 0, a_>>>(nanoseconds); });
  };
  EXPECT_THAT(BaselineDiff(record(3'000), record(3'800)),
              testing::ContainsRegex("kernel_time_us spin .* regressed"));
}

GPU_TEST_F(TimingVerdicts, SlownessFailsOnlyIfFurtherProcessesShowItToo) {
  const TemporaryFolder folder;
  const WithoutSettings without_settings;
  const ScopedVariable again("GPUEXPECT_MEASURE_ONCE", nullptr);
  const ScopedVariable baselines("GPUEXPECT_BASELINES", folder.path().c_str());
  const ScopedVariable candidates("GPUEXPECT_CANDIDATES", (folder / "candidates").c_str());
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    GPU_EXPECT_BASELINE(Spinning(20'000));
  }
  const auto check = [&](long long nanoseconds) {
    return ReportedBy([&] { GPU_EXPECT_BASELINE(Spinning(nanoseconds)); });
  };
  const Reported unlucky = check(ge::detail::IsRunAgain() ? 20'000 : 24'000);
  EXPECT_EQ(unlucky.outcome, "passed") << unlucky.message;
  EXPECT_THAT(check(24'000).message, Says("regressed", "measured in 5 processes"));
}

GPU_TEST_F(TimingVerdicts, BenchmarkTimeIsTheGpusAlone) {
  int resets = 0;
  const ge::Options options = ge::Options().Warmup(1).BeforeEach([&] { ++resets; });
  const ge::detail::TimedRuns runs = ge::detail::TimeRuns(
      options,
      [&] {
        spin<<<1, 1, 0, a_>>>(100'000);
        usleep(500);
        Check(cudaMemsetAsync(device_.data(), 0, 4, a_));
      },
      250);
  EXPECT_EQ(resets, 251);
  ASSERT_EQ(runs.gpu_seconds.size(), 250U);
  EXPECT_NEAR(*std::min_element(runs.gpu_seconds.begin(), runs.gpu_seconds.end()), 103e-6, 5e-6);
  EXPECT_EQ(runs.counters.at("kernels"), 1);
  EXPECT_EQ(runs.counters.at("memsets"), 1);
  EXPECT_GT(runs.counters.at("span_us"), 400);

  const ScopedVariable optional_gpu("GPUEXPECT_REQUIRE_GPU", "0");
  EXPECT_THAT(ge::detail::TimeRuns({}, [] {}, 1).error, Says("no work on the GPU"));
}

GPU_TEST(Programs, SuiteBenchmarksReportManualTimeAndCounters) {
  const TemporaryFolder folder;
  EXPECT_EQ(RunCommand({SUITE_BENCHMARKS, "--benchmark_filter=Pipeline",
                        "--benchmark_out=" + folder / "out.json"})
                .status,
            0);
  EXPECT_THAT(ReadFile(folder / "out.json"), Says("/manual_time\"", "\"kernels\": 1.2000",
                                                  "\"launch_latency_us\"", "\"overlap\""));
}

GPU_TEST(Programs, GpusAreListedForCtest) {
  EXPECT_THAT(RunCommand({GPUEXPECT_COMMAND, "gpus"}).output, Says(R"("gpus": [{"id": "0"})"));
}

}  // namespace
