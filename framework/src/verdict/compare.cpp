#include "verdict/compare.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "verdict/contribution.h"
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
  std::stable_sort(grown.begin(), grown.end(),
                   [](const GrownPart& a, const GrownPart& b) { return a.Growth() > b.Growth(); });
  return grown;
}

// Machine code, and so what it needs, is the same for every GPU of one compute capability. Launch
// shapes and counters can depend on the model.
StoredKernels KernelsFor(const Baseline& baseline, const Snapshot& now) {
  if (baseline.kernels.count(now.model) != 0) return baseline.kernels.at(now.model);
  for (const auto& [model, capability] : baseline.compute_capabilities) {
    if (capability != now.compute_capability || baseline.kernels.count(model) == 0) continue;
    StoredKernels kernels = baseline.kernels.at(model);
    for (auto& [name, kernel] : kernels) {
      kernel.launch_shapes.clear();
      for (const KernelFigure figure : Members<KernelFigure>()) {
        if (IsCounter(figure)) kernel.figures.erase(figure);
      }
    }
    return kernels;
  }
  return {};
}

void CompareMemory(const StoredMemory& stored, const Snapshot& now, const Rules& rules,
                   Comparison& comparison) {
  StoredMemory known = stored;
  for (const auto& [figure, why] : now.unknown_memory) known.try_emplace(figure, 0);
  comparison.memory = JudgeMemory(known, now.MemoryTotals(), rules);
  for (FigureVerdict& verdict : comparison.memory) {
    const auto unknown = now.unknown_memory.find(verdict.memory.value_or(MemoryFigure{}));
    if (unknown == now.unknown_memory.end()) continue;
    if (stored.count(unknown->first) == 0) verdict.baseline.reset();
    if (verdict.finding == Finding::kUndecided) verdict.reason = unknown->second;
    verdict.outdated = false;
  }
  comparison.memory_unchecked =
      std::any_of(now.memory.begin(), now.memory.end(),
                  [&](const auto& entry) { return stored.count(entry.first) == 0; });
}

OtherWork OtherWorkOf(const StructureComparison& structure, const Structure& expected) {
  OtherWork work;
  work.any = structure.Differs();
  double calls = 0;
  for (const auto& [key, count] : expected) {
    if (key.first == Section::kCalls) calls += static_cast<double>(count.least);
  }
  for (const StructureChange& change : structure.tolerated) {
    if (change.now < change.baseline) continue;
    if (CountsWork(change.key.first)) work.tolerated.insert(change.key.second);
    if (change.key.first == Section::kCalls)
      work.tolerated_calls += change.Growth() / std::max(1.0, calls);
  }
  return work;
}

// A figure that has moved in only some processes takes the milder verdict.
void KeepWhatBothShow(const std::vector<FigureVerdict>& further, std::vector<FigureVerdict>& all) {
  std::map<std::string, const FigureVerdict*> by_name;
  for (const FigureVerdict& verdict : further) by_name[verdict.name] = &verdict;
  for (FigureVerdict& verdict : std::exchange(all, {})) {
    const FigureVerdict* other = ValueOrEmpty(by_name, verdict.name);
    const bool is_leak =
        verdict.memory == MemoryFigure::kRetained && verdict.finding == Finding::kRegressed;
    if (verdict.finding <= Finding::kExplained || is_leak ||
        (other != nullptr && other->finding == verdict.finding)) {
      all.push_back(std::move(verdict));
    } else if (other != nullptr) {
      FigureVerdict& milder = all.emplace_back(other->finding < verdict.finding ? *other : verdict);
      if (milder.finding != Finding::kImproved) continue;
      milder.Set(Finding::kExplained, "it varies that much from one process to the next");
      milder.outdated = false;
    }
  }
}

