#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verdict/structure.h"

namespace gpuexpect::detail {

// A part of a breakdown that takes clearly longer than it did.
struct GrownPart {
  PartKey key;
  std::optional<double> baseline;  // Nothing if it was not among the larger parts.
  double now = 0;
  Origins origins;
};

// Points into the trace. Whatever both sides have is compared, even if the structure differs.
struct Comparison {
  StructureComparison structure;
  KernelComparison kernels;
  std::vector<FigureVerdict> memory;
  std::vector<FigureVerdict> figures;
  std::vector<GrownPart> grown_parts;  // Most grown first.
  std::size_t processes = 0;           // That the baseline's measurements come from.
  bool memory_unchecked = false;       // The baseline has no memory figures for this GPU model.
  bool timing_missing = false;         // The baseline has measurements, and the recording none.
  bool timing_unchecked = false;       // The baseline has no measurements for this GPU model.

  // Of memory, kernels and timing.
  [[nodiscard]] std::vector<const FigureVerdict*> Verdicts() const;
  // That of most concern. An explained figure counts as unchanged here.
  [[nodiscard]] Finding finding() const;
  // Whether the baseline would be better for storing this run.
  [[nodiscard]] bool ShowsAChange() const;
  [[nodiscard]] bool TimingShowsAChange() const;
  [[nodiscard]] bool ResourcesShowAChange() const;
};

Comparison Compare(const Baseline& baseline, const Snapshot& now, const BaselineRules& rules);

// What one GPU model gives to a baseline.
struct Contribution {
  std::string model;
  Structure structure;
  Measurements measurements;
  StoredKernels kernels{};
  // Whether having no figures, or no counters, leaves the stored ones in place.
  bool keeps_timing = false;
  bool keeps_counters = false;
  StoredMemory memory{};
};

// As far as it is known without the trace.
Snapshot SnapshotOf(const Contribution& now);

// Changes only what belongs to that model.
Baseline Updated(std::optional<Baseline> baseline, const Contribution& now);

}  // namespace gpuexpect::detail
