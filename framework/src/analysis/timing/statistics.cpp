#include "analysis/timing/statistics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuexpect::detail {

double Percentile(std::vector<double> samples, double percent) {
  std::sort(samples.begin(), samples.end());
  const double rank = percent / 100 * static_cast<double>(samples.size() - 1);
  const double below = samples.at(static_cast<std::size_t>(std::floor(rank)));
  const double above = samples.at(static_cast<std::size_t>(std::ceil(rank)));
  return below + ((above - below) * (rank - std::floor(rank)));
}

double Median(std::vector<double> samples) { return Percentile(std::move(samples), 50); }

double Spread(std::vector<double> samples) {
  constexpr double kNormalScale = 1.4826;
  const double centre = Median(samples);
  for (double& sample : samples) sample = std::abs(sample - centre);
  return kNormalScale * Median(std::move(samples));
}

}  // namespace gpuexpect::detail
