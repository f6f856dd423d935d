// This file has line tables, and the other workloads' library has none.
#include "gpu/profiled.cuh"
#include "kernels_under_test/reduction.h"
#include "kernels_under_test/sketch.h"

namespace {

using testing::AllOf;
using workloads::Sketch;

__global__ void divide(std::uint32_t* out, std::uint64_t divisor) {
  std::uint64_t value = ~std::uint64_t{out[0]};
  for (int round = 0; round < 100; ++round) value = ~(value / divisor);
  out[threadIdx.x] = static_cast<std::uint32_t>(value);
}

class Sampling : public Profiled {
 protected:
  void Divide(cudaStream_t stream) const { divide<<<256, 256, 0, stream>>>(device_.data(), 77); }

  const ge::Options sampled_ = gx::WithSampling();
  TemporaryFolder folder_;
};

GPU_TEST_F(Sampling, HotLineIsCaughtAndShownInItsFunction) {
  const ge::RecordingMatcher spread_out = gx::HottestLine(ge::Kernels("bucket"), ge::AtMost(0.5));
  EXPECT_THAT(Run(sampled_, Sketch()), spread_out);
  const ge::Recording run = Run(sampled_, Sketch(Sketch::Regression::kHotLine));
  EXPECT_THAT(
      FailureOf(run, spread_out),
      Says("of the samples at sketch.cu:", "weight += (key >> bit) & 1U;", "arithmetic unit"));
  const gx::Profile profile = gx::ProfileOf(run, ge::Kernels("bucket"));
  EXPECT_THAT(profile.functions.at(0).location.function, Says("BucketOf<true>"));
  EXPECT_GT(profile.functions.at(0).share, 0.9);
  EXPECT_THAT(profile.annotated_source,
              testing::ContainsRegex("[5-9][0-9]% +[0-9]+ +for \\(unsigned bit"));
}

GPU_TEST_F(Sampling, SpillShowsAsWaitsForLocalMemory) {
  EXPECT_THAT(FailureOf(Run(sampled_, Sketch(Sketch::Regression::kSpill)),
                        ge::LocalMemory(ge::Kernels(), 0)),
              Says("of the samples at sketch.cu:", "global or local memory", "minima[at]"));
}

GPU_TEST_F(Sampling, CodeLoadedEarlierAndGraphsAreSampled) {
  Divide(a_);
  Hold([&] { Busy(a_); });
  const gx::Profile profile =
      gx::ProfileOf(Profile(sampled_, [&] { CaptureAndLaunch([&] { Divide(a_); }); }));
  // The compiler's own routine must not take the line of the code before it.
  EXPECT_THAT(profile.lines.at(0).location.function, Says("div_u64"));
  EXPECT_EQ(profile.lines.at(0).location.file, "");
  EXPECT_THAT(profile.lines.at(1).location.file, testing::EndsWith("sampling_test.cu"));
}

GPU_TEST_F(Sampling, BeforeEachIsNotSampledAndLaunchesAreNotToldApart) {
  const Sketch sketch;
  const ge::Recording run = Profile(sampled_.BeforeEach([&] { sketch.Enqueue(); }), [&] {
    Divide(a_);
    Divide(b_);
  });
  EXPECT_THAT(gx::ProfileOf(run).annotated_source, AllOf(Says("divide"), Not(Says("sketch"))));
  EXPECT_THAT(MessageOf([&] { gx::ProfileOf(run, ge::Kernels().On("B")); }),
              Says("only some launches of divide"));
}

GPU_TEST_F(Sampling, WithoutLineTablesItSaysHowToGetThem) {
  workloads::Reduction reduction(16'000'000);
  const ge::Recording run = Profile(sampled_, [&] { reduction.Enqueue(a_); });
  EXPECT_THAT(gx::ProfileOf(run).annotated_source,
              Says("-lineinfo", "100%", "workloads::sum", "waiting for global"));
  EXPECT_THAT(MessageOf([&] { FailureOf(run, Not(gx::HottestLine(ge::Kernels(), 0))); }),
              Says("workloads::sum has no line tables", "-lineinfo"));
}

GPU_TEST_F(Sampling, RecordCommandSamplesAWholeProgram) {
  Profile(sampled_, [&] { Busy(a_); });
  for (const char* ending : {"", "reset"}) {
    const CommandResult recorded = Gpuexpect(
        {"record", "--sample", "-o", folder_ / "run.json", "--", KERNELS_PROGRAM, ending});
    EXPECT_EQ(recorded.status, 0) << recorded.output;
    EXPECT_THAT(Gpuexpect({"kernels", folder_ / "run.json", "bucket"}).output,
                testing::ContainsRegex("[5-9][0-9]% +[0-9]+ +for \\(unsigned bit"));
    EXPECT_THAT(ge::Recording::Load(folder_ / "run.json"), ge::Count(ge::Kernels(), 3));
  }
}

GPU_TEST_F(Sampling, WhileAnotherProcessHasTheCountersOnlyTheirExpectationsSkip) {
  Profile(sampled_, [&] { Busy(a_); });
  const std::string command = "'" GPUEXPECT_COMMAND "' record --sample -o '" +
                              (folder_ / "other.json") + "' -- '" KERNELS_PROGRAM "' stay >'" +
                              (folder_ / "out") + "' 2>&1";
  FILE* other = popen(command.c_str(), "w");  // NOLINT(bugprone-command-processor)
  ASSERT_NE(other, nullptr);
  for (int tries = 0; tries < 3000 && ReadFile(folder_ / "out").empty(); ++tries) usleep(10'000);

  const ScopedVariable optional("GPUEXPECT_REQUIRE_PROFILING", "0");
  for (const ge::Options& options : {gx::WithCounters(), sampled_}) {
    const ge::Recording run = ge::Record(options, [&] { Divide(a_); });
    EXPECT_THAT(run, AllOf(ge::IsAsync(), ge::LocalMemory(ge::Kernels(), 0),
                           ge::KernelTime(ge::AtLeast(ge::Duration(1)))));
    const Reported reported =
        ReportedBy([&] { EXPECT_THAT(run, Not(gx::Instructions(ge::Kernels(), 0))); });
    EXPECT_EQ(reported.outcome, "skipped");
    EXPECT_THAT(reported.message, Says("cannot be profiled", "profiler"));
    std::cout << reported.message << '\n';
  }
  const CommandResult doctor = Gpuexpect({"doctor"});
  EXPECT_EQ(doctor.status, 0);
  EXPECT_THAT(doctor.output, Says("note    count", "note    sample", "ok      hold"));
  pclose(other);
}

}  // namespace
