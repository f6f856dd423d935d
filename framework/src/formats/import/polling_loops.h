#pragma once

#include "trace/trace.h"

namespace gpuexpect::detail {

// For a trace that does not say what a query asked or answered. A long run of queries that lasts
// until GPU work ends becomes a stall, and a short one is left unexplained.
void AddPollingLoops(Pass& pass);

}  // namespace gpuexpect::detail
