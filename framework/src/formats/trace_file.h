// The trace file, described in docs/file-formats.md.
#pragma once

#include <cstdint>
#include <filesystem>

#include "trace/trace.h"

namespace gpuexpect::detail {

class InputFile;

inline constexpr const char* kTraceFormat = "gpuexpect trace";
inline constexpr int kTraceVersion = 5;

// Throws Error, and writes nothing that ReadTrace would refuse.
void SaveTrace(const Trace& trace, const std::filesystem::path& path);

// The file may be in parts. Throws Error. The trace has every index in range and every table in
// order.
Trace ReadTrace(InputFile& file);

// If a running program has left that file in parts, saves it again in one piece. Throws Error.
void JoinPartsIn(const std::filesystem::path& path);

// Throws Error if a trace file of that size could not be read back.
void RequireReadableSize(std::uint64_t bytes, const std::filesystem::path& path);

// The analyses add up durations with no check for overflow. Throws Error if they could not.
void RequireSummableTimes(const Trace& trace, const std::string& file_name);

}  // namespace gpuexpect::detail
