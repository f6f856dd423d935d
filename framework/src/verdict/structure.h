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
  std::uint64_t baseline = 0;
  std::uint64_t now = 0;
  Origins
      origins;  // Of what there is more of, or of the work that has lost an edge or its priority.

  // Of the baseline's count. Infinite for a new entry.
  [[nodiscard]] double Share() const;
};

// Points into the trace.
struct StructureComparison {
  std::vector<StructureChange> changes;
  std::vector<StructureChange> allowed;  // By the test's rules.
  double tolerated_growth = 0;  // The largest share by which a count grew within its tolerance.
  // The sections that only one side knows.
  std::set<Section> baseline_lacks;
  std::set<Section> recording_lacks;

  [[nodiscard]] bool Differs() const { return !changes.empty() || !allowed.empty(); }
  [[nodiscard]] bool DiffersIn(Section section) const;
};

StructureComparison CompareStructure(const Structure& expected, const Snapshot& now,
                                     const Rules& rules = {});

// Whether that change comes with this change of a kernel or a transfer, as its calls and edges do.
bool FollowsFrom(const StructureChange& change, const StructureChange& work);

}  // namespace gpuexpect::detail
