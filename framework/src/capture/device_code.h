// What is known of the process's device code. CUPTI shows a module only as it loads, so this is
// kept whether or not a recording is running. Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/name.h"

namespace gpuexpect::detail {

// `for_sampling` also keeps what PlaceInCode needs.
void AddModule(std::string_view cubin, bool for_sampling);

// For a kernel in a graph, whose launch names no function to ask.
void SetLocalBytes(std::string_view symbol, std::uint32_t bytes);

struct KernelCode {
  Name compiler;
  std::optional<std::uint32_t> local_bytes;
};
KernelCode FindKernelCode(std::string_view symbol);

struct CodePlace {
  std::string function;  // Mangled.
  std::string file;      // Empty if there is no line.
  int line = 0;
};
CodePlace PlaceInCode(std::uint64_t cubin_crc, const std::string& symbol, std::uint64_t offset);

}  // namespace gpuexpect::detail
