#include "verdict/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "verdict/tolerances.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

// A change is real beyond this many standard errors: 1 in 30,000 for normal noise.
constexpr double kErrorsForAChange = 4;
// However much the passes scatter, a figure that is this many times as bad has regressed.
constexpr double kNoisiest = 3;
// A figure is unchanged when, with 95% confidence, it is worse by less than twice its tolerance.
constexpr double kErrorsForNoChange = 1.645;

// Until a baseline's own processes say otherwise, figures are taken to move between processes by
// this share of their default tolerance. That guess weighs as much as two processes.
constexpr double kAssumedProcessSpread = 1.0 / 6;
constexpr double kWeightOfAssumption = 2;
constexpr double kShiftPerExtraSpread = 0.5;

// A default tolerance grows to three times what the baseline's own processes differ by, but at most
// to three times itself.
constexpr double kProcessSpreadsTolerated = 3;
constexpr double kMostWidening = 3;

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

// The excuse of that sort which reaches furthest in the direction that the figure moved, or null.
const Excuse* Strongest(const std::vector<Excuse>& excuses, bool explains, bool rose) {
  const Excuse* strongest = nullptr;
  double furthest = 0;
  for (const Excuse& excuse : excuses) {
    const double reach = rose ? excuse.shift.most : -excuse.shift.least;
    if (Explains(excuse.reason) != explains || reach <= furthest) continue;
    strongest = &excuse;
    furthest = reach;
  }
  return strongest;
}

void NoteExcuseThatFellShort(const std::vector<Excuse>& excuses, double tolerance,
                             FigureVerdict& verdict) {
  const bool rose = verdict.now > verdict.baseline;
  for (const bool explains : {false, true}) {
    const Excuse* excuse = Strongest(excuses, explains, rose);
    if (excuse != nullptr && (rose ? excuse->shift.most : -excuse->shift.least) > tolerance)
      return verdict.Set(Finding::kRegressed, excuse->reason,
                         "the limit allows that " + excuse->text);
  }
}

class Judge {
 public:
  Judge(const Measurements& baseline, const Timing& timing, const Rules& rules,
        const OtherWork& work)
      : baseline_(baseline), timing_(timing), rules_(rules), work_(work) {}

  // `rule` is the test's own tolerance for the figure, or null.
  void Decide(const FigureKey& key, const ToleranceSpec* rule, FigureVerdict& verdict) const {
    const FigureKind kind = key.kind;
    const Figure& before = baseline_.figures.at(key);
    const Figure& now = timing_.measurements.figures.at(key);
    std::vector<Excuse> excuses = ExcusesFor(key, baseline_, timing_, work_);
    if (kind == FigureKind::kGpuTime) excuses.push_back(OwnRulesForKernels());
    const Shift explained = TowardsWorse(Explained(excuses), kind);
    const Shift doubt = TowardsWorse(Doubted(excuses), kind);
    const double worse = IsRatio(kind) ? -1 : 1;

    const double expected = before.centre + (worse * explained.most);
    const double by_default =
        DefaultTolerance(key, timing_.measurements, baseline_.calibration).At(expected);
    const double asked =
        rule != nullptr ? rule->tolerance.value_or(0) * (IsRatio(kind) ? 1 : expected) : by_default;
    const double widened = rule != nullptr
                               ? asked
                               : std::clamp(kProcessSpreadsTolerated * before.process_spread,
                                            by_default, kMostWidening * by_default);
    const double placement = PlacementAllowance(key, rule);
    const double tolerance = std::max(widened, placement);
    const double error = ErrorOfDifference(before, baseline_.processes, now, by_default);
    const double most_by_chance = expected * (IsRatio(kind) ? 1 - (1 / kNoisiest) : kNoisiest - 1);
    const double margin = std::max(tolerance, std::min(kErrorsForAChange * error, most_by_chance));
    const double change = worse * (now.centre - before.centre);
    const double unexplained = change - explained.most;
    verdict.limit = std::max(0.0, expected + (worse * (doubt.most + margin)));

    const bool rose = now.centre > before.centre;
    const bool up_is_worse = !IsRatio(kind);
    const Excuse noise{
        Reason::kNoise,
        {},
        fmt::format("too noisy: chance moves it by about {:.2g}, and its tolerance is {:.2g}",
                    error, tolerance)};
    const auto set = [&](Finding finding, std::initializer_list<const Excuse*> reasons) {
      const Excuse* first = *std::find_if(reasons.begin(), reasons.end(),
                                          [](const Excuse* one) { return one != nullptr; });
      verdict.Set(finding, first->reason, first->text);
    };
    // A recording with no calibration may as well come from a faster machine.
    const bool calibrated = IsCalibrated(timing_.measurements.calibration);
    const double doubt_about_gain =
        calibrated || before.centre == 0 ? 0 : doubt.most * now.centre / before.centre;
    if (unexplained - doubt.most > margin) {
      verdict.finding = Finding::kRegressed;
      NoteExcuseThatFellShort(excuses, tolerance, verdict);
    } else if (timing_.others_turn_us) {
      verdict.Set(Finding::kUndecided, Reason::kSharedGpu, timing_.WhyDisturbed().value_or(""));
    } else if (unexplained - doubt.least > tolerance ||
               unexplained + (kErrorsForNoChange * error) > 2 * tolerance) {
      // A doubt the other way, such as a faster clock, could be hiding the change.
      const bool by_noise =
          unexplained - doubt.least <= tolerance || unexplained - doubt.most > tolerance;
      set(Finding::kUndecided,
          {by_noise ? &noise : Strongest(excuses, false, up_is_worse == (unexplained > tolerance)),
           &noise});
      verdict.outdated = verdict.code == Reason::kThrottled || verdict.code == Reason::kBacklog ||
                         (verdict.code == Reason::kNoCalibration && calibrated);
    } else if (explained.least + doubt.least - change > margin + doubt_about_gain) {
      verdict.finding = Finding::kImproved;
      verdict.outdated = true;
    } else if (placement > widened && std::abs(explained.Beyond(change)) > widened) {
      verdict.Set(
          Finding::kExplained, Reason::kPlacement,
          fmt::format("where a process has its memory can move it by {:.1f} us", placement));
    } else if (std::abs(change) >
               std::min(asked, asked * before.centre / std::max(expected, 1e-9))) {
      const Excuse chance{Reason::kNoise, {}, "it varies that much by chance"};
      set(Finding::kExplained,
          {Strongest(excuses, true, rose), Strongest(excuses, false, rose), &chance});
    }
  }

