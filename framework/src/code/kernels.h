// The kernels of a build, each with the functions that it calls.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "code/decoder.h"

namespace gpuexpect::detail {

// Where nvdisasm finds a kernel's lines.
struct CodeOrigin {
  std::filesystem::path cubin;                     // Empty if there are none.
  std::map<std::string, std::uint32_t> functions;  // The numbers of their symbols.
  std::string kernel;                              // Its own symbol.
  std::string container{};                         // The user's file that has it.
};

// For one architecture. It can also be a device function that no kernel here calls by name.
struct CompiledKernel {
  std::string name;        // As a baseline has it.
  std::string parameters;  // Such as "(float*, int)". Empty unless it is overloaded.
  std::string architecture;
  CodeFigures figures;
  std::uint64_t hash = 0;  // These two are not stored.
  CodeOrigin origin{};
};

struct CompiledCode {
  // Sorted. One that several source files have is there once for each.
  std::vector<CompiledKernel> kernels;
  std::map<std::string, std::set<std::string>> compilers;  // By architecture.
  std::set<std::string> unjudged;                          // What is missing from it, and why.

  void Sort();
};

// "sm_90a" gives 90, and what is no such name gives 0.
int ComputeCapabilityIn(const std::string& architecture);

// `decoder` must have learned the cubins.
CompiledCode CodeOf(const std::vector<const CubinFunctions*>& cubins, const Decoder& decoder);

}  // namespace gpuexpect::detail
