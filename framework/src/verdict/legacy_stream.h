// Which work is on the legacy default stream, where it lands when a launch drops its stream.
#pragma once

#include <vector>

#include "verdict/op_labels.h"
#include "verdict/structure.h"

namespace gpuexpect::detail {

// Adds that section of the structure, and `placed_work`.
void AddLegacyWork(const Trace& trace, OpLabels& label, Snapshot& snapshot);

// The work that both sides have, and that has moved to that stream or away from it. Work that only
// one side has is a change of kernels or transfers, wherever it runs. `actual` is of `now`.
std::vector<StructureChange> MovesOfWork(const Structure& expected, const Structure& actual,
                                         const Snapshot& now);

}  // namespace gpuexpect::detail
