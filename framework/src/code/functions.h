// The functions of a cubin, reduced to what is needed to count their instructions.
//
// A library has millions of instructions, but only about a thousand forms of them, which differ in
// more than their operands. So nvdisasm is asked only about each form.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "code/figures.h"

namespace gpuexpect::detail {

// Earlier GPUs encode their instructions in another way.
inline constexpr int kOldestComputeCapability = 70;

using Instruction = std::array<std::uint64_t, 2>;
using InstructionForm = std::uint64_t;  // Its opcode and its modifiers.

// Two instructions of each form, so that the one can confirm what the other decodes to.
using FormSamples = std::unordered_map<InstructionForm, std::array<Instruction, 2>>;

struct DeviceFunction {
  std::string symbol;
  std::uint32_t symbol_number = 0;
  bool is_kernel = false;
  std::uint64_t hash = 0;  // Of its machine code.
  CodeFigures figures;     // Only its own resources and its routines.
  std::vector<std::pair<InstructionForm, std::uint32_t>> forms;  // With their counts.
  std::vector<std::string> callees;
};

struct CubinFunctions {
  std::filesystem::path file;  // Where the cubin is. Empty if it has no line tables.
  std::string container;       // The user's file that it came from.
  std::string architecture;    // Such as "sm_90a".
  int compute_capability = 0;
  std::string compiler;  // Such as "13.0.88", or "13.0.88 with -G".
  bool is_linked = false;
  bool has_sine_table = false;
  std::vector<DeviceFunction> functions;  // Without slow routines and NVIDIA's device runtime.
  FormSamples samples;
};

// `file` is where the cubin is, or will be, for its lines to be read. Throws CannotJudge if it is
// damaged.
CubinFunctions ReadFunctions(std::string_view cubin, const std::filesystem::path& file);

}  // namespace gpuexpect::detail
