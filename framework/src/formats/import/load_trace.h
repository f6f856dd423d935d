#pragma once

#include <filesystem>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Reads gpuexpect's own traces and the PyTorch profiler's, gzipped or not. It opens the file once,
// so that may be a pipe. Throws Error.
Trace LoadTrace(const std::filesystem::path& path);

}  // namespace gpuexpect::detail