 private:
  // A test that gives a tolerance for particular kernels gets just that.
  [[nodiscard]] double PlacementAllowance(const FigureKey& key, const ToleranceSpec* rule) const {
    if (key.kind != FigureKind::kKernelTime || (rule != nullptr && !CoversEveryKernel(*rule)))
      return 0;
    return PlacementShift(baseline_.figures.at(key), timing_.measurements.figures.at(key),
                          baseline_.calibration.kernel_time_us);
  }

  // What a test allows each kernel, it allows their total too.
  [[nodiscard]] Excuse OwnRulesForKernels() const {
    Excuse excuse{Reason::kOwnRule, {}, "the test has its own rule for a kernel's time"};
    for (const auto& [key, now] : timing_.measurements.figures) {
      const ToleranceSpec* rule =
          key.kind == FigureKind::kKernelTime ? RuleFor(rules_, key) : nullptr;
      const auto before = baseline_.figures.find(key);
      if (rule == nullptr || before == baseline_.figures.end()) continue;
      const double change = now.centre - before->second.centre;
      (change > 0 ? excuse.shift.most : excuse.shift.least) +=
          rule->tolerance ? std::min(change, *rule->tolerance * before->second.centre) : change;
    }
    return excuse;
  }

  const Measurements& baseline_;
  const Timing& timing_;
  const Rules& rules_;
  const OtherWork& work_;
};

std::optional<double> CentreIn(const Measurements& measurements, const FigureKey& key) {
  const auto found = measurements.figures.find(key);
  return found != measurements.figures.end() ? std::optional(found->second.centre) : std::nullopt;
}

// A baseline from before the GPU time was a figure still has its kernels' busy time.
std::optional<std::pair<Measurements, Timing>> WithKernelsAsGpuTime(Measurements baseline,
                                                                    Timing now) {
  const auto total = now.measurements.figures.find({FigureKind::kGpuTime});
  if (total == now.measurements.figures.end() || baseline.calibration.kernel_time_us == 0)
    return std::nullopt;
  total->second.centre = now.measurements.calibration.kernel_time_us;
  (baseline.figures[total->first] = total->second).centre = baseline.calibration.kernel_time_us;
  return std::pair(std::move(baseline), std::move(now));
}

std::vector<FigureVerdict> JudgeEach(const Measurements& baseline, const Timing& now,
                                     const Rules& rules, const OtherWork& work) {
  std::set<FigureKey> keys;
  for (const auto& [key, figure] : baseline.figures) keys.insert(key);
  for (const auto& [key, figure] : now.measurements.figures) {
    if (!IsRatio(key.kind) && key.kind != FigureKind::kGpuTime) keys.insert(key);
  }
  const Judge judge(baseline, now, rules, work);
  std::vector<FigureVerdict> verdicts;
  for (const FigureKey& key : keys) {
    FigureVerdict verdict;
    verdict.name = key.Name();
    verdict.kind = key.kind;
    verdict.kernel = key.kernel;
    verdict.baseline = CentreIn(baseline, key);
    verdict.now = CentreIn(now.measurements, key);
    const ToleranceSpec* rule = RuleFor(rules, key);
    if (rule != nullptr && !rule->tolerance) {
      verdict.finding = Finding::kIgnored;
    } else if (verdict.baseline && verdict.now) {
      verdict.origins = ValueOrEmpty(now.origins, key);
      judge.Decide(key, rule, verdict);
    } else if (work.any) {
      continue;
    } else {
      verdict.SetMissing();
      verdict.outdated = true;
    }
    verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace

std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const Rules& rules, const OtherWork& work) {
  if (work.any && baseline.figures.count({FigureKind::kGpuTime}) == 0) {
    if (const auto both = WithKernelsAsGpuTime(baseline, now))
      return JudgeEach(both->first, both->second, rules, work);
  }
  return JudgeEach(baseline, now, rules, work);
}

}  // namespace gpuexpect::detail
