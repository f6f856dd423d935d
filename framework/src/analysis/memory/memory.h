// How much memory a body uses, and which lines allocated it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "trace/recurring.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

enum class MemoryFigure : std::uint8_t {
  kPeakDevice,
  kPeakManaged,  // Part of the device's.
  kPeakPinned,
  kRetained,
  kPoolGrowth,
  kGpuPageFaults,
  kMigrated,
};

constexpr auto WordsFor(MemoryFigure /*figure*/) {
  return std::array{"peak_device_bytes", "peak_managed_bytes", "peak_pinned_bytes",
                    "retained_bytes",    "pool_growth_bytes",  "gpu_page_faults",
                    "migrated_bytes"};
}

// Points into its trace.
struct MemoryAmount {
  struct Share {
    const Call* allocation = nullptr;  // One for each call stack.
    std::uint64_t amount = 0;
  };

  std::uint64_t total = 0;
  std::vector<Share> shares;  // Largest first.
  HowOften often{};
};

// Of one run. If the runs differ, that is the run with the largest amount that recurs.
// Throws CannotJudge if the trace lacks the evidence, and Error for memory that has no peak.
MemoryAmount MeasureMemory(const Trace& trace, MemoryFigure figure);
MemoryFigure PeakOf(MemoryKind kind);

}  // namespace gpuexpect::detail
