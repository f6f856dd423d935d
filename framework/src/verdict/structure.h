// How the structure of a run differs from a baseline's.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "verdict/rules.h"
#include "verdict/snapshot.h"

namespace gpuexpect::detail {

struct StructureChange {
  StructureKey key;
  std::uint64_t baseline = 0;  // Of a range, the end that is nearer to the other side.
  std::uint64_t now = 0;
  Origins
      origins;  // Of what there is more of, or of the work that has lost an edge or its priority.
  double added_us = 0;  // Of a kernel, by how much its time in a run has grown, if that is known.

  [[nodiscard]] double Growth() const {
    return static_cast<double>(now) - static_cast<double>(baseline);
  }
  // Of the baseline's count. Infinite for a new entry.
  [[nodiscard]] double Share() const;
};

// Points into the trace.
struct StructureComparison {
  std::vector<StructureChange> changes;
  std::vector<StructureChange> allowed;    // By the test's rules.
  std::vector<StructureChange> tolerated;  // Those of them that a tolerance bounds.
  // The sections that only one side knows.
  std::set<Section> baseline_lacks;
  std::set<Section> recording_lacks;

  [[nodiscard]] bool Differs() const { return !changes.empty() || !allowed.empty(); }
  [[nodiscard]] bool DiffersIn(Section section) const;
};

StructureComparison CompareStructure(const Structure& expected, const Snapshot& now,
                                     const Rules& rules = {});

// Whether work has moved to the legacy default stream, or has escaped a capture.
bool IsOnAWrongStream(const StructureChange& change);

// Whether one process is enough to show it. Any other may be what an autotuner or a solver does in
// some processes.
bool IsProof(const StructureChange& change);

// Whether an autotuner's choice of kernels can change such an entry.
constexpr bool FollowsTuning(Section section) {
  return section != Section::kWaits && section != Section::kEscapes;
}

// Those that it can, among what the baseline's autotuned functions have done in this run.
std::set<StructureKey> EntriesOfAutotunedSites(const Structure& expected, const Snapshot& now);

// Keeps the changes that `others` has too, in the same direction. A count that varies by itself
// still differs if it is always higher, or always lower.
void KeepThoseIn(const std::vector<StructureChange>& others, std::vector<StructureChange>& changes);

// Whether that change comes with this change of a kernel or a transfer, as its calls and edges do.
bool FollowsFrom(const StructureChange& change, const StructureChange& work);

}  // namespace gpuexpect::detail
