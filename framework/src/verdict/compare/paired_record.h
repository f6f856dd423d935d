// One Record of a test and its twin, over several pairs of processes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "verdict/compare.h"
#include "verdict/compare/figure_changes.h"

namespace gpuexpect::detail {

using TracePair = BothSides<std::shared_ptr<const Trace>>;

struct RecordChange {
  // All times, and the changes of structure, resources and memory that every pair shows.
  Comparison comparison;
  std::optional<std::string> why_no_differences;  // If no pair had the evidence for the latter.
  BothSides<std::optional<double>> drift;         // As DriftOf gives it, if most pairs have one.
  std::optional<std::string> disturbance;         // Likewise.
  TracePair traces;                               // Of one pair. The rest points into them.

  [[nodiscard]] bool Has(Finding finding) const;  // Among its times.
  [[nodiscard]] bool Differs() const;
  // No gain in time makes up for these, and no time shows them.
  [[nodiscard]] bool AddsAWait() const;
  [[nodiscard]] bool AddsALeak() const;
  [[nodiscard]] bool PutsWorkOnAWrongStream() const;
  // It spills more, or has lost occupancy, and is no faster for that.
  [[nodiscard]] bool CostsAKernelResources() const;
  [[nodiscard]] bool AddsAFault() const {
    return AddsAWait() || AddsALeak() || CostsAKernelResources() || PutsWorkOnAWrongStream();
  }
  [[nodiscard]] bool HasRegressed() const { return AddsAFault() || Has(Finding::kRegressed); }
  // The kernels and transfers that NEW has fewer of, unless it has more of any in their place.
  [[nodiscard]] std::vector<StructureChange> VanishedWork() const;

  // Adds to `comparison` what the machine code says of its slower kernels. It runs nvdisasm.
  void ExplainByCode();
};

class PairedRecord {
 public:
  // Throws Error, and CannotJudge if there is nothing to compare or the timing lacks evidence.
  void Add(TracePair traces, const PairRules& rules);

  [[nodiscard]] std::size_t figure_count() const { return figures_.size(); }
  [[nodiscard]] RecordChange Judge(const PairRules& rules, std::size_t figures_in_test) const;

 private:
  struct SideSoFar {
    std::map<std::string, Rate> rates;  // For a kernel that takes 1 us.
    std::vector<double> drifts;
  };

  static void AddSide(const Trace& trace, const Timing& timing, const PairRules& rules,
                      SideSoFar& side);
  void AddTimes(BothSides<Timing> timing);
  void AddDifferences(const TracePair& traces);
  [[nodiscard]] std::vector<KernelRename> Renames() const;

  std::size_t pairs_ = 0;
  PairedFigures figures_;
  BothSides<SideSoFar> sides_;
  std::vector<std::string> disturbances_;
  TracePair traces_;
  std::map<FigureKey, Origins> origins_;
  std::string slow_part_;
  std::optional<Comparison> differences_;
  std::string why_no_differences_;
};

}  // namespace gpuexpect::detail
