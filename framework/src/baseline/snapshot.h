// A recording reduced to what a baseline stores.
#pragma once

#include <map>
#include <string>

#include "analysis/direct_edges.h"
#include "baseline/baseline.h"
#include "baseline/kernels.h"
#include "baseline/measure.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Points into its trace.
struct Snapshot {
  std::string model;
  Structure structure;
  std::map<StructureKey, Origins> origins;
  std::map<std::string, Origins> edge_ends;  // By what follows the arrow in an edge's name.
  KernelSnapshot kernels;
  Timing timing;
  bool is_program = false;
};

// Throws CannotJudge if evidence for any part is missing.
Snapshot TakeSnapshot(const Trace& trace, ImpliedEdges implied = ImpliedEdges::kLeftOut);

}  // namespace gpuexpect::detail
