#include "baseline/judge.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "baseline/machine_effect.h"
#include "trace/nearest.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// A change is real beyond this many standard errors: 1 in 30,000 for normal noise.
constexpr double kErrorsForAChange = 4;
// A figure is unchanged when, with 95% confidence, it is worse by less than twice its tolerance.
constexpr double kErrorsForNoChange = 1.645;

// Until a baseline's own processes say otherwise, figures are taken to move between processes by
// this share of their default tolerance. That guess weighs as much as two processes.
constexpr double kAssumedProcessSpread = 1.0 / 6;
constexpr double kWeightOfAssumption = 2;
constexpr double kShiftPerExtraSpread = 0.5;

// After the space, a kernel is named as in a selector.
bool Matches(std::string_view glob, std::string_view figure) {
  if (MatchesGlob(glob, figure)) return true;
  const std::size_t in_glob = glob.find(' ');
  const std::size_t in_figure = figure.find(' ');
  return in_glob != std::string_view::npos && in_figure != std::string_view::npos &&
         MatchesGlob(glob.substr(0, in_glob), figure.substr(0, in_figure)) &&
         MatchesFunction(glob.substr(in_glob + 1), figure.substr(in_figure + 1));
}

// Whether or not this run has them: a full launch queue, for one, leaves out the host time.
std::set<std::string> FigureNames(const Structure& structure) {
  std::set<std::string> names;
  for (const FigureKind kind : Members<FigureKind>()) {
    if (kind != FigureKind::kKernelTime) names.emplace(Word(kind));
  }
  for (const auto& [key, count] : structure) {
    if (key.first != Section::kKernels) continue;
    for (const char* word : WordsFor(KernelFigure{}))
      names.insert(fmt::format("{} {}", word, key.second));
    names.insert(fmt::format("{} {}", kLaunchShapeFigure, key.second));
    names.insert(FigureKey{FigureKind::kKernelTime, key.second}.Name());
  }
  return names;
}

// More passes shrink only the sampling error: all passes of a process share its luck.
double ErrorOfDifference(const Figure& before, std::size_t process_count, const Figure& now,
                         double default_tolerance) {
  const auto processes = static_cast<double>(process_count);
  const double assumed = kAssumedProcessSpread * default_tolerance;
  const double process_variance = ((kWeightOfAssumption * assumed * assumed) +
                                   ((processes - 1) * std::pow(before.process_spread, 2))) /
                                  (kWeightOfAssumption + processes - 1);
  // When the passes scatter more than the baseline's did, whatever disturbs them has probably moved
  // their centre too.
  const double usual_spread =
      before.centre > 0 ? before.spread * now.centre / before.centre : before.spread;
  const double disturbance = kShiftPerExtraSpread * std::max(0.0, now.spread - usual_spread);
  return std::sqrt((process_variance * (1 + (1 / processes))) + (disturbance * disturbance) +
                   std::pow(SamplingError(before), 2) + std::pow(SamplingError(now), 2));
}

// The same range, counted in the direction that is worse.
Shift TowardsWorse(Shift shift, FigureKind kind) {
  return IsRatio(kind) ? Shift{-shift.most, -shift.least} : shift;
}

