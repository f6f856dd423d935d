#pragma once

#include <gpuexpect/record.h>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Runs the passes of Record. Tracing must be possible.
Trace RunPasses(const RecordPlan& plan, const Body& body);

// Runs the body once, for when another tool holds CUPTI.
void RunWithoutTracing(const RecordPlan& plan, const Body& body);

}  // namespace gpuexpect::detail
