// CUDA's occupancy calculator, for when there is no GPU to ask.
#pragma once

#include <cstdint>
#include <optional>

#include "code/figures.h"

namespace gpuexpect::detail {

// CUDA takes that much more for each block, from compute capability 8.0 on.
inline constexpr std::uint32_t kReservedSharedBytes = 1024;

// How many of a kernel's warps fit on a multiprocessor, if it has no dynamic shared memory. A
// kernel with no launch bounds is given the blocks that suit its registers, and 256 threads for
// its shared memory. Nothing for a compute capability that is not known here.
std::optional<std::uint32_t> ResidentWarps(const CodeFigures& kernel, int compute_capability);

}  // namespace gpuexpect::detail
