// What every kind of pass does when its calls are over.
#pragma once

#include "capture/timeline/assemble.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Waits, on the calling thread, for the work of every known context. Throws Error if that failed.
void SynchronizeContexts();

// `main_thread` is the one that runs the body.
RoleOfThread ThreadRoles(std::uint32_t main_thread);

// Adds what the whole process lacks.
void AddSharedGaps(Pass& pass);

}  // namespace gpuexpect::detail
