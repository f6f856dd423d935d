// How long work waits on the GPU after it is ready: submitted, and with all that it is ordered
// after ended. Times are in nanoseconds.
#pragma once

#include <gpuexpect/detail/specs.h>

#include "analysis/timing/schedule.h"

namespace gpuexpect::detail {

// The operation must be in scope.
Nanos QueueTime(const Schedule& schedule, Index op);

struct QueueWait {
  Index op = kNone;  // In the held pass.
  double time = 0;
};

// The selected operation whose median queue time is the longest. Throws CannotJudge.
QueueWait LongestQueueTime(const Trace& trace, const SelectorSpec& selector);

}  // namespace gpuexpect::detail
