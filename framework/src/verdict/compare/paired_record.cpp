#include "verdict/compare/paired_record.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <set>
#include <utility>

#include "analysis/timing/statistics.h"
#include "verdict/compare/statistics.h"
#include "verdict/drift.h"
#include "verdict/onlookers.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

// The span shows what the other figures cost.
bool IsPaired(FigureKind kind) {
  return IsOfAWholeRun(kind) || IsHostTime(kind) || kind == FigureKind::kGpuTime ||
         kind == FigureKind::kKernelTime;
}

// Empty if it has no such figure.
std::vector<double> TimesOf(const Timing& timing, const FigureKey& key) {
  constexpr double kShortestUs = 0.001;
  std::vector<double> times = ValueOrEmpty(timing.samples, key);
  for (double& time : times) time = std::max(time, kShortestUs);
  return times;
}

// A CPU core's speed changes by a third from one hundredth of a second to the next. So each pass is
// set against the other side's of the same number, which ran in the turn before or after.
BothSides<double> TimesOfPair(const std::vector<double>& before, const std::vector<double>& after) {
  std::vector<double> ratios;
  for (std::size_t at = 0; at < std::min(before.size(), after.size()); ++at)
    ratios.push_back(std::log(after[at] / before[at]));
  const double time = MiddleMean(before);
  return {time, time * std::exp(MiddleMean(ratios))};
}

Rate Scaled(const Rate& rate, double factor) {
  return {rate.bytes_per_second * factor, rate.share_of_peak * factor,
          rate.operations_per_second * factor};
}

template <typename Item, typename Keep>
void KeepIf(std::vector<Item>& items, Keep keep) {
  items.erase(std::remove_if(items.begin(), items.end(), std::not_fn(keep)), items.end());
}

bool HasMoved(const FigureVerdict& figure) {
  return figure.finding != Finding::kUnchanged && figure.finding != Finding::kUndecided;
}

// Points into the newer trace.
Comparison DifferencesOf(const TracePair& traces) {
  const Snapshot before = TakeSnapshot(*traces.before);
  Baseline old;
  old.structure = before.structure;
  old.kernels[before.model] = before.kernels.kernels;
  old.memory[before.model] = before.MemoryTotals();
  // Times say here only which kernels are a pair, and which parts have grown.
  old.measurements[before.model] = WorthStoring(before.timing);
  Comparison differences = Compare(old, TakeSnapshot(*traces.after), {});
  differences.figures.clear();
  differences.why_disturbed.reset();
  KeepIf(differences.kernels.verdicts, &HasMoved);
  KeepIf(differences.memory, &HasMoved);
  return differences;
}

void KeepThoseIn(const std::vector<FigureVerdict>& others, std::vector<FigureVerdict>& figures) {
  KeepIf(figures, [&](const FigureVerdict& figure) {
    return std::any_of(others.begin(), others.end(), [&](const FigureVerdict& other) {
      return other.name == figure.name && other.finding == figure.finding;
    });
  });
}

std::optional<double> DriftOfMost(const std::vector<double>& drifts, std::size_t pairs) {
  const auto rising = static_cast<std::size_t>(
      std::count_if(drifts.begin(), drifts.end(), [](double drift) { return drift > 0; }));
  if (4 * std::max(rising, drifts.size() - rising) < 3 * pairs) return std::nullopt;
  return Median(drifts);
}

// One slow run is chance, so it counts only while every pair has one.
bool IsAlwaysSlower(const FigureVerdict& slow_run) {
  const std::vector<double>& changes = slow_run.pairs.changes;
  return !changes.empty() &&
         *std::min_element(changes.begin(), changes.end()) > slow_run.pairs.threshold;
}

// A kernel that takes another's place, launch for launch, is the same launch.
Launches LaunchesIn(const Comparison& comparison) {
  std::map<std::string, double> more;
  for (const StructureChange& change : comparison.structure.changes) {
    if (change.key.first == Section::kKernels) more[change.key.second] = change.Growth();
  }
  for (const KernelRename& rename : comparison.renames)
    more[rename.now] += std::exchange(more[rename.before], 0);
  const auto is_same = [](const auto& entry) { return entry.second == 0; };
  return std::all_of(more.begin(), more.end(), is_same) ? Launches::kSame : Launches::kDiffer;
}

}  // namespace

bool RecordChange::Has(Finding finding) const {
  return std::any_of(comparison.figures.begin(), comparison.figures.end(),
                     [&](const FigureVerdict& figure) { return figure.finding == finding; });
}

