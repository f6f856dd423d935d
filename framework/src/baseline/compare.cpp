#include "baseline/compare.h"

#include <algorithm>
#include <set>
#include <utility>

#include "baseline/machine_effect.h"

namespace gpuexpect::detail {
namespace {

template <typename Table>
typename Table::mapped_type ValueOrEmpty(const Table& table, const typename Table::key_type& key) {
  const auto found = table.find(key);
  return found != table.end() ? found->second : typename Table::mapped_type{};
}

bool AnyChange(const std::vector<FigureVerdict>& verdicts) {
  return std::any_of(verdicts.begin(), verdicts.end(), [](const FigureVerdict& verdict) {
    return verdict.finding == Finding::kRegressed || verdict.outdated;
  });
}

}  // namespace

std::vector<StructureChange> CompareStructure(const Structure& expected, const Snapshot& now) {
  std::set<StructureKey> keys;
  for (const Structure* structure : {&expected, &now.structure}) {
    for (const auto& entry : *structure) keys.insert(entry.first);
  }
  std::vector<StructureChange> changes;
  for (const StructureKey& key : keys) {
    StructureChange change{key, ValueOrEmpty(expected, key), ValueOrEmpty(now.structure, key), {}};
    constexpr std::string_view kArrow = " -> ";
    if (change.now > change.baseline) {
      change.origins = ValueOrEmpty(now.origins, key);
    } else if (const std::size_t arrow = key.second.rfind(kArrow);
               key.first == Section::kEdges && arrow != std::string::npos) {
      change.origins = ValueOrEmpty(now.edge_ends, key.second.substr(arrow + kArrow.size()));
    }
    if (change.now != change.baseline) changes.push_back(std::move(change));
  }
  return changes;
}

Finding Comparison::finding() const {
  if (!structure.empty()) return Finding::kRegressed;
  Finding worst = timing_unchecked ? Finding::kUndecided : Finding::kUnchanged;
  for (const FigureVerdict& figure : figures) worst = std::max(worst, figure.finding);
  for (const FigureVerdict& figure : kernels.verdicts) worst = std::max(worst, figure.finding);
  return worst;
}

bool Comparison::TimingShowsAChange() const { return timing_unchecked || AnyChange(figures); }

bool Comparison::ShowsAChange() const {
  return !structure.empty() || TimingShowsAChange() || KernelsShowAChange();
}

bool Comparison::KernelsShowAChange() const {
  return kernels.resources_unchecked || AnyChange(kernels.verdicts);
}

Comparison Compare(const Baseline& baseline, const Snapshot& now,
                   const std::vector<ToleranceSpec>& rules) {
  Comparison comparison;
  comparison.structure = CompareStructure(baseline.StructureFor(now.model), now);
  if (!comparison.structure.empty()) return comparison;

  comparison.kernels =
      CompareKernels(ValueOrEmpty(baseline.kernels, now.model), now.kernels, rules);
  const Measurements stored = ValueOrEmpty(baseline.measurements, now.model);
  const bool timed = !now.timing.measurements.figures.empty();
  if (stored.figures.empty()) {
    comparison.timing_unchecked = timed;
  } else if (!timed) {
    comparison.timing_missing = true;
  } else {
    comparison.figures = JudgeTiming(stored, now.timing, rules);
    comparison.processes = stored.processes;
    comparison.host_slowdown =
        HostSlowdown(stored.calibration, now.timing.measurements.calibration);
  }
  return comparison;
}

Baseline Updated(std::optional<Baseline> baseline, const Contribution& now) {
  Baseline updated =
      baseline ? std::move(*baseline) : Baseline{now.structure, now.model, {}, {}, {}};
  if (updated.structure_model == now.model) {
    updated.structure = now.structure;
    // Other models' own structures stay as they were made.
    updated.overrides.erase(now.model);
    updated.by_earlier_rules &= !updated.overrides.empty();
  }
  if (updated.structure == now.structure) {
    updated.overrides.erase(now.model);
  } else {
    updated.overrides[now.model] = now.structure;
  }
  if (!now.measurements.figures.empty()) {
    updated.measurements[now.model] = now.measurements;
  } else if (!now.keeps_timing) {
    updated.measurements.erase(now.model);
  }
  // A version 1 candidate has kernels in its structure alone, and leaves the stored ones as they
  // are.
  const auto is_kernel = [](const auto& entry) { return entry.first.first == Section::kKernels; };
  if (!now.kernels.empty()) {
    updated.kernels[now.model] =
        now.keeps_counters ? KeepingCounters(now.kernels, updated.kernels[now.model]) : now.kernels;
  } else if (std::none_of(now.structure.begin(), now.structure.end(), is_kernel)) {
    updated.kernels.erase(now.model);
  }
  return updated;
}

}  // namespace gpuexpect::detail