// The labels of the work that an autotuned function has enqueued, in the baseline or now.
std::set<std::string> AutotunedWork(const Structure& expected, const Snapshot& now) {
  std::set<StructureKey> entries = EntriesOfAutotunedSites(expected, now);
  for (const auto& [key, count] : expected) {
    if (count == CountRange::Any()) entries.insert(key);
  }
  std::set<std::string> labels;
  for (const auto& [section, label] : entries) {
    if (CountsWork(section)) labels.insert(label);
  }
  return labels;
}

std::set<std::string> RecompiledKernels(const StoredKernels& before, const StoredKernels& now) {
  std::set<std::string> names;
  for (const auto& [name, kernel] : now) {
    const auto old = before.find(name);
    if (old != before.end() && !old->second.code.empty() && !kernel.code.empty() &&
        old->second.code != kernel.code)
      names.insert(name);
  }
  return names;
}

// An autotuner chooses among kernels that take about as long. So if its function has become faster,
// a kernel that every process had is gone for some other reason.
void AddWorkLostFromAutotunedSites(const Structure& expected, const StoredKernels& before,
                                   const Snapshot& now, Comparison& comparison) {
  for (const FigureVerdict& site : comparison.figures) {
    if (site.kind != FigureKind::kSiteTime || site.finding != Finding::kImproved) continue;
    for (const auto& [name, kernel] : before) {
      const StructureKey key{Section::kKernels, name};
      if (kernel.site == site.subject && ValueOrEmpty(expected, key) == CountRange::Any() &&
          now.structure.count(key) == 0)
        comparison.structure.changes.push_back({key, kernel.Launches(), 0, {}});
    }
  }
}

// Also puts the kernels whose time has moved most first.
void AddTimesOfKernels(const Measurements& before, const Measurements& now,
                       std::vector<StructureChange>& changes) {
  const auto is_kernel = [](const StructureChange& one) {
    return one.key.first == Section::kKernels;
  };
  const auto others = std::stable_partition(changes.begin(), changes.end(), is_kernel);
  std::for_each(changes.begin(), others, [&](StructureChange& change) {
    const FigureKey key{FigureKind::kKernelTime, change.key.second};
    change.added_us = ValueOrEmpty(now.figures, key).typical -
                      (change.baseline > 0 ? ValueOrEmpty(before.figures, key).typical : 0);
  });
  std::stable_sort(changes.begin(), others, [](const auto& a, const auto& b) {
    return std::abs(a.added_us) > std::abs(b.added_us);
  });
}

bool HasDependentLaunch(const Snapshot& now) {
  return std::any_of(now.structure.begin(), now.structure.end(), [](const auto& entry) {
    return entry.first.first == Section::kProgrammaticEdges && entry.first.second != kNoOtherWork;
  });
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
  const bool lacks_evidence =
      timing_unchecked || why_disturbed || resources_unknown || !structure.recording_lacks.empty();
  Finding worst = lacks_evidence ? Finding::kUndecided : Finding::kUnchanged;
  for (const FigureVerdict* verdict : Verdicts()) worst = std::max(worst, verdict->finding);
  return worst == Finding::kExplained ? Finding::kUnchanged : worst;
}

bool Comparison::TimingShowsAChange() const { return timing_unchecked || AnyChange(figures); }

bool Comparison::ShowsAChange() const {
  return !structure.changes.empty() || !renames.empty() || TimingShowsAChange() ||
         ResourcesShowAChange();
}

bool Comparison::ResourcesShowAChange() const {
  return kernels.resources_unchecked || memory_unchecked || !structure.baseline_lacks.empty() ||
         !structure.recording_lacks.empty() || AnyChange(kernels.verdicts) || AnyChange(memory);
}

