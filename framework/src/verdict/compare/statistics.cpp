#include "verdict/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace gpuexpect::detail {
namespace {

double CriticalValueOf95Percent(std::size_t freedom) {
  thread_local std::map<std::size_t, double> known;
  const auto [entry, added] = known.try_emplace(freedom, 16);
  double low = 0;
  for (double& high = entry->second; added && high - low > 1e-9;) {
    const double middle = (low + high) / 2;
    (StudentTail(middle, freedom) > 0.025 ? low : high) = middle;
  }
  return entry->second;
}

}  // namespace

// For whole degrees of freedom, the distribution is a finite series in the cosine of this angle.
double StudentTail(double t, std::size_t freedom) {
  const double angle = std::atan(t / std::sqrt(static_cast<double>(freedom)));
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (std::size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  const double within = odd ? (angle + (std::sin(angle) * sum)) * M_2_PI : std::sin(angle) * sum;
  return (1 - within) / 2;
}

double MiddleMean(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const double quarter = static_cast<double>(samples.size()) / 4;
  double sum = 0;
  for (std::size_t at = 0; at < samples.size(); ++at) {
    const auto start = static_cast<double>(at);
    sum += samples[at] * std::max(0.0, std::min(start + 1, 3 * quarter) - std::max(start, quarter));
  }
  return sum / (2 * quarter);
}

Estimate::Estimate(const std::array<std::vector<double>, 2>& groups)
    : freedom_(groups[0].size() + groups[1].size() - 2) {
  double squares = 0;
  double weight = 0;
  for (std::size_t at = 0; at < groups.size(); ++at) {
    const std::vector<double>& group = groups[at];
    const auto count = static_cast<double>(group.size());
    means_[at] = std::accumulate(group.begin(), group.end(), 0.0) / count;
    for (const double sample : group) squares += (sample - means_[at]) * (sample - means_[at]);
    weight += 1 / count;
  }
  error_ = std::sqrt(weight * squares / static_cast<double>(freedom_)) / 2;
}

double Estimate::Margin() const { return CriticalValueOf95Percent(freedom_) * error_; }

double Estimate::ChanceIfOnly(double distance) const {
  const double beyond = std::abs(mean()) - distance;
  return beyond <= 0 ? 1 : StudentTail(beyond / error_, freedom_);
}

bool Estimate::BothBeyond(double distance) const {
  return std::min(means_[0], means_[1]) > distance || std::max(means_[0], means_[1]) < -distance;
}

}  // namespace gpuexpect::detail
