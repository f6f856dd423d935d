// The trace file, described in docs/file-formats.md.
#pragma once

#include <filesystem>

#include "trace/trace.h"

namespace gpuexpect::detail {

class InputFile;

inline constexpr const char* kTraceFormat = "gpuexpect trace";
inline constexpr int kTraceVersion = 4;

// Throws Error, and writes nothing that ReadTrace would refuse.
void SaveTrace(const Trace& trace, const std::filesystem::path& path);

// Throws Error. The trace has every index in range and every table in order.
Trace ReadTrace(InputFile& file);

// The analyses add up durations with no check for overflow. Throws Error if they could not.
void RequireSummableTimes(const Trace& trace, const std::string& file_name);

}  // namespace gpuexpect::detail