bool RecordChange::Differs() const {
  return !comparison.structure.changes.empty() || !comparison.renames.empty() ||
         !comparison.kernels.verdicts.empty() || !comparison.memory.empty();
}

bool RecordChange::AddsAWait() const {
  double more_waits = 0;
  for (const StructureChange& change : comparison.structure.changes) {
    if (change.key.first == Section::kWaits) more_waits += change.Growth();
  }
  return more_waits > 0;
}

bool RecordChange::AddsALeak() const {
  const auto leaks = [](const FigureVerdict& figure) {
    return figure.memory == MemoryFigure::kRetained && figure.finding == Finding::kRegressed;
  };
  return std::any_of(comparison.memory.begin(), comparison.memory.end(), leaks);
}

bool RecordChange::CostsAKernelResources() const {
  const std::vector<FigureVerdict>& verdicts = comparison.kernels.verdicts;
  std::set<std::string> faster;
  for (const FigureVerdict& time : comparison.figures) {
    if (time.finding == Finding::kImproved && time.shape.empty()) faster.insert(time.kernel);
  }
  return std::any_of(verdicts.begin(), verdicts.end(), [&](const FigureVerdict& one) {
    return one.finding == Finding::kRegressed && faster.count(one.kernel) == 0 &&
           (one.figure == KernelFigure::kLocalBytes ||
            one.figure == KernelFigure::kTheoreticalOccupancy);
  });
}

bool RecordChange::PutsWorkOnAWrongStream() const {
  const std::vector<StructureChange>& changes = comparison.structure.changes;
  return std::any_of(changes.begin(), changes.end(), &IsOnAWrongStream);
}

std::vector<StructureChange> RecordChange::VanishedWork() const {
  std::vector<StructureChange> vanished;
  for (const StructureChange& change : comparison.structure.changes) {
    if (!CountsWork(change.key.first)) continue;
    if (change.now > change.baseline) return {};
    vanished.push_back(change);
  }
  return vanished;
}

void RecordChange::ExplainByCode() {
  if (why_no_differences || !Has(Finding::kRegressed)) return;
  KernelSnapshot before = TakeSnapshot(*traces.before).kernels;
  AddMachineCode(before, before.kernels);
  AddCodeReasons(before.kernels, TakeSnapshot(*traces.after).kernels, comparison);
}

void PairedRecord::Add(TracePair traces, const PairRules& rules) {
  for (auto* side : {&traces.before, &traces.after}) {
    if (auto without = WithoutOnlookers(**side)) *side = std::move(without);
  }
  if (traces.before->device.model != traces.after->device.model) {
    throw CannotJudge("OLD ran on " + traces.before->device.model + ", and NEW on " +
                      traces.after->device.model);
  }
  const BothSides<Timing> timing{MeasureTiming(*traces.before), MeasureTiming(*traces.after)};
  if (timing.before.samples.empty() != timing.after.samples.empty()) {
    throw CannotJudge(std::string(timing.before.samples.empty() ? "OLD" : "NEW") +
                      " has no timed pass with work on the GPU, and the other side has");
  }
  AddSide(*traces.before, timing.before, rules, sides_.before);
  AddSide(*traces.after, timing.after, rules, sides_.after);
  const bool had_differences = differences_.has_value();
  AddDifferences(traces);
  AddTimes(timing);
  ++pairs_;
  if (!differences_ && figures_.empty()) throw CannotJudge(why_no_differences_);
  if (!had_differences) {
    traces_ = traces;
    origins_ = timing.after.origins;
    slow_part_ = timing.after.slow_part;
  }
  const std::optional<std::string> why = timing.before.why_disturbed;
  if (why && timing.after.why_disturbed) disturbances_.push_back(*why);
}

void PairedRecord::AddSide(const Trace& trace, const Timing& timing, const PairRules& rules,
                           SideSoFar& side) {
  for (const auto& [kernel, rate] : RatesOf(trace, timing.measurements)) {
    side.rates[kernel] =
        Scaled(rate, timing.measurements.figures.at({FigureKind::kKernelTime, kernel}).typical);
  }
  if (const std::optional<double> drift = DriftOf(timing, 2 * rules.gpu_threshold))
    side.drifts.push_back(*drift);
}

