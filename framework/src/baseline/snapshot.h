// A recording reduced to what a baseline stores.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "baseline/baseline.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Points into its trace.
struct Snapshot {
  std::string model;
  Structure structure;
  std::map<StructureKey, std::vector<const Call*>> origins;  // One call for each call stack.
  Measurements measurements;  // No figures if the recording has no timed GPU work.
};

// Throws CannotJudge if evidence for any part is missing.
Snapshot TakeSnapshot(const Trace& trace);

}  // namespace gpuexpect::detail
