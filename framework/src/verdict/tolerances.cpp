#include "verdict/tolerances.h"

#include <algorithm>
#include <cmath>

namespace gpuexpect::detail {
namespace {

// Half of the 5% that must be caught, since two cards of one model differ by up to 2%.
constexpr double kKernelShare = 0.025;
constexpr double kCrowdedKernelUs = 2;
// Two ticks of the GPU's timer, one for each end of a kernel.
constexpr double kLeastKernelNoiseUs = 0.064;
// For a side that has not measured its noise.
constexpr double kUnmeasuredKernelUs = 1;
constexpr double kUnmeasuredPerLaunchUs = 0.1;

constexpr Tolerance kLaunchTolerance{0.4, 1.5};
// Spread over the launches of a pass, whose first varies most.
constexpr double kFirstLaunchShare = 0.2;
constexpr Tolerance kHostTolerance{0.6, 5};
constexpr Tolerance kSpanTolerance{0.1, 10};
constexpr double kRatioAmount = 0.05;
constexpr double kLaunchJitterUs = 8;

// A kernel that depends on the cache also varies from one launch to the next. A process shifts it
// by a few times that scatter, and by many times only if the shift is a trifle in the whole body.
constexpr double kUsualScatters = 2;
constexpr double kMostScatters = 10;
constexpr double kTrifleOfOtherKernels = 0.005;
constexpr double kLargestPlacementShare = 0.3;
// Any kernel may miss the cache once more in each run of one process, and so show no scatter.
constexpr double kCacheMissUs = 1;

Tolerance OfGpuWork(const Figure& figure, const Calibration& now, const Calibration& baseline) {
  const double crowded_us = kCrowdedKernelUs * figure.crowding;
  if (now.empty_kernel_us == 0 || baseline.empty_kernel_us == 0)
    return {kKernelShare,
            kUnmeasuredKernelUs + (kUnmeasuredPerLaunchUs * figure.launches) + crowded_us};
  // One part of the noise is common to all launches, and the other averages out.
  const double noise_us =
      std::max(kLeastKernelNoiseUs, std::min(now.kernel_noise_us, baseline.kernel_noise_us));
  return {kKernelShare, crowded_us, noise_us * (figure.launches + std::sqrt(figure.launches))};
}

Tolerance OfRatio(double work_us) {
  return {0, std::max(kRatioAmount, kLaunchJitterUs / std::max(work_us, 1e-3))};
}

}  // namespace

Tolerance DefaultTolerance(const FigureKey& key, const Measurements& run,
                           const Calibration& baseline) {
  const Figure& figure = run.figures.at(key);
  const Calibration& now = run.calibration;
  switch (key.kind) {
    case FigureKind::kSpan: {
      const double paced_share = now.paced_time_us / std::max(figure.centre, 1e-3);
      return {kSpanTolerance.share + (paced_share * kHostTolerance.share), kSpanTolerance.amount};
    }
    case FigureKind::kHostTime:
      return kHostTolerance;
    case FigureKind::kLaunchLatency:
      return {kLaunchTolerance.share + (kFirstLaunchShare / std::max(1.0, figure.launches)),
              kLaunchTolerance.amount};
    case FigureKind::kOverlap:
      return OfRatio(std::min(now.kernel_time_us, now.copy_time_us + now.device_copy_time_us));
    case FigureKind::kConcurrency:
      return OfRatio(now.kernel_time_us);
    default:
      return OfGpuWork(figure, now, baseline);
  }
}

double PlacementShift(const Figure& baseline, const Figure& now, double all_kernels_us) {
  // The scatter of n launches averages out over a pass, but a process shifts them all one way.
  const double scatter_us = std::max(baseline.spread, now.spread) * std::sqrt(now.launches);
  const double others_us = std::max(0.0, all_kernels_us - baseline.centre);
  const double trifle_us = kTrifleOfOtherKernels * others_us;
  const double by_scatter_us =
      std::clamp(trifle_us, kUsualScatters * scatter_us, kMostScatters * scatter_us);
  // The last bound ensures that a kernel which makes the total GPU time regress is named too.
  const double shift_us =
      std::min({by_scatter_us, kLargestPlacementShare * baseline.centre, kKernelShare * others_us});
  return std::max(shift_us, std::min(kCacheMissUs, trifle_us));
}

}  // namespace gpuexpect::detail
