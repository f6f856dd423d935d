#include "verdict/contribution.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "analysis/timing/statistics.h"
#include "verdict/scaling.h"
#include "verdict/structure.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

using MeasurementParts = std::vector<const Measurements*>;

// Each part counts as often as it has processes, up to a whole baseline's.
template <typename Get>
double MedianOfProcesses(const MeasurementParts& parts, const Get& get) {
  std::vector<double> values;
  for (const Measurements* part : parts)
    values.insert(values.end(), std::min(part->processes, kProcesses), get(*part));
  return Rounded(Median(values));
}

// A process counts as a check would: only as far out as it lies however it is scaled.
void SetRange(const FigureKey& key, const MeasurementParts& parts, Measurements& merged) {
  Figure& figure = merged.figures.at(key);
  figure.least = figure.most = figure.typical;
  for (const Measurements* part : parts) {
    const Figure& its = part->figures.at(key);
    figure.least = std::min(figure.least, Rounded(ScaledTo(merged, key, *part, its.least).high()));
    figure.most = std::max(figure.most, Rounded(ScaledTo(merged, key, *part, its.most).low()));
  }
}

// It has the figures that all parts have.
Measurements MergedTimes(const MeasurementParts& parts) {
  if (parts.size() == 1) return *parts.front();
  Measurements merged;
  merged.processes = 0;
  std::map<PartKey, std::vector<double>> breakdown;
  for (const Measurements* part : parts) {
    merged.processes += part->processes;
    merged.cards.insert(part->cards.begin(), part->cards.end());
    merged.driver_version = std::max(merged.driver_version, part->driver_version);
    merged.cupti_version = std::max(merged.cupti_version, part->cupti_version);
    for (const auto& [key, time] : part->parts) breakdown[key].push_back(time);
  }
  for (const auto& [key, each] : breakdown) {
    if (2 * each.size() >= parts.size()) merged.parts[key] = Rounded(Median(each));
  }
  for (const auto& field : kCalibrationFields) {
    merged.calibration.*field.second = MedianOfProcesses(
        parts, [&](const Measurements& part) { return part.calibration.*field.second; });
  }
  for (const auto& entry : parts.front()->figures) {
    const FigureKey& key = entry.first;
    const auto has_it = [&](const Measurements* part) { return part->figures.count(key) != 0; };
    if (!std::all_of(parts.begin(), parts.end(), has_it)) continue;
    for (const auto member :
         {&Figure::typical, &Figure::spread, &Figure::launches, &Figure::crowding}) {
      merged.figures[key].*member = MedianOfProcesses(
          parts, [&](const Measurements& part) { return part.figures.at(key).*member; });
    }
    SetRange(key, parts, merged);
  }
  return merged;
}

std::set<std::string> AutotunedSites(const std::vector<const Snapshot*>& processes) {
  std::set<std::string> autotuned;
  for (const auto& [name, site] : processes.front()->sites) {
    for (const Snapshot* process : processes) {
      if (ValueOrEmpty(process->sites, name).launches != site.launches) autotuned.insert(name);
    }
  }
  return autotuned;
}

}  // namespace

bool IsLaunchedAlike(const std::string& label, const StoredKernels& a, const StoredKernels& b) {
  return a.count(label) != 0 && b.count(label) != 0 &&
         a.at(label).launch_shapes == b.at(label).launch_shapes;
}

void Forget(const std::string& label, StoredKernels& kernels, Measurements& measurements) {
  kernels.erase(label);
  for (const FigureKind kind : {FigureKind::kKernelTime, FigureKind::kTransferTime}) {
    auto& figures = measurements.figures;
    auto figure = figures.lower_bound({kind, label});
    while (figure != figures.end() && figure->first.kind == kind && figure->first.subject == label)
      figure = figures.erase(figure);
  }
}

