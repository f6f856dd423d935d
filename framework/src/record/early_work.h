// Work that a held pass let through without need, behind which a wait can hide.
#pragma once

#include <set>

#include "capture/held_run.h"

namespace gpuexpect::detail {

// Whether the work of a launch that itself had to wait counts, as when local memory grows. It is
// excused where a later run, in which the launch does not wait, will hold it.
enum class OwnWork : bool { kExcused, kCounts };

// The streams that had some, leaving out what a stall turned out to need.
std::set<Index> StreamsWithEarlyWork(const HeldRun& run, OwnWork own_work);

// For a run that no further pass can settle: takes away its proof if it has early work.
void AddGapForEarlyWork(HeldRun& run, OwnWork own_work);

}  // namespace gpuexpect::detail
