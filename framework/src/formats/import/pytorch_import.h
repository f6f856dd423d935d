#pragma once

#include <optional>

#include "support/input_file.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// A PyTorch profiler trace as one pass of a whole program, with a gap for each thing it lacks.
// Nothing if the file is no such trace. Throws Error if it is a damaged one.
std::optional<Trace> ImportPyTorchTrace(InputFile& input);

}  // namespace gpuexpect::detail