void Judge(const FigureKey& key, FigureVerdict& verdict, const Measurements& baseline,
           const Timing& timing, std::optional<double> custom_tolerance) {
  const FigureKind kind = key.kind;
  const Figure& before = baseline.figures.at(key);
  const Figure& now = timing.measurements.figures.at(key);
  MachineEffect effect = EffectOn(key, baseline, timing.measurements);
  AddColdCaches(effect, key, baseline, timing);
  const Shift explained = TowardsWorse(effect.explained, kind);
  const Shift doubt = TowardsWorse(effect.doubt, kind);
  const double worse = IsRatio(kind) ? -1 : 1;

  const double expected = before.centre + (worse * explained.most);
  const double by_default = timing.notes.at(key).tolerance.At(expected);
  const double tolerance =
      custom_tolerance ? *custom_tolerance * (IsRatio(kind) ? 1 : expected) : by_default;
  const double error = ErrorOfDifference(before, baseline.processes, now, by_default);
  const double margin = std::max(tolerance, kErrorsForAChange * error);
  const double change = worse * (now.centre - before.centre);
  const double unexplained = change - explained.most;
  verdict.limit = std::max(0.0, expected + (worse * (doubt.most + margin)));

  const bool may_be_worse =
      unexplained > tolerance || unexplained + (kErrorsForNoChange * error) > 2 * tolerance;
  const bool feels_the_cpu = kind != FigureKind::kKernelTime && kind != FigureKind::kLaunchLatency;
  // A recording with no calibration may as well come from a faster machine.
  const bool calibrated = IsCalibrated(timing.measurements.calibration);
  const double doubt_about_gain =
      calibrated || before.centre == 0 ? 0 : doubt.most * now.centre / before.centre;
  if (timing.gpu_shared) {
    verdict.reason = "the GPU is shared with another process";
  } else if (may_be_worse && feels_the_cpu && timing.cpu_contended) {
    verdict.reason = "the CPU is too busy: most passes lost their core";
  } else if (unexplained - doubt.most > margin) {
    verdict.finding = Finding::kRegressed;
  } else if (unexplained - doubt.least > tolerance && doubt.least != doubt.most) {
    verdict.reason = effect.reason;
    verdict.outdated = calibrated;
  } else if (may_be_worse) {
    verdict.reason =
        fmt::format("too noisy: chance moves it by about {:.2g}, and its tolerance is {:.2g}",
                    error, tolerance);
  } else if (explained.least + doubt.least - change > margin + doubt_about_gain) {
    verdict.finding = Finding::kImproved;
  }
  if (!verdict.reason.empty()) verdict.finding = Finding::kUndecided;
  verdict.outdated |= verdict.finding == Finding::kImproved;
}

std::optional<double> CentreIn(const Measurements& measurements, const FigureKey& key) {
  const auto found = measurements.figures.find(key);
  return found != measurements.figures.end() ? std::optional(found->second.centre) : std::nullopt;
}

}  // namespace

const ToleranceSpec* RuleFor(const std::vector<ToleranceSpec>& rules, const std::string& figure) {
  const auto rule = std::find_if(rules.rbegin(), rules.rend(), [&](const ToleranceSpec& one) {
    return Matches(one.glob, figure);
  });
  return rule != rules.rend() ? &*rule : nullptr;
}

std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const std::vector<ToleranceSpec>& rules) {
  std::set<FigureKey> keys;
  for (const auto& [key, figure] : baseline.figures) keys.insert(key);
  for (const auto& [key, notes] : now.notes) {
    if (!IsRatio(key.kind)) keys.insert(key);
  }
  std::vector<FigureVerdict> verdicts;
  for (const FigureKey& key : keys) {
    FigureVerdict& verdict = verdicts.emplace_back();
    verdict.name = key.Name();
    verdict.kind = key.kind;
    verdict.kernel = key.kernel;
    verdict.baseline = CentreIn(baseline, key);
    verdict.now = CentreIn(now.measurements, key);
    const ToleranceSpec* rule = RuleFor(rules, verdict.name);
    if (rule != nullptr && !rule->tolerance) {
      verdict.finding = Finding::kIgnored;
    } else if (verdict.baseline && verdict.now) {
      verdict.origins = now.notes.at(key).origins;
      Judge(key, verdict, baseline, now, rule != nullptr ? rule->tolerance : std::nullopt);
    } else {
      verdict.finding = Finding::kUndecided;
      verdict.reason =
          verdict.now ? "the baseline does not have it" : "the recording does not have it";
      verdict.outdated = true;
    }
  }
  return verdicts;
}

void CheckRules(const std::vector<ToleranceSpec>& rules, const Structure& structure,
                const Measurements& now) {
  if (rules.empty()) return;
  std::set<std::string> names = FigureNames(structure);
  for (const auto& [key, figure] : now.figures) names.insert(key.Name());
  for (const ToleranceSpec& rule : rules) {
    if (rule.tolerance && (*rule.tolerance <= 0 || !std::isfinite(*rule.tolerance))) {
      throw Error(
          fmt::format("the tolerance {} is not above 0. Give 0.05 for 5%", *rule.tolerance));
    }
    const auto matches = [&](const std::string& name) { return Matches(rule.glob, name); };
    if (!now.figures.empty() && std::none_of(names.begin(), names.end(), matches)) {
      throw Error(fmt::format("no figure matches {:?}. {}", rule.glob,
                              Nearest(rule.glob, names, "figures")));
    }
  }
}

}  // namespace gpuexpect::detail
