#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "baseline/baseline.h"
#include "baseline/snapshot.h"

namespace gpuexpect::detail {

struct StructureChange {
  StructureKey key;
  std::uint64_t baseline = 0;
  std::uint64_t now = 0;
  std::vector<const Call*> origins;
};

struct FigureChange {
  std::string name;
  double baseline = 0;
  double now = 0;
  double limit = 0;  // The worst value that would have passed.
};

struct Comparison {
  std::vector<StructureChange> structure;
  // Timing is compared only when the structure is the same.
  std::vector<FigureChange> regressed;
  bool improved = false;
  bool timing_unchecked = false;  // The baseline has no measurements for this GPU model.

  [[nodiscard]] bool Holds() const { return structure.empty() && regressed.empty(); }
};

// Throws CannotJudge if the baseline has measurements for the GPU and the snapshot has none.
Comparison Compare(const Baseline& baseline, const Snapshot& now);

// Changes only what belongs to the snapshot's GPU model.
Baseline Updated(std::optional<Baseline> baseline, const Snapshot& now);

struct BaselineRequest {
  std::filesystem::path file;
  std::optional<std::filesystem::path> candidate;  // Where to leave the update that was not made.
  bool update = false;
};

// Points into its trace.
struct BaselineResult {
  enum class Status : std::uint8_t { kHolds, kDiffers, kMissing, kUpdated };

  Status status = Status::kHolds;
  std::string model;
  Comparison comparison;
  std::optional<std::filesystem::path> candidate;  // If one was written.
  std::string candidate_error;                     // If that failed.

  [[nodiscard]] bool Passes() const {
    return status == Status::kHolds || status == Status::kUpdated;
  }
};

// Throws CannotJudge on missing evidence, and Error on a file that cannot be read or updated.
BaselineResult CheckBaseline(const Trace& trace, const BaselineRequest& request);

}  // namespace gpuexpect::detail
