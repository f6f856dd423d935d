#include "verdict/compare/figure_changes.h"

#include <algorithm>
#include <cmath>

#include "analysis/timing/rule.h"
#include "verdict/compare/statistics.h"

namespace gpuexpect::detail {
namespace {

// The chance that a test of unchanged code is called regressed. That of "improved" is the same.
constexpr double kFalseAlarm = 5e-5;

// Below these amounts, times differ with the mere layout of a program.
constexpr double kGpuTickUs = 0.032;
constexpr double kLeastHostTimeUs = 1;
constexpr double kLeastLaunchLatencyUs = 0.5;

double ThresholdOf(FigureKind kind, const PairedFigure& figure, double time_us,
                   const PairRules& rules) {
  if (kind == FigureKind::kHostTime)
    return std::max(rules.host_threshold, kLeastHostTimeUs / time_us);
  if (kind == FigureKind::kSlowRun) return std::max(kErraticShare, kSlowRunUs / time_us);
  if (kind == FigureKind::kLaunchLatency)
    return std::max(rules.host_threshold, kLeastLaunchLatencyUs / time_us);
  return std::max(((1 - figure.paced_share) * rules.gpu_threshold) +
                      (figure.paced_share * rules.host_threshold),
                  kGpuTickUs * std::sqrt(figure.launches) / time_us);
}

// `chance` is what this one look at this one figure may risk.
Finding FindingOf(const Estimate& estimate, std::size_t pairs, double threshold, double chance) {
  const double limit = std::log1p(threshold);
  if (std::abs(estimate.mean()) <= limit) {
    const bool sure = estimate.mean() + estimate.Margin() < std::log1p(2 * threshold);
    return sure ? Finding::kUnchanged : Finding::kUndecided;
  }
  // A change that only one order of starting shows may come from where the memory lies.
  if (pairs < kLeastPairsForAChange || estimate.ChanceIfOnly(limit / 2) > chance ||
      !estimate.BothBeyond(limit / 4))
    return Finding::kUndecided;
  return estimate.mean() > 0 ? Finding::kRegressed : Finding::kImproved;
}

FigureVerdict Judge(const FigureKey& key, const PairedFigure& figure, const PairRules& rules,
                    double chance) {
  FigureVerdict result = FigureVerdict::OfTime(key, figure.launches);
  result.finding = Finding::kUndecided;
  if (figure.pairs.empty()) {
    result.baseline = figure.unpaired.before;
    result.now = figure.unpaired.after;
    result.reason = result.baseline ? "only in OLD" : "only in NEW";
    return result;
  }
  // As logarithms, so that unchanged code scatters as far up as down.
  std::array<std::vector<double>, 2> ratios;
  BothSides<double> means;
  const auto count = static_cast<double>(figure.pairs.size());
  for (const auto& [number, times] : figure.pairs) {
    const auto [before, after] = times;
    ratios.at(NewStartsFirst(number) ? 1 : 0).push_back(std::log(after / before));
    result.pairs.changes.push_back((after / before) - 1);
    means.before += std::log(before) / count;
    means.after += std::log(after) / count;
  }
  result.baseline = std::exp(means.before);
  result.now = std::exp(means.after);
  result.pairs.threshold = ThresholdOf(key.kind, figure, std::exp(means.before), rules);
  if (std::min(ratios[0].size(), ratios[1].size()) < kLeastPairs / 2) return result;
  const Estimate estimate(ratios);
  result.now = std::exp(means.before + estimate.mean());
  result.pairs.interval = {std::expm1(estimate.mean() - estimate.Margin()),
                           std::expm1(estimate.mean() + estimate.Margin())};
  result.finding = FindingOf(estimate, figure.pairs.size(), result.pairs.threshold, chance);
  return result;
}

const FigureVerdict* Find(const std::vector<FigureVerdict>& figures, FigureKind kind) {
  const auto found = std::find_if(figures.begin(), figures.end(),
                                  [&](const FigureVerdict& one) { return one.kind == kind; });
  return found != figures.end() && found->pairs.any() ? &*found : nullptr;
}

// `threshold` is the share of the whole that would matter.
bool IsMinor(const FigureVerdict& part, const FigureVerdict* whole, double threshold) {
  const PairStatistics& pairs = part.pairs;
  if (whole == nullptr || !pairs.interval || !part.baseline || !part.now) return false;
  // One that seems to have moved is measured until it is decided, or no longer seems so.
  const double distance = std::abs((*part.now / *part.baseline) - 1);
  const bool seems_moved =
      pairs.interval->low > pairs.threshold || pairs.interval->high < -pairs.threshold ||
      (pairs.changes.size() < kLeastPairsForAChange && distance > 2 * pairs.threshold);
  return !seems_moved &&
         pairs.interval->high * *part.baseline < threshold * whole->baseline.value_or(0);
}

// Fusing or splitting kernels moves time from one part to another, and only the whole can say
// whether that is a loss.
void ExcuseMovedWork(FigureVerdict& part, const FigureVerdict* whole) {
  if (part.finding != Finding::kRegressed || whole == nullptr) return;
  if (whole->finding == Finding::kUndecided) part.finding = Finding::kUndecided;
  if (whole->finding == Finding::kUnchanged || whole->finding == Finding::kImproved)
    part.Set(Finding::kExplained, "other launches make up for it");
}

}  // namespace

std::vector<FigureVerdict> JudgeFigures(const PairedFigures& figures, const PairRules& rules,
                                        std::size_t figures_in_test, Launches launches) {
  // Each figure is looked at after each pair, and all those looks share the risk.
  const std::size_t looks = rules.most_pairs - kLeastPairsForAChange + 1;
  const double chance = kFalseAlarm / static_cast<double>(figures_in_test * looks);
  std::vector<FigureVerdict> changes;
  for (const auto& [key, figure] : figures) changes.push_back(Judge(key, figure, rules, chance));
  for (FigureVerdict& part : changes) {
    const FigureKind kind = part.kind.value_or(FigureKind::kSpan);
    const bool is_kernel = kind == FigureKind::kKernelTime;
    if (part.finding == Finding::kUndecided && is_kernel)
      part.pairs.minor = IsMinor(part, Find(changes, FigureKind::kGpuTime), rules.gpu_threshold);
    if (part.finding == Finding::kUndecided && IsHostTime(kind))
      part.pairs.minor = IsMinor(part, Find(changes, FigureKind::kSpan), rules.host_threshold);
    if (launches == Launches::kDiffer && (is_kernel || kind == FigureKind::kLaunchLatency))
      ExcuseMovedWork(part,
                      Find(changes, is_kernel ? FigureKind::kGpuTime : FigureKind::kHostTime));
  }
  return changes;
}

}  // namespace gpuexpect::detail
