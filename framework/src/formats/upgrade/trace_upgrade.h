// Traces and trace parts of every released version.
#pragma once

#include "formats/trace_text.h"
#include "support/json_file.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Gives `decode` the file with today's keys, and then fills in what its version left unsaid. Throws
// Error.
Trace ReadUpgradedTrace(JsonFile& file, const TraceDecoder& decode);

}  // namespace gpuexpect::detail
