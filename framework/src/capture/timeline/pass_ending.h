// What every kind of pass does when its calls are over.
#pragma once

#include "trace/trace.h"

namespace gpuexpect::detail {

// Waits, on the calling thread, for the work of every known context. Throws Error if that failed.
void SynchronizeContexts();

// Adds what the whole process lacks.
void AddSharedGaps(Pass& pass);

// A time that is clear of this thread's calls by more than CUPTI's timestamps differ.
Nanos WindowEdge();

}  // namespace gpuexpect::detail
