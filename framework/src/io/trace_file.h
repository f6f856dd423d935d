// The trace file, described in docs/file-formats.md.
#pragma once

#include <filesystem>

#include "trace/trace.h"

namespace gpuexpect::detail {

inline constexpr const char* kTraceFormat = "gpuexpect trace";
inline constexpr int kTraceVersion = 3;

// Both throw Error. LoadTrace also reads PyTorch profiler traces, and either kind gzipped. A loaded
// trace has every index in range and every table in order.
void SaveTrace(const Trace& trace, const std::filesystem::path& path);
Trace LoadTrace(const std::filesystem::path& path);

}  // namespace gpuexpect::detail
