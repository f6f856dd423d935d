// Threads that only look on, such as those with which JAX queries its streams at fixed intervals.
// Whether one of them wakes during a run is chance, so no verdict on a change may depend on it.
#pragma once

#include <memory>

#include "trace/trace.h"

namespace gpuexpect::detail {

// A copy whose detailed passes are as if those threads had slept, or null if they did. It is for
// snapshots, and has no memory accesses.
std::shared_ptr<const Trace> WithoutOnlookers(const Trace& trace);

}  // namespace gpuexpect::detail
