#pragma once

#include "record/passes.h"

namespace gpuexpect::detail {

// Runs the passes of Record, in turns with the other side if this process is being compared.
// Tracing must be possible.
Trace RunPasses(const RecordPlan& plan, const Body& body, const SteadinessTest& is_steady);

}  // namespace gpuexpect::detail
