// How a run differs from a baseline, with the likeliest cause first.
#pragma once

#include <cstddef>
#include <string>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// "+ cudaMalloc: 0 -> 1", and a line for each place.
std::string ChangePhrase(const StructureChange& change, std::size_t most_places = 4);
// A line for each place, after a line break.
std::string OriginLines(const Origins& origins, std::size_t most_places = 4);

struct ChangeText {
  std::string lines;  // Each after a line break.
  bool leaves_out = false;
};

// What follows from another change is folded, and the rest is cut to fit, unless GPUEXPECT_VERBOSE
// is set. With `now`, it also has the lines of code at fault, and why a kernel has regressed.
ChangeText ChangeLines(const Comparison& comparison, const Snapshot* now,
                       std::size_t most_lines = 24);

}  // namespace gpuexpect::detail
