// Where kernels spend their time, from the samples of a pass.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

struct Spot {
  std::string file;  // Empty for a whole function, and for code that has no line.
  int line = 0;
  std::string function;  // Demangled.
  std::uint64_t samples = 0;
  std::map<std::string, std::uint64_t> stalls;
};

struct Hotspots {
  Spot whole;
  // Both have the most samples first. Code with no line is one entry for each function.
  std::vector<Spot> lines;
  std::vector<Spot> functions;
  std::set<std::string> kernels_without_lines;
};

// The demangled names of these kernels. Samples are told apart by no more than that.
std::set<std::string> KernelNames(const Pass& pass, const std::vector<Index>& ops);

Hotspots FindHotspots(const Pass& pass, const std::set<std::string>& kernels);

// Throws CannotJudge if samples were lost, are too few, or include other launches than `ops`.
Hotspots RequireHotspots(const Pass& pass, const std::vector<Index>& ops);

}  // namespace gpuexpect::detail