Contribution ContributionOf(const std::vector<const Snapshot*>& processes) {
  const std::set<std::string> autotuned = AutotunedSites(processes);
  std::vector<Contribution> parts;
  for (const Snapshot* process : processes) {
    const Timing& timing = process->timing;
    Contribution& part = parts.emplace_back(
        Contribution{process->model, process->structure,
                     timing.why_disturbed ? Measurements() : WorthStoring(timing, autotuned),
                     process->kernels.kernels, false, process->kernels.why_no_counters.has_value(),
                     process->MemoryTotals(), process->compute_capability});
    for (const std::string& name : autotuned) {
      part.structure[{Section::kAutotuned, name}] = CountRange::Any();
      for (const StructureKey& key : ValueOrEmpty(process->sites, name).entries) {
        if (FollowsTuning(key.first)) part.structure[key] = CountRange::Any();
      }
    }
    for (const auto& [label, kernel] : processes.front()->kernels.kernels) {
      if (ValueOrEmpty(process->kernels.kernels, label).code != kernel.code &&
          ValueOrEmpty(part.structure, {Section::kKernels, label}) == CountRange::Any())
        Forget(label, part.kernels, part.measurements);
    }
  }
  return Merged(parts);
}

Contribution Merged(const std::vector<Contribution>& parts) {
  Contribution merged{parts.front().model, {}, {}};
  MeasurementParts times;
  std::vector<StoredKernels> kernels;
  for (const Contribution& part : parts) {
    merged.structure.insert(part.structure.begin(), part.structure.end());
    if (!part.measurements.figures.empty()) times.push_back(&part.measurements);
    kernels.push_back(part.kernels);
    for (const auto& [figure, amount] : part.memory)
      merged.memory[figure] = std::max(merged.memory[figure], amount);
    merged.keeps_timing |= part.keeps_timing;
    merged.keeps_counters |= part.keeps_counters;
    merged.compute_capability = std::max(merged.compute_capability, part.compute_capability);
  }
  if (!times.empty()) merged.measurements = MergedTimes(times);
  merged.kernels = Pooled(kernels);
  for (auto& [key, count] : merged.structure) {
    for (const Contribution& part : parts) {
      const CountRange its = ValueOrEmpty(part.structure, key);
      count = {std::min(count.least, its.least), std::max(count.most, its.most)};
    }
    const auto is_alike = [&label = key.second, &merged](const StoredKernels& its) {
      return IsLaunchedAlike(label, its, merged.kernels);
    };
    if (count.least == 0 && CountsWork(key.first) &&
        !std::all_of(kernels.begin(), kernels.end(), is_alike))
      Forget(key.second, merged.kernels, merged.measurements);
  }
  return merged;
}

Snapshot SnapshotOf(const Contribution& now) {
  Snapshot snapshot;
  snapshot.model = now.model;
  snapshot.compute_capability = now.compute_capability;
  snapshot.structure = now.structure;
  snapshot.kernels.kernels = now.kernels;
  if (now.keeps_counters) snapshot.kernels.why_no_counters = "the candidate has none";
  for (const auto& [figure, total] : now.memory) snapshot.memory[figure].total = total;
  snapshot.timing.measurements = now.measurements;
  return snapshot;
}

Baseline Updated(std::optional<Baseline> baseline, const Contribution& now) {
  Baseline updated =
      baseline ? std::move(*baseline) : Baseline{now.structure, now.model, {}, {}, {}, {}, {}};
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
  if (now.compute_capability != 0) updated.compute_capabilities[now.model] = now.compute_capability;
  if (now.memory.empty()) {
    updated.memory.erase(now.model);
  } else {
    updated.memory[now.model] = now.memory;
  }
  // The stored kernels stay if the contribution launches some, but does not describe them.
  const auto is_kernel = [](const auto& entry) {
    return entry.first.first == Section::kKernels && entry.second.least > 0;
  };
  if (!now.kernels.empty()) {
    updated.kernels[now.model] =
        now.keeps_counters ? KeepingCounters(now.kernels, updated.kernels[now.model]) : now.kernels;
  } else if (std::none_of(now.structure.begin(), now.structure.end(), is_kernel)) {
    updated.kernels.erase(now.model);
  }
  return updated;
}

}  // namespace gpuexpect::detail
