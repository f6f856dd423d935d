// A recording reduced to what a baseline stores.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/order/direct_edges.h"
#include "trace/trace.h"
#include "verdict/baseline.h"
#include "verdict/kernels.h"
#include "verdict/measure.h"

namespace gpuexpect::detail {

// What the calls of one function have done in the held pass.
struct CallSiteWork {
  std::set<std::string> launches;  // Kernels with their shapes and machine code.
  std::set<StructureKey> entries;
};

// Where the operations of one label are, in the first followed pass that has any.
struct PlacedWork {
  std::uint64_t on_legacy_stream = 0;
  std::uint64_t elsewhere = 0;
  Origins legacy_origins;
  Origins other_origins;
};

// Points into its trace.
struct Snapshot {
  std::string model;
  int compute_capability = 0;
  Structure structure;
  // If that has the counts of timed passes, the same with those of the held pass.
  std::optional<Structure> held_structure;
  std::map<std::string, CallSiteWork> sites;
  std::map<StructureKey, Origins> origins;
  std::map<std::string, Origins>
      edge_ends;  // By an operation's label, and by what follows the arrow in an edge's name.
  std::map<std::string, PlacedWork> placed_work;
  KernelSnapshot kernels;
  std::map<MemoryFigure, MemoryAmount> memory;         // Those that the trace has the evidence for.
  std::map<MemoryFigure, std::string> unknown_memory;  // Those that a block of unknown size hides.
  Timing timing;
  std::map<PartKey, Origins> part_origins;
  bool is_program = false;
  bool is_cold = false;
  bool waits_are_inferred = false;

  [[nodiscard]] StoredMemory MemoryTotals() const;
};

// Whether the entry is left out: a call that only reads a setting, or a wait that unchanged code
// has in one run and not in the next. The calls and transfers behind such a wait are entries
// themselves.
bool IsHarmless(const StructureKey& key, bool waits_are_inferred);

// Throws CannotJudge if evidence for the structure or the timing is missing.
Snapshot TakeSnapshot(const Trace& trace, ImpliedEdges implied = ImpliedEdges::kLeftOut);

}  // namespace gpuexpect::detail
