#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verdict/code_reasons.h"
#include "verdict/judge.h"
#include "verdict/renames.h"
#include "verdict/structure.h"

namespace gpuexpect::detail {

// A part of a breakdown that takes clearly longer than it did.
struct GrownPart {
  PartKey key;
  std::optional<double> baseline;  // Nothing if it was not among the larger parts.
  double now = 0;
  Origins origins;

  [[nodiscard]] double Growth() const { return now - baseline.value_or(0); }
};

// Points into the trace. Whatever both sides have is compared, even if the structure differs.
struct Comparison {
  StructureComparison structure;
  std::vector<KernelRename> renames;  // Figures are compared across them, under the new names.
  KernelComparison kernels;
  std::vector<FigureVerdict> memory;
  std::vector<FigureVerdict> figures;
  std::vector<GrownPart> grown_parts;              // Most grown first.
  std::map<std::string, CodeReason> code_reasons;  // By kernel, once the verdict is final.
  std::size_t processes = 0;                       // That the baseline's measurements come from.
  bool memory_unchecked = false;   // The baseline has no memory figures for this GPU model.
  bool timing_missing = false;     // The baseline has measurements, and the recording none.
  bool timing_unchecked = false;   // The baseline has no measurements for this GPU model.
  bool resources_unknown = false;  // It has kernel resources, but not for this architecture.
  bool figures_unchecked = false;  // It lacks a kind of time, or has one under an old name.
  std::optional<std::string> why_disturbed;  // Then there are no verdicts on times.

  // Of memory, kernels and timing.
  [[nodiscard]] std::vector<const FigureVerdict*> Verdicts() const;
  // That of most concern. An explained figure counts as unchanged here.
  [[nodiscard]] Finding finding() const;
  // Whether the baseline would be better for storing this run.
  [[nodiscard]] bool ShowsAChange() const;
  [[nodiscard]] bool TimingShowsAChange() const;
  [[nodiscard]] bool ResourcesShowAChange() const;
};

Comparison Compare(const Baseline& baseline, const Snapshot& now, const BaselineRules& rules,
                   Confirmed confirmed = Confirmed::kInFewer);

// Keeps in `all` only what a further process of the same test shows too, and what needs no second
// look: a new wait, or a leak.
void AddProcess(const Comparison& further, Comparison& all);

}  // namespace gpuexpect::detail
