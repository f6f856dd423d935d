#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baseline/baseline.h"
#include "baseline/judge.h"
#include "baseline/snapshot.h"

namespace gpuexpect::detail {

struct StructureChange {
  StructureKey key;
  std::uint64_t baseline = 0;
  std::uint64_t now = 0;
  Origins origins;  // Of what there is more of, or of the work that has lost an edge.
};

// Points into the trace.
struct Comparison {
  std::vector<StructureChange> structure;
  // The rest is compared only when the structure is the same.
  KernelComparison kernels;
  std::vector<FigureVerdict> figures;
  bool timing_missing = false;    // The baseline has measurements, and the recording none.
  bool timing_unchecked = false;  // The baseline has no measurements for this GPU model.
  std::size_t processes = 0;      // That the baseline's measurements come from.
  double host_slowdown = 1;

  // That of the figure of most concern.
  [[nodiscard]] Finding finding() const;
  // Whether the baseline would be better for storing this run.
  [[nodiscard]] bool ShowsAChange() const;
  [[nodiscard]] bool TimingShowsAChange() const;
  [[nodiscard]] bool KernelsShowAChange() const;
};

std::vector<StructureChange> CompareStructure(const Structure& expected, const Snapshot& now);

Comparison Compare(const Baseline& baseline, const Snapshot& now,
                   const std::vector<ToleranceSpec>& rules);

// What one GPU model gives to a baseline.
struct Contribution {
  std::string model;
  Structure structure;
  Measurements measurements;
  StoredKernels kernels{};
  // Whether having no figures, or no counters, leaves the stored ones in place.
  bool keeps_timing = false;
  bool keeps_counters = false;
};

// Changes only what belongs to that model.
Baseline Updated(std::optional<Baseline> baseline, const Contribution& now);

}  // namespace gpuexpect::detail
