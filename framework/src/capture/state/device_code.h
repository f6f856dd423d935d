// What is known of the process's device code. CUPTI shows a module only as it loads, so this is
// kept whether or not a recording is running. Thread-safe.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "trace/name.h"

namespace gpuexpect::detail {

// `for_sampling` also keeps what PlaceInCode needs.
void AddModule(std::string_view cubin, bool for_sampling);

// The driver calls that OnModuleCall needs, to learn the handles of those modules.
std::vector<CUpti_CallbackId> ModuleCalls();
void OnModuleCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

// Asks the driver for what CUPTI's kernel records lack, or give only now and then. Returns the
// local memory in bytes a thread. Not for use inside a callback. Throws Error.
std::uint32_t LearnKernel(CUfunction kernel);

struct KernelCode {
  Name compiler;
  Name fingerprint;  // Of its machine code.
  bool debug_build = false;
  bool launches_work = false;
  std::optional<std::uint32_t> local_bytes;
  int shared_carveout = -1;  // The percentage that the kernel asks for, if it does.
};
// Several modules can have a kernel of one name, as Triton's do. `function` says which is meant, if
// it is known. Otherwise the result has only what holds for all of them.
KernelCode FindKernelCode(std::string_view symbol, CUfunction function);

struct CodePlace {
  std::string function;  // Mangled.
  std::string file;      // Empty if there is no line.
  int line = 0;
};
CodePlace PlaceInCode(std::uint64_t cubin_crc, const std::string& symbol, std::uint64_t offset);
// The same in a file with line information, but for the function, which is left as `symbol`.
CodePlace LineInCubin(const std::string& cubin, const std::string& symbol, std::uint64_t offset);

}  // namespace gpuexpect::detail