void PairedRecord::AddTimes(BothSides<Timing> timing) {
  for (const KernelRename& rename : Renames()) Rename(rename, timing.before);
  // A span shows what a loss of overlap costs.
  for (const Timing* side : {&timing.after, &timing.before}) {
    for (const auto& [key, figure] : side->measurements.figures) {
      if (IsPaired(key.kind)) figures_[key].launches = std::max(1.0, figure.launches);
    }
  }
  for (auto& [key, figure] : figures_) {
    const std::vector<double> before = TimesOf(timing.before, key);
    const std::vector<double> after = TimesOf(timing.after, key);
    if (before.empty() || after.empty()) {
      if (!before.empty()) figure.unpaired.before = MiddleMean(before);
      if (!after.empty()) figure.unpaired.after = MiddleMean(after);
      continue;
    }
    const BothSides<double> times = figure.pairs[pairs_] = TimesOfPair(before, after);
    if (key.kind != FigureKind::kSpan) continue;
    const Calibration& parts = timing.before.measurements.calibration;
    const double paced =
        std::min(1.0, std::max(parts.paced_time_us, parts.copy_time_us) / times.before);
    figure.paced_share += (paced - figure.paced_share) / static_cast<double>(figure.pairs.size());
  }
}

void PairedRecord::AddDifferences(const TracePair& traces) try {
  Comparison these = DifferencesOf(traces);
  if (!differences_) {
    differences_ = std::move(these);
    return;
  }
  KeepThoseIn(these.structure.changes, differences_->structure.changes);
  KeepThoseIn(these.kernels.verdicts, differences_->kernels.verdicts);
  KeepThoseIn(these.memory, differences_->memory);
  // Two kernels that are a pair only in some processes, as an autotuner's are, are not compared.
  for (KernelRename& rename : std::exchange(differences_->renames, {})) {
    const auto same = [&](const KernelRename& other) {
      return other.before == rename.before && other.now == rename.now;
    };
    if (std::any_of(these.renames.begin(), these.renames.end(), same)) {
      differences_->renames.push_back(std::move(rename));
      continue;
    }
    for (auto entry = figures_.begin(); entry != figures_.end();)
      entry = entry->first.subject == rename.now ? figures_.erase(entry) : std::next(entry);
  }
} catch (const CannotJudge& error) {
  why_no_differences_ = error.what();
}

std::vector<KernelRename> PairedRecord::Renames() const {
  return differences_ ? differences_->renames : std::vector<KernelRename>();
}

RecordChange PairedRecord::Judge(const PairRules& rules, std::size_t figures_in_test) const {
  RecordChange result;
  result.traces = traces_;
  if (differences_) {
    result.comparison = *differences_;
  } else {
    result.why_no_differences = why_no_differences_;
  }
  std::map<std::string, Rate> old_rates = sides_.before.rates;
  for (const KernelRename& rename : Renames()) {
    if (old_rates.count(rename.before) != 0) old_rates[rename.now] = old_rates[rename.before];
  }
  std::vector<FigureVerdict>& figures = result.comparison.figures;
  figures = JudgeFigures(figures_, rules, figures_in_test, LaunchesIn(result.comparison));
  // The kernel's sum and its resources speak for launches that not every process has.
  KeepIf(figures, [&](const FigureVerdict& figure) {
    return figure.shape.empty() || figure.pairs.changes.size() == pairs_;
  });
  // If every run is slower, so is the slow one.
  const bool has_regressed = std::any_of(figures.begin(), figures.end(), [](const auto& figure) {
    return figure.kind != FigureKind::kSlowRun && figure.finding == Finding::kRegressed;
  });
  KeepIf(figures, [&](const FigureVerdict& figure) {
    return figure.kind != FigureKind::kSlowRun || (!has_regressed && IsAlwaysSlower(figure));
  });
  for (FigureVerdict& figure : figures) {
    const FigureKey key{figure.kind.value_or(FigureKind::kSpan), figure.subject, figure.shape};
    figure.origins = ValueOrEmpty(origins_, key);
    if (key.kind == FigureKind::kSlowRun) figure.slow_part = slow_part_;
    const auto rate = [&](const auto& rates, std::optional<double> us) -> std::optional<Rate> {
      const auto found = rates.find(key.subject);
      if (found == rates.end() || !us || !key.shape.empty()) return std::nullopt;
      return Scaled(found->second, 1 / *us);
    };
    figure.pairs.rate = {rate(old_rates, figure.baseline), rate(sides_.after.rates, figure.now)};
  }
  result.drift = {DriftOfMost(sides_.before.drifts, pairs_),
                  DriftOfMost(sides_.after.drifts, pairs_)};
  if (2 * disturbances_.size() > pairs_) result.disturbance = disturbances_.back();
  return result;
}

}  // namespace gpuexpect::detail
