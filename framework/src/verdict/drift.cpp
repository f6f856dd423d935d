#include "verdict/drift.h"

#include <algorithm>
#include <cmath>

#include "analysis/timing/statistics.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {

std::optional<double> DriftOf(const Timing& timing, double least) {
  constexpr std::ptrdiff_t kLeastAtEachEnd = 3;
  constexpr std::ptrdiff_t kMostAtEachEnd = 5;
  // The tiniest kernels take a few ticks of the GPU's timer more or less, for many passes on end.
  constexpr double kLeastUs = 0.5;
  constexpr double kLeastUsForALaunch = 0.1;
  const std::vector<double> times = ValueOrEmpty(timing.samples, {FigureKind::kGpuTime});
  const auto count = std::min(kMostAtEachEnd, static_cast<std::ptrdiff_t>(times.size() / 2));
  if (count < kLeastAtEachEnd) return std::nullopt;
  const std::vector<double> first(times.begin(), times.begin() + count);
  const std::vector<double> last(times.end() - count, times.end());
  const double jitter =
      kLeastUs +
      (kLeastUsForALaunch * timing.measurements.figures.at({FigureKind::kGpuTime}).launches);
  const double change = Median(last) - Median(first);
  // A body that does two things in turn has the same times at both ends, in other numbers.
  const bool ends_overlap = Percentile(first, 75) >= Percentile(last, 25) &&
                            Percentile(last, 75) >= Percentile(first, 25);
  if (ends_overlap ||
      std::abs(change) < std::max({least * Median(first), jitter, Spread(first) + Spread(last)}))
    return std::nullopt;
  return change / Median(first);
}

}  // namespace gpuexpect::detail
