// Workloads for scripts/measure-compare. It is built twice, once with TRIALS_SLOWER as true.
#include <gpuexpect/gpuexpect.h>

#include "trials/library_workloads.h"
#include "trials/trial_workloads.h"

namespace {

using trials::Gemm;
using trials::LaunchBurst;

constexpr bool kSlower = TRIALS_SLOWER;

template <typename Workload>
void Time(Workload&& workload) {
  EXPECT_GT(gpuexpect::Record([&] { workload.Enqueue(); }).Count(gpuexpect::Kernels()), 0U);
}

double Work(double usual, double more) { return kSlower ? usual * (1 + more) : usual; }

GPU_TEST(Steady, SingleGemm) { Time(Gemm(Gemm::Precision::kSingle, 2048, 1)); }
GPU_TEST(Steady, HalfGemm) { Time(Gemm(Gemm::Precision::kHalf, 4096, 1)); }
GPU_TEST(Steady, Fft) { Time(trials::Fft()); }
GPU_TEST(Steady, RadixSort) { Time(trials::RadixSort()); }
GPU_TEST(Steady, GraphOfSmallKernels) { Time(trials::SmallKernelGraph()); }
GPU_TEST(Steady, KernelsSideBySide) { Time(trials::SideBySide()); }
GPU_TEST(Steady, HalfOfL2) { Time(trials::FitsInL2(0.5)); }
GPU_TEST(Steady, TwoThirdsOfL2) { Time(trials::FitsInL2(2.0 / 3)); }
GPU_TEST(Steady, BesideUploads) { Time(trials::Prefetcher()); }

// The same kinds of work in other sizes, since much of a comparison's time goes to starting
// processes.
GPU_TEST(Sizes, SingleGemm512) { Time(Gemm(Gemm::Precision::kSingle, 512, 1)); }
GPU_TEST(Sizes, SingleGemm1024Twice) { Time(Gemm(Gemm::Precision::kSingle, 1024, 2)); }
GPU_TEST(Sizes, HalfGemm1024) { Time(Gemm(Gemm::Precision::kHalf, 1024, 1)); }
GPU_TEST(Sizes, HalfGemm2048Twice) { Time(Gemm(Gemm::Precision::kHalf, 2048, 2)); }
GPU_TEST(Sizes, TenthOfL2) { Time(trials::FitsInL2(0.1)); }
GPU_TEST(Sizes, QuarterOfL2) { Time(trials::FitsInL2(0.25)); }
GPU_TEST(Sizes, AllOfL2) { Time(trials::FitsInL2(1, 4)); }
GPU_TEST(Sizes, TwiceL2) { Time(trials::FitsInL2(2, 2)); }
GPU_TEST(Sizes, Arithmetic2us) { Time(trials::ShortKernel(0.3)); }
GPU_TEST(Sizes, Arithmetic15us) { Time(trials::ShortKernel(3)); }
GPU_TEST(Sizes, Arithmetic50us) { Time(trials::Arithmetic(0.5)); }
GPU_TEST(Sizes, Arithmetic500us) { Time(trials::Arithmetic(5)); }
GPU_TEST(Sizes, Memory60us) { Time(trials::Bandwidth(0.5)); }
GPU_TEST(Sizes, Memory500us) { Time(trials::Bandwidth(4)); }
GPU_TEST(Sizes, LaunchesBehindAWrapper) {
  Time(LaunchBurst(LaunchBurst::Regression::kSlowWrapper));
}
GPU_TEST(Sizes, LaunchesWithLargeArguments) {
  Time(LaunchBurst(LaunchBurst::Regression::kLargeArguments));
}

// Part of a short kernel's time is that of an empty one, so it needs over 2% more work.
GPU_TEST(TwoPercent, Arithmetic5us) { Time(trials::ShortKernel(Work(1, 0.022))); }
GPU_TEST(TwoPercent, Arithmetic200us) { Time(trials::Arithmetic(Work(1.85, 0.02))); }
GPU_TEST(TwoPercent, Arithmetic3ms) { Time(trials::Arithmetic(Work(28, 0.02))); }
GPU_TEST(TwoPercent, Memory5us) { Time(trials::FitsInL2(Work(0.5, 0.024), 1)); }
GPU_TEST(TwoPercent, Memory200us) { Time(trials::Bandwidth(Work(1.75, 0.02))); }
GPU_TEST(TwoPercent, Memory3ms) { Time(trials::Bandwidth(Work(26.5, 0.02))); }

GPU_TEST(Host, FifteenPercent) {
  Time(LaunchBurst(kSlower ? LaunchBurst::Regression::kSmallWrapper
                           : LaunchBurst::Regression::kNone));
}

GPU_TEST(OnePercent, Arithmetic200us) { Time(trials::Arithmetic(Work(1.85, 0.01))); }

}  // namespace
