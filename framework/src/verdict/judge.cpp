#include "verdict/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "verdict/scaling.h"
#include "verdict/tolerances.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

class Judge {
 public:
  Judge(const Measurements& baseline, const Timing& timing, const Rules& rules, Confirmed confirmed,
        const OtherWork& work)
      : baseline_(baseline),
        timing_(timing),
        rules_(rules),
        work_(work),
        has_few_processes_(confirmed == Confirmed::kInFewer || baseline.processes < kProcesses) {}

  // `rule` is the test's own tolerance for the figure, or null.
  void Decide(const FigureKey& key, const ToleranceSpec* rule, FigureVerdict& verdict) const {
    const Figure& before = baseline_.figures.at(key);
    const double now = timing_.measurements.figures.at(key).typical;
    const double tolerance = ToleranceFor(key, baseline_, rule, has_few_processes_);
    const bool lower_is_worse = IsRatio(key.kind);
    const auto worse_by = [&](const Reading& reading) {
      return lower_is_worse ? before.least - reading.high() : reading.low() - before.most;
    };
    const Reading reading = Read(key, UnknownSpeed::kSame);
    const double better_by =
        lower_is_worse ? reading.low() - before.most : before.least - reading.high();
    verdict.limit =
        std::max(0.0, now + ((lower_is_worse ? -1 : 1) * (tolerance - worse_by(reading))));

    if (worse_by(reading) > tolerance) {
      const Reading at_worst = Read(key, UnknownSpeed::kFarSlower);
      verdict.finding = Finding::kRegressed;
      if (worse_by(at_worst) <= tolerance) verdict.Set(Finding::kUndecided, at_worst.why());
      if (key.kind == FigureKind::kSlowRun) verdict.slow_part = timing_.slow_part;
    } else if (better_by > kClearly * tolerance && key.kind != FigureKind::kSlowRun) {
      verdict.finding = Finding::kImproved;
      verdict.outdated = true;
    } else if (std::abs(now - before.typical) > ToleranceFor(key, baseline_, rule, false)) {
      verdict.Set(Finding::kExplained, WhyItMoved(before, now, reading, lower_is_worse));
    }
  }

 private:
  [[nodiscard]] std::string WhyItMoved(const Figure& before, double now, const Reading& reading,
                                       bool lower_is_worse) const {
    const double moved = std::abs(now - before.typical);
    const double left =
        std::abs(std::clamp(before.typical, reading.low(), reading.high()) - before.typical);
    const double by_range =
        now > before.typical ? before.most - before.typical : before.typical - before.least;
    const bool is_better = (now > before.typical) == lower_is_worse;
    if (is_better && left > moved / 2 && by_range < moved / 2)
      return "it is better, but not yet clearly";
    if (left < moved / 2 || (!has_few_processes_ && moved - left > by_range)) return reading.why();
    if (has_few_processes_)
      return fmt::format("the limit is wider with fewer than {} processes", kProcesses);
    return fmt::format("the baseline's processes had from {:.4g} to {:.4g}", before.least,
                       before.most);
  }

  [[nodiscard]] Reading Read(const FigureKey& key, UnknownSpeed unknown) const {
    const Measurements& run = timing_.measurements;
    Reading reading =
        ScaledTo(baseline_, key, run, run.figures.at(key).typical, unknown, timing_.cpu_contended);
    reading.Allow(RoomOfAnotherCardUs(key, unknown),
                  "the baseline is from another card of this model, and cards differ that much");
    const bool is_whole = IsOfAWholeRun(key.kind);
    if (is_whole || key.kind == FigureKind::kGpuTime || key.kind == FigureKind::kSiteTime)
      reading.Allow(ToleratedWorkUs(key), "the test has its own rule for a part of it");
    if (is_whole || key.kind == FigureKind::kHostTime) {
      const double host_us = ValueOrEmpty(baseline_.figures, {FigureKind::kHostTime}).typical;
      reading.Allow(
          work_.tolerated_calls *
              (key.kind == FigureKind::kSpan ? baseline_.calibration.paced_time_us : host_us),
          "there are more calls, within the test's own rule");
    }
    return reading;
  }

