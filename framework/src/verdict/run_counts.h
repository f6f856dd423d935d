// Counts from the runs that nothing has held. Behind gates, queries say "not ready" and caches
// allocate.
#pragma once

#include "verdict/snapshot.h"

namespace gpuexpect::detail {

// Whether it is of interest that only some runs or steps have the entry, and its key if so.
bool CountsInOtherSteps(const StructureKey& key);
StructureKey InOtherSteps(const StructureKey& key);
// The reverse of that. Any other key stays as it is.
StructureKey InItsOwnSection(const StructureKey& key);

// Gives the snapshot the kernels, transfers and calls of the usual timed pass, and what the passes
// have beyond those. It changes nothing for a program, or for a recording of a first run.
void CountInTimedPasses(const Trace& trace, Snapshot& snapshot);

}  // namespace gpuexpect::detail
