// The file that grows while a program is recorded, described in docs/file-formats.md.
#pragma once

#include <cstdint>
#include <filesystem>

#include "formats/trace_text.h"
#include "trace/parts.h"

namespace gpuexpect::detail {

inline constexpr const char* kPartFormat = "gpuexpect trace part";

class PartWriter {
 public:
  explicit PartWriter(std::filesystem::path path) : path_(std::move(path)) {}

  // `part` has one pass. The first replaces the file. Throws Error, and may not be used after that.
  void Append(const Trace& part, const PartPlace& place);

 private:
  std::filesystem::path path_;
  TraceEncoder encode_ = MakeTraceEncoder();
  std::uint64_t bytes_ = 0;
};

// Joins `first` and the parts in the rest of the file. A last one that is cut short is left out,
// since the program can be killed while it writes. Throws Error.
Trace ReadParts(JsonDocument first, InputFile& rest);

}  // namespace gpuexpect::detail
