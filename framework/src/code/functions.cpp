#include "code/functions.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>

#include "code/cubin.h"
#include "code/elf.h"
#include "code/instructions.h"
#include "code/occupancy.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

// NVIDIA does not document this. Bits 0 to 11 are the opcode, and bits 72 to 104 the modifiers.
// Registers and constants lie between them, and the scheduling comes last.
InstructionForm FormOf(const Instruction& instruction) {
  constexpr std::uint64_t kOpcode = 0xfff;
  constexpr std::uint64_t kModifiers = 0x1'ffff'ffff;
  return (instruction[0] & kOpcode) | (((instruction[1] >> 8U) & kModifiers) << 12U);
}

// A program that launches from the device has it linked into its own cubin.
bool IsOfDeviceRuntime(const MachineCode& code) {
  return Contains(code.function, "cuda_device_runtime_cu") ||
         (!code.is_kernel &&
          StartsWithAny(code.function, {"cuda", "__cudaCDP", "__cudaDevice", "cnprt"}));
}

using Subroutines = std::multimap<std::string_view, Subroutine>;  // By their kernel.

DeviceFunction FunctionOf(const MachineCode& code, const Subroutines& subroutines,
                          CubinFunctions& cubin) {
  DeviceFunction function{
      std::string(code.function), code.symbol, code.is_kernel, code.hash, {}, {}, {}};
  CodeFigures& figures = function.figures;
  const bool has_reserved = cubin.is_linked && cubin.compute_capability >= 90 &&
                            code.shared_bytes >= kReservedSharedBytes;
  figures[CodeFigure::kRegisters] = code.registers;
  figures[CodeFigure::kStackBytes] = code.frame_bytes;
  figures[CodeFigure::kSharedBytes] = code.shared_bytes - (has_reserved ? kReservedSharedBytes : 0);
  figures[CodeFigure::kBlockThreads] = code.block_threads;
  for (const std::string_view callee : code.callees) {
    if (const std::optional<CodeFigure> routine = RoutineNamed(callee)) {
      figures[*routine] = 1;
    } else {
      function.callees.emplace_back(callee);
    }
  }

  std::map<std::uint64_t, std::uint64_t> routines;  // Their sizes, by their offsets.
  for (auto [entry, last] = subroutines.equal_range(code.function); entry != last; ++entry) {
    if (const std::optional<CodeFigure> routine = RoutineNamed(entry->second.name)) {
      figures[*routine] = 1;
      routines[entry->second.offset] = entry->second.size;
    }
  }
  routines[code.bytes.size()] = 0;
  std::unordered_map<InstructionForm, std::uint32_t> counts;
  std::uint64_t at = 0;
  for (const auto& [offset, size] : routines) {
    const std::uint64_t end = std::min<std::uint64_t>(offset, code.bytes.size());
    for (; at + sizeof(Instruction) <= end; at += sizeof(Instruction)) {
      const auto instruction = RecordAt<Instruction>(code.bytes, at);
      const InstructionForm form = FormOf(instruction);
      if (counts[form]++ > 0) continue;
      cubin.samples.try_emplace(form, std::array{instruction, instruction}).first->second[1] =
          instruction;
    }
    at = std::max(at, end + std::min<std::uint64_t>(size, code.bytes.size()));
  }
  function.forms.assign(counts.begin(), counts.end());
  return function;
}

}  // namespace

CubinFunctions ReadFunctions(std::string_view cubin, const std::filesystem::path& file) {
  const Cubin contents = ReadCubin(cubin);
  if (!contents.is_whole) throw CannotJudge("its device code is damaged");
  CubinFunctions read;
  if (contents.has_lines) read.file = file;
  read.compute_capability = contents.compute_capability;
  read.architecture = "sm_" + std::to_string(contents.compute_capability);
  read.compiler = contents.compiler + (contents.debug_build ? " with -G" : "");
  read.is_linked = contents.is_linked;
  read.has_sine_table =
      std::any_of(contents.variables.begin(), contents.variables.end(),
                  [](const DeviceVariable& one) { return Contains(one.name, "__cudart_i2opi_f"); });
  Subroutines subroutines;
  for (const Subroutine& one : contents.subroutines) subroutines.emplace(one.kernel, one);
  for (const MachineCode& code : contents.code) {
    if (!RoutineNamed(code.function) && !IsOfDeviceRuntime(code))
      read.functions.push_back(FunctionOf(code, subroutines, read));
  }
  return read;
}

}  // namespace gpuexpect::detail
