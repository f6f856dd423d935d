// Each test is a workload with a baseline. With TRIALS_REGRESSED=1 it runs its regression instead,
// and records as the property "expected" what its baseline has to find.
#include <gpuexpect/gpuexpect.h>

#include <cstdlib>

#include "trials/library_workloads.h"
#include "trials/trial_workloads.h"

namespace {

namespace ge = gpuexpect;
using trials::Gemm;
using trials::LaunchBurst;
using trials::Prefetcher;

template <typename Workload, typename Setting>
void Try(Setting correct, Setting regressed, const char* expected,
         const ge::Options& options = {}) {
  Workload workload(std::getenv("TRIALS_REGRESSED") != nullptr ? regressed : correct);
  testing::Test::RecordProperty("expected", expected);
  GPU_EXPECT_BASELINE(ge::Record(options, [&] { workload.Enqueue(); }));
}

template <typename Workload>
void Keep(const Workload& workload, const ge::Options& options = {}) {
  GPU_EXPECT_BASELINE(ge::Record(options, [&] { workload.Enqueue(); }));
}

// These have no regression. The last leaves the GPU hot for the tests that follow in its process.
GPU_TEST(Steady, SingleGemm) { Keep(Gemm(Gemm::Precision::kSingle, 2048, 1)); }
GPU_TEST(Steady, HalfGemm) { Keep(Gemm(Gemm::Precision::kHalf, 4096, 1)); }
GPU_TEST(Steady, Fft) { Keep(trials::Fft()); }
GPU_TEST(Steady, RadixSort) { Keep(trials::RadixSort()); }
GPU_TEST(Steady, GraphOfSmallKernels) { Keep(trials::SmallKernelGraph()); }
GPU_TEST(Steady, KernelsSideBySide) { Keep(trials::SideBySide()); }
GPU_TEST(Steady, HalfOfL2) { Keep(trials::FitsInL2(0.5)); }
GPU_TEST(Steady, TwoThirdsOfL2) { Keep(trials::FitsInL2(2.0 / 3)); }
GPU_TEST(Steady, EightLargeGemms) { Keep(Gemm(Gemm::Precision::kHalf, 8192, 8)); }
GPU_TEST(Steady, SecondOfLargeGemms) {
  Keep(Gemm(Gemm::Precision::kHalf, 8192, 80), ge::Options().Passes(5));
}

GPU_TEST(Timing, ArithmeticKernel5PercentSlower) {
  Try<trials::Arithmetic>(1.0, 1.05, "kernel_time_us trials::mix");
}

GPU_TEST(Timing, BandwidthKernel5PercentSlower) {
  Try<trials::Bandwidth>(1.0, 1.05, "kernel_time_us trials::sweep");
}

// A fifth of its time is that of an empty kernel.
GPU_TEST(Timing, ShortKernel10PercentSlower) {
  Try<trials::ShortKernel>(1.0, 1.12, "kernel_time_us trials::mix");
}

GPU_TEST(Timing, OverlapFallsByATenth) {
  Try<Prefetcher>(Prefetcher::Regression::kNone, Prefetcher::Regression::kHeavyTail,
                  "copy_kernel_overlap");
}

GPU_TEST(Timing, WrapperDoublesLaunchCost) {
  Try<LaunchBurst>(LaunchBurst::Regression::kNone, LaunchBurst::Regression::kSlowWrapper,
                   "host_time_us");
}

GPU_TEST(Timing, HostWorks40PercentMore) {
  Try<LaunchBurst>(LaunchBurst::Regression::kNone, LaunchBurst::Regression::kMiddlingWrapper,
                   "host_time_us");
}

// The size is ignored, so that the time alone decides.
GPU_TEST(Timing, CopyTakes20PercentLonger) {
  const trials::Download download(std::getenv("TRIALS_REGRESSED") != nullptr ? 1.2 : 1);
  RecordProperty("expected", "transfer_time_us copy device to pinned");
  GPU_EXPECT_BASELINE(ge::Record([&] { download.Enqueue(); }),
                      ge::BaselineOptions().IgnoreStructure("bytes *"));
}

GPU_TEST(Timing, ArgumentsDoubleLaunchCost) {
  Try<LaunchBurst>(LaunchBurst::Regression::kNone, LaunchBurst::Regression::kLargeArguments,
                   "launch_latency_us");
}

// No timed pass, so that the counters alone decide.
GPU_TEST(Counters, TwoPercentMoreInstructions) {
  Try<trials::Arithmetic>(1.0, 1.02, "instructions trials::mix",
                          ge::experimental::WithCounters().Passes(0));
}

void TryStructure(Prefetcher::Regression regression, const char* expected) {
  Try<Prefetcher>(Prefetcher::Regression::kNone, regression, expected);
}

GPU_TEST(Structure, ExtraLaunch) {
  TryStructure(Prefetcher::Regression::kExtraLaunch, "+ trials::mix");
}
GPU_TEST(Structure, ExtraCopy) {
  TryStructure(Prefetcher::Regression::kExtraCopy, "+ copy pinned to device:");
}
GPU_TEST(Structure, ExtraAllocation) {
  TryStructure(Prefetcher::Regression::kExtraAllocation, "+ cudaMalloc:");
}
GPU_TEST(Structure, ExtraWait) {
  TryStructure(Prefetcher::Regression::kExtraWait, "+ synchronize in");
}
GPU_TEST(Structure, LostEdge) {
  TryStructure(Prefetcher::Regression::kLostEdge, "- copy pinned to device on stream 0");
}

}  // namespace
