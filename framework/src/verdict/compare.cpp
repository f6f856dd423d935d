#include "verdict/compare.h"

#include <algorithm>
#include <utility>

#include "verdict/judge.h"
#include "verdict/memory.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

bool AnyChange(const std::vector<FigureVerdict>& verdicts) {
  return std::any_of(verdicts.begin(), verdicts.end(), [](const FigureVerdict& verdict) {
    return verdict.finding == Finding::kRegressed || verdict.outdated;
  });
}

std::vector<GrownPart> GrownParts(const Measurements& baseline, const Snapshot& now) {
  constexpr double kClearlyLonger = 1.1;
  std::vector<GrownPart> grown;
  for (const auto& [key, time] : now.timing.measurements.parts) {
    const auto before = baseline.parts.find(key);
    GrownPart part{key, std::nullopt, time, ValueOrEmpty(now.part_origins, key)};
    if (before != baseline.parts.end()) part.baseline = before->second;
    if (time > kClearlyLonger * part.baseline.value_or(0)) grown.push_back(std::move(part));
  }
  std::stable_sort(grown.begin(), grown.end(), [](const GrownPart& a, const GrownPart& b) {
    return a.now - a.baseline.value_or(0) > b.now - b.baseline.value_or(0);
  });
  return grown;
}

}  // namespace

std::vector<const FigureVerdict*> Comparison::Verdicts() const {
  std::vector<const FigureVerdict*> all;
  for (const std::vector<FigureVerdict>* list : {&memory, &kernels.verdicts, &figures}) {
    for (const FigureVerdict& verdict : *list) all.push_back(&verdict);
  }
  return all;
}

Finding Comparison::finding() const {
  if (!structure.changes.empty()) return Finding::kRegressed;
  Finding worst = timing_unchecked || !structure.recording_lacks.empty() ? Finding::kUndecided
                                                                         : Finding::kUnchanged;
  for (const FigureVerdict* verdict : Verdicts()) worst = std::max(worst, verdict->finding);
  return worst == Finding::kExplained ? Finding::kUnchanged : worst;
}

bool Comparison::TimingShowsAChange() const { return timing_unchecked || AnyChange(figures); }

bool Comparison::ShowsAChange() const {
  return !structure.changes.empty() || TimingShowsAChange() || ResourcesShowAChange();
}

bool Comparison::ResourcesShowAChange() const {
  return kernels.resources_unchecked || memory_unchecked || !structure.baseline_lacks.empty() ||
         !structure.recording_lacks.empty() || AnyChange(kernels.verdicts) || AnyChange(memory);
}

Comparison Compare(const Baseline& baseline, const Snapshot& now, const BaselineRules& rules) {
  Comparison comparison;
  const Structure& expected = baseline.StructureFor(now.model);
  const StructureComparison& structure = comparison.structure =
      CompareStructure(expected, now, rules.structure);
  comparison.kernels = CompareKernels(ValueOrEmpty(baseline.kernels, now.model), expected,
                                      now.kernels, rules.figures);
  const StoredMemory memory = ValueOrEmpty(baseline.memory, now.model);
  comparison.memory = JudgeMemory(memory, now.MemoryTotals(), rules.figures);
  comparison.memory_unchecked =
      std::any_of(now.memory.begin(), now.memory.end(),
                  [&](const auto& entry) { return memory.count(entry.first) == 0; });

  const Measurements stored = ValueOrEmpty(baseline.measurements, now.model);
  const bool timed = !now.timing.measurements.figures.empty();
  if (stored.figures.empty()) {
    comparison.timing_unchecked = timed;
  } else if (!timed) {
    comparison.timing_missing = true;
  } else {
    comparison.figures = JudgeTiming(
        stored, now.timing, rules.figures,
        {structure.Differs(), structure.DiffersIn(Section::kBytes), structure.tolerated_growth});
    comparison.processes = stored.processes;
    comparison.grown_parts = GrownParts(stored, now);
  }
  return comparison;
}

Snapshot SnapshotOf(const Contribution& now) {
  Snapshot snapshot;
  snapshot.model = now.model;
  snapshot.structure = now.structure;
  snapshot.kernels.kernels = now.kernels;
  if (now.keeps_counters) snapshot.kernels.why_no_counters = "the candidate has none";
  for (const auto& [figure, total] : now.memory) snapshot.memory[figure].total = total;
  snapshot.timing.measurements = now.measurements;
  return snapshot;
}

Baseline Updated(std::optional<Baseline> baseline, const Contribution& now) {
  Baseline updated =
      baseline ? std::move(*baseline) : Baseline{now.structure, now.model, {}, {}, {}, {}};
  if (updated.structure_model == now.model) {
    updated.structure = now.structure;
    // Other models' own structures stay as they were made.
    updated.overrides.erase(now.model);
    if (updated.overrides.empty()) updated.scope = StructureScope::kWithHelpers;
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
  if (now.memory.empty()) {
    updated.memory.erase(now.model);
  } else {
    updated.memory[now.model] = now.memory;
  }
  // The stored kernels stay if the contribution launches some, but does not describe them.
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
