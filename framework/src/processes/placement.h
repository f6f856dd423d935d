#pragma once

#include <cstddef>
#include <memory>

#include "capture/occupied_memory.h"

namespace gpuexpect::detail {

// The driver gives a program nearly the same memory each time, and the time of some kernels depends
// on which. While the result lives, new processes get other memory for each `nth`.
inline std::shared_ptr<void> ShiftPlacement(std::size_t nth) {
  constexpr std::size_t kMostPages = 128;
  constexpr std::size_t kStride = 49;  // Neighbours lie far apart, and none repeats.
  return OccupyGpuPages(1 + (nth * kStride % kMostPages));
}

}  // namespace gpuexpect::detail
