#include "verdict/tolerances.h"

#include <algorithm>

#include "verdict/scaling.h"
#include "verdict/value_or_empty.h"
#include "verdict/verdict.h"

namespace gpuexpect::detail {
namespace {

Tolerance DefaultOf(const FigureKey& key, const Measurements& baseline) {
  const Figure& figure = baseline.figures.at(key);
  const Calibration& parts = baseline.calibration;
  const auto of_ratio = [](double work_us) {
    return Tolerance{0, std::max(kRatioAmount, kHostJitterUs / std::max(work_us, kTimerUs))};
  };
  switch (key.kind) {
    case FigureKind::kSpan:
      return {kLinkShare + ((kHostShare - kLinkShare) * HostShareOf(key, baseline)), kHostJitterUs};
    case FigureKind::kHostTime:
      // After a long wait for the GPU, the host's caches are as cold as its other work leaves them.
      return {kHostShare, std::max(kHostJitterUs, std::min(kErraticShare * figure.typical,
                                                           kGpuShare * parts.kernel_time_us))};
    case FigureKind::kLaunchLatency:
      return {kClearly * kHostShare, kLatencyUs};
    case FigureKind::kSlowRun:
      return {kErraticShare, kSlowRunUs};
    case FigureKind::kOverlap:
    case FigureKind::kConcurrency:
      return of_ratio(WorkOfRatioUs(key.kind, parts));
    case FigureKind::kTransferTime:
      return {kLinkShare + (kHostShare * HostShareOf(key, baseline)), kLatencyUs * figure.launches};
    default:
      return {
          kGpuShare,
          std::max({kTimerUs * (figure.launches + 1), 2 * kLatencyUs * figure.crowding,
                    std::min(kLatencyUs, kTrifleOfGpuTime * OtherGpuTimeUs(figure, baseline))})};
  }
}

// A part of the GPU's time gets only as much as its total could hide, so that whatever makes the
// total regress is named too.
double AddedForFewProcesses(const FigureKey& key, const Measurements& baseline) {
  const Figure& figure = baseline.figures.at(key);
  const double whole = kFewProcessesShare * figure.typical;
  if (IsRatio(key.kind) || key.kind == FigureKind::kGpuTime) return 0;
  if (key.kind == FigureKind::kSpan) return whole * HostShareOf(key, baseline);
  return IsGpuTime(key.kind) ? std::min(whole, kGpuShare * OtherGpuTimeUs(figure, baseline))
                             : whole;
}

}  // namespace

double OtherGpuTimeUs(const Figure& figure, const Measurements& baseline) {
  const double all = std::max(baseline.calibration.kernel_time_us,
                              ValueOrEmpty(baseline.figures, {FigureKind::kGpuTime}).typical);
  return std::max(0.0, all - figure.typical);
}

double DefaultTolerance(const FigureKey& key, const Measurements& baseline) {
  return DefaultOf(key, baseline).At(baseline.figures.at(key).typical);
}

double ToleranceFor(const FigureKey& key, const Measurements& baseline, const ToleranceSpec* rule,
                    bool has_few_processes) {
  const double typical = baseline.figures.at(key).typical;
  Tolerance tolerance = DefaultOf(key, baseline);
  if (rule != nullptr) {
    const double own = rule->tolerance.value_or(0);
    if (NamesTheFigure(*rule, key)) return IsRatio(key.kind) ? own : own * typical;
    // Only the GPU is steady enough for a rule that names nothing to be tighter than the default.
    double& changed = IsRatio(key.kind) ? tolerance.amount : tolerance.share;
    changed = IsGpuTime(key.kind) ? own : std::max(changed, own);
  }
  return tolerance.At(typical) + (has_few_processes ? AddedForFewProcesses(key, baseline) : 0);
}

}  // namespace gpuexpect::detail
