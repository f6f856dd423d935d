// What the ELF file of a loaded module says about its code. This header needs no CUDA Toolkit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuexpect::detail {

// A device function that the compiler placed inside the code of a kernel that calls it.
struct Subroutine {
  std::string_view kernel;  // Both names are mangled.
  std::string_view name;
  std::uint64_t offset = 0;  // From the start of the kernel.
  std::uint64_t size = 0;
};

struct MachineCode {
  std::string_view function;  // Mangled.
  std::string_view bytes;
  bool is_kernel = false;
  std::uint32_t symbol = 0;       // Its number in the symbol table.
  std::uint32_t registers = 0;    // For each thread of a kernel.
  std::uint32_t frame_bytes = 0;  // On the stack, with those of its subroutines.
  // Static. From compute capability 9.0 on, it includes what CUDA reserves, once it is linked.
  std::uint32_t shared_bytes = 0;
  std::uint32_t block_threads = 0;          // Its launch bounds, if it has any.
  std::vector<std::string_view> callees{};  // Those that it calls by name, and are no subroutines.
  std::uint64_t hash = 0;  // Of its bytes, and of those that it reaches in this cubin. 0 if empty.
};

struct DeviceVariable {
  std::string_view name;  // Mangled.
  bool is_constant = false;
};

// Points into the file.
struct Cubin {
  bool is_whole = false;       // Otherwise the file is damaged, or is no cubin.
  bool is_linked = false;      // It is not just relocatable device code.
  int compute_capability = 0;  // Such as 90.
  std::string compiler;  // Such as "13.0.88", or "12.9" from CUDA 12. Empty if it does not say.
  bool has_lines = false;
  bool has_managed_variables = false;
  bool debug_build = false;                 // With nvcc -G, which also switches optimisation off.
  std::vector<std::string_view> functions;  // Mangled.
  std::vector<Subroutine> subroutines;
  // The functions that can launch a kernel or a graph from the device, themselves or through
  // others.
  std::vector<std::string_view> launchers;
  std::vector<MachineCode> code;
  std::vector<DeviceVariable> variables;
};

// The same in every build and release, and never zero. A large library has hundreds of megabytes of
// code, which this reads about as fast as memory gives them.
std::uint64_t HashOfCode(std::string_view bytes);
// As traces and baselines have it.
std::string FingerprintOfCode(std::uint64_t hash);

// NVIDIA does not specify these files, so what is not as expected is left out.
Cubin ReadCubin(std::string_view file);

}  // namespace gpuexpect::detail