Comparison Compare(const Baseline& baseline, const Snapshot& now, const BaselineRules& rules,
                   Confirmed confirmed) {
  Comparison comparison;
  Structure expected = baseline.StructureFor(now.model);
  StoredKernels kernels = KernelsFor(baseline, now);
  Measurements stored = ValueOrEmpty(baseline.measurements, now.model);
  comparison.resources_unknown = baseline.compute_capabilities.count(now.model) == 0 &&
                                 kernels.empty() && !baseline.kernels.empty() &&
                                 !now.kernels.kernels.empty();

  comparison.figures_unchecked = FollowRenamedSites(now, expected, kernels, stored);
  StructureComparison& structure = comparison.structure;
  structure = CompareStructure(expected, now, rules.structure);
  comparison.renames = PairKernels(structure.changes, kernels, stored, now);
  // The structure has changed unless the code is the same, but figures are compared in any case.
  for (const bool is_same_code : {true, false}) {
    for (const KernelRename& rename : comparison.renames) {
      if (rename.is_same_code != is_same_code) continue;
      Rename(rename, expected);
      Rename(rename, kernels);
      Rename(rename, stored);
    }
    if (is_same_code && !comparison.renames.empty())
      structure = CompareStructure(expected, now, rules.structure);
  }

  // Without those edges, a dependent launch's wait was measured as running beside its primary.
  if (structure.baseline_lacks.count(Section::kProgrammaticEdges) != 0 && HasDependentLaunch(now))
    stored.figures.erase({FigureKind::kConcurrency});

  KernelSnapshot now_kernels = now.kernels;
  OtherWork work = OtherWorkOf(structure, expected);
  work.autotuned = AutotunedWork(expected, now);
  work.recompiled = RecompiledKernels(kernels, now.kernels.kernels);
  for (const std::string& label : work.autotuned) {
    if (!IsLaunchedAlike(label, kernels, now_kernels.kernels))
      Forget(label, now_kernels.kernels, stored);
  }
  comparison.kernels = CompareKernels(kernels, expected, now_kernels, rules.figures);
  CompareMemory(ValueOrEmpty(baseline.memory, now.model), now, rules.figures, comparison);

  const Timing& timing = now.timing;
  const bool timed = !timing.measurements.figures.empty();
  if (stored.figures.empty()) {
    comparison.timing_unchecked = timed;
  } else if (!timed) {
    comparison.timing_missing = true;
  } else if (timing.why_disturbed) {
    comparison.why_disturbed = timing.why_disturbed;
  } else {
    comparison.figures = JudgeTiming(stored, timing, rules.figures, confirmed, work);
    comparison.figures_unchecked |= stored.figures.count({FigureKind::kSlowRun}) <
                                    timing.measurements.figures.count({FigureKind::kSlowRun});
    comparison.grown_parts = GrownParts(stored, now);
    AddWorkLostFromAutotunedSites(expected, kernels, now, comparison);
    AddTimesOfKernels(stored, timing.measurements, structure.changes);
  }
  if (timed && !stored.figures.empty()) comparison.processes = stored.processes;
  return comparison;
}

void AddProcess(const Comparison& further, Comparison& all) {
  std::vector<StructureChange> confirmed = further.structure.changes;
  std::copy_if(all.structure.changes.begin(), all.structure.changes.end(),
               std::back_inserter(confirmed), &IsProof);
  KeepThoseIn(confirmed, all.structure.changes);
  const auto is_chance = [&](const KernelRename& rename) {
    return std::none_of(further.renames.begin(), further.renames.end(),
                        [&](const KernelRename& other) { return other.now == rename.now; });
  };
  all.renames.erase(std::remove_if(all.renames.begin(), all.renames.end(), is_chance),
                    all.renames.end());
  KeepWhatBothShow(further.kernels.verdicts, all.kernels.verdicts);
  KeepWhatBothShow(further.memory, all.memory);
  if (further.why_disturbed) return;
  if (std::exchange(all.why_disturbed, std::nullopt)) {
    all.figures = further.figures;
    all.grown_parts = further.grown_parts;
  } else {
    KeepWhatBothShow(further.figures, all.figures);
  }
}

}  // namespace gpuexpect::detail
