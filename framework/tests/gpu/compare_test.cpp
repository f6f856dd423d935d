// `gpuexpect compare` on real processes, and the options for measuring a kernel.
#include "support/comparing.h"
#include "trials/trial_workloads.h"

namespace {

namespace gx = gpuexpect::experimental;

class CompareOnGpu : public ComparingTest {
 protected:
  CompareOnGpu() : ComparingTest(COMPARED_PROGRAM) {}
};

GPU_TEST_F(CompareOnGpu, FindsTheSlowerKernelAndTheNewWaitWithTheirLines) {
  const CommandResult result = Compare("Kernel.*", {"--max-pairs", "12"});
  EXPECT_EQ(result.status, 1) << result.output;
  EXPECT_THAT(
      result.output,
      Says("Kernel.GetsSlower: regressed", "its machine code and launch shape are the same",
           "in trials::Arithmetic::Enqueue()", "Kernel.StartsToWait: regressed",
           "waits + synchronize in cudaStreamSynchronize", "in trials::Prefetcher::Enqueue()"));
  EXPECT_NEAR(FigureOf("Kernel.GetsSlower", "kernel_time_us trials::mix")["change"], 0.2, 0.02);
  EXPECT_NE(TestNamed("Kernel.ReadsMemory")["verdict"], "regressed");
  EXPECT_THAT(result.output, testing::Not(Says("test failed")));
  const nlohmann::json rate =
      FigureOf("Kernel.ReadsMemory", "kernel_time_us trials::sweep")["new_rate"];
  EXPECT_GT(rate["share_of_peak"], 0.3);
  EXPECT_LT(rate["share_of_peak"], 1.2) << "the L2 cache holds a part of it";
}

GPU_TEST_F(CompareOnGpu, GivesAColdRecordProcessesOfItsOwnAndCanMakeTheCacheCold) {
  const auto time_with = [&](std::vector<std::string> options) {
    options.insert(options.end(), {"--threshold", "0.3"});
    const CommandResult result = Compare("Cache.*", options);
    EXPECT_THAT(result.output, Says("Cache.IsColdInAFirstRun: unchanged"));
    EXPECT_THAT(result.output, testing::Not(Says("not compared")));
    return FigureOf("Cache.HoldsTheInput", "gpu_time_us")["new"].get<double>();
  };
  EXPECT_GT(time_with({"--cold-l2"}), 1.15 * time_with({}));
}

GPU_TEST_F(CompareOnGpu, SidesThatDoNotFitTogetherTakeTurnsAsWholeProcesses) {
  const CommandResult result = Compare("Large.*");
  EXPECT_EQ(result.status, 1) << result.output;
  EXPECT_THAT(result.output, Says("regressed", "took turns as whole processes"));
}

GPU_TEST(Measuring, ColdL2SlowsAKernelWhoseInputFitsAndLeavesNoTrace) {
  const trials::FitsInL2 workload(0.25, 1);
  const auto body = [&] { workload.Enqueue(); };
  const ge::Recording warm = ge::Record(body);
  const ge::Recording cold = ge::Record(gx::WithColdL2(), body);
  EXPECT_GT(cold.Span(), warm.Span() * 1.15);
  EXPECT_THAT(BaselineDiff(warm, cold, ge::BaselineOptions().Tolerance(10)), "");
  EXPECT_THAT(cold, ge::PeakMemory(0));
}

GPU_TEST(Measuring, BaselineShowsTheThroughputAndWarnsOfABodyThatIsNotRepeatable) {
  const trials::Bandwidth workload;
  int runs = 0;
  const ge::Options options = gx::WithBytes("sweep", 300e6, ge::Options().Passes(20));
  const ge::Recording steady = ge::Record(options, [&] { workload.Enqueue(); });
  const ge::Recording growing = ge::Record(options, [&] {
    for (int launch = runs++ / 4; launch >= 0; --launch) workload.Enqueue();
  });
  EXPECT_THAT(BaselineDiff(steady, growing),
              Says("trials::sweep: ", " GB/s (", "% of the peak bandwidth)", "is not repeatable"));
}

}  // namespace