  // Each card has other multiprocessors and slices of L2 disabled, and no reference shows what that
  // costs a given kernel. It is taken to be the cause only of a trifle of the GPU's time.
  // A kernel follows either that or the clock, so what a slower clock is allowed counts towards it.
  [[nodiscard]] double RoomOfAnotherCardUs(const FigureKey& key, UnknownSpeed unknown) const {
    const std::set<std::string>& cards = timing_.measurements.cards;
    if (!IsGpuTime(key.kind) || work_.recompiled.count(key.subject) != 0 ||
        std::includes(baseline_.cards.begin(), baseline_.cards.end(), cards.begin(), cards.end()))
      return 0;
    const Figure& before = baseline_.figures.at(key);
    const double mhz = timing_.measurements.calibration.gpu_mhz;
    const double by_clock = mhz > 0 ? (baseline_.calibration.gpu_mhz / mhz) - 1 : 0;
    const double share = kGpuShare / kClearly;
    const double most = (share - std::clamp(by_clock, 0.0, share)) * before.typical;
    return unknown == UnknownSpeed::kFarSlower
               ? most
               : std::min(most, kTrifleOfGpuTime * OtherGpuTimeUs(before, baseline_));
  }

  [[nodiscard]] bool IsPartOf(const FigureKey& total, const FigureKey& part) const {
    if (part.kind == FigureKind::kTransferTime) return !IsGpuTime(total.kind);
    if (part.kind != FigureKind::kKernelTime || !part.shape.empty()) return false;
    if (total.kind != FigureKind::kSiteTime) return true;
    const Origins of_site = ValueOrEmpty(timing_.origins, total);
    const Origins of_part = ValueOrEmpty(timing_.origins, part);
    return std::find_first_of(of_site.begin(), of_site.end(), of_part.begin(), of_part.end(),
                              &HaveOneStack) != of_site.end();
  }

  // What a test allows a kernel or a transfer, it allows their totals too.
  [[nodiscard]] double ToleratedWorkUs(const FigureKey& total) const {
    double tolerated = 0;
    for (const auto& [key, now] : timing_.measurements.figures) {
      const ToleranceSpec* rule = RuleFor(rules_, key);
      const bool has_rule = rule != nullptr && !rule->only_timing;
      const bool has_more = work_.tolerated.count(key.subject) != 0;
      if (!(has_rule || has_more) || !IsPartOf(total, key)) continue;
      const double share = has_rule ? rule->tolerance.value_or(HUGE_VAL) : 0;
      const auto found = baseline_.figures.find(key);
      if (found == baseline_.figures.end()) {
        // Nothing says how long an autotuner's choice took, so it may have used all of its share.
        if (work_.autotuned.count(key.subject) != 0)
          tolerated += now.typical - (now.typical / (1 + share));
        continue;
      }
      const Figure& before = found->second;
      const double more =
          has_more && before.launches > 0 ? (now.launches / before.launches) - 1 : 0;
      tolerated +=
          std::max(0.0, std::min(now.typical - before.typical, before.typical * (more + share)));
    }
    return tolerated;
  }

  const Measurements& baseline_;
  const Timing& timing_;
  const Rules& rules_;
  const OtherWork& work_;
  const bool has_few_processes_;
};

}  // namespace

std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const Rules& rules, Confirmed confirmed,
                                       const OtherWork& work) {
  const Judge judge(baseline, now, rules, confirmed, work);
  std::vector<FigureVerdict> verdicts;
  for (const auto& [key, before] : baseline.figures) {
    const auto found = now.measurements.figures.find(key);
    const bool has_it = found != now.measurements.figures.end();
    // One slow run is chance, unless other processes have one too.
    if (key.kind == FigureKind::kSlowRun && (confirmed == Confirmed::kInFewer || !has_it)) continue;
    // A launch shape is judged with the kernel's resources.
    if (!has_it && (work.any || !key.shape.empty())) continue;
    FigureVerdict& verdict = verdicts.emplace_back(FigureVerdict::OfTime(key, before.launches));
    verdict.baseline = before.typical;
    if (has_it) verdict.now = found->second.typical;
    const ToleranceSpec* rule = RuleFor(rules, key);
    if (rule != nullptr && !rule->tolerance) {
      verdict.finding = Finding::kIgnored;
    } else if (has_it) {
      verdict.origins = ValueOrEmpty(now.origins, key);
      judge.Decide(key, rule, verdict);
    } else {
      verdict.SetMissing();
      verdict.outdated = true;
    }
  }
  return verdicts;
}

}  // namespace gpuexpect::detail
