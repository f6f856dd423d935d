// What the processes of one GPU model give to a baseline.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verdict/snapshot.h"

namespace gpuexpect::detail {

struct Contribution {
  std::string model;
  Structure structure;
  Measurements measurements;
  StoredKernels kernels{};
  // Whether having no figures, or no counters, leaves the stored ones in place.
  bool keeps_timing = false;
  bool keeps_counters = false;
  StoredMemory memory{};
  int compute_capability = 0;
};

// Of one or more processes of the same code. Disturbed timing is left out. Where the kernels of a
// call site differ among them, its work may have any count, and the site's total is timed. So is
// each of its kernels that they all launch alike, with the same machine code.
Contribution ContributionOf(const std::vector<const Snapshot*>& processes);

// Of one or more, in whatever order they come. Counts and times become ranges, and memory and
// resources the worst of any.
Contribution Merged(const std::vector<Contribution>& parts);

// As far as it is known without the trace.
Snapshot SnapshotOf(const Contribution& now);

// Changes only what belongs to that model.
Baseline Updated(std::optional<Baseline> baseline, const Contribution& now);

// Whether both have that kernel, as often with each shape. Its times can then be compared, although
// an autotuner chose it or its neighbours.
bool IsLaunchedAlike(const std::string& label, const StoredKernels& a, const StoredKernels& b);

// Takes out the figures of a kernel or a kind of transfer.
void Forget(const std::string& label, StoredKernels& kernels, Measurements& measurements);

}  // namespace gpuexpect::detail
