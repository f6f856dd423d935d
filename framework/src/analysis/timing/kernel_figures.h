// The numbers that describe a kernel: its resources, and what the hardware counted.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/words.h"

namespace gpuexpect::detail {

enum class KernelFigure : std::uint8_t {
  kRegisters,
  kLocalBytes,
  kSharedBytes,
  kTheoreticalOccupancy,
  // Counters.
  kInstructions,
  kDramBytes,
  kL2Bytes,
  kSectorsPerRequest,
  kBankConflicts,
  kAchievedOccupancy,
};

constexpr auto WordsFor(KernelFigure /*figure*/) {
  return std::array{"registers",      "local_bytes",       "shared_bytes", "theoretical_occupancy",
                    "instructions",   "dram_bytes",        "l2_bytes",     "sectors_per_request",
                    "bank_conflicts", "achieved_occupancy"};
}

constexpr bool IsCounter(KernelFigure figure) { return figure >= KernelFigure::kInstructions; }

// Whether it runs from 0 to 1, and lower is worse.
constexpr bool IsRatio(KernelFigure figure) {
  return figure == KernelFigure::kTheoreticalOccupancy ||
         figure == KernelFigure::kAchievedOccupancy;
}

// "<<<(128, 128), 256>>>".
std::string ShapeName(const LaunchShape& shape);

// Nothing if the trace does not say.
std::optional<double> ResourceOf(const Op& op, KernelFigure figure);

// The sums over these launches, for each run in which all of them were counted.
std::vector<LaunchCounters> CountersByRun(const Pass& pass, const std::vector<Index>& ops);
// The same, but having none is CannotJudge, with the reason.
std::vector<LaunchCounters> RequireCounters(const Pass& pass, const std::vector<Index>& ops);

// Whether the GPU can count it at all.
bool HasCounter(const std::vector<LaunchCounters>& runs, KernelFigure figure);

struct KernelValue {
  double value = 0;   // For a counter, the median over the runs.
  double spread = 0;  // From the lowest run to the highest.
};
KernelValue CounterOver(const std::vector<LaunchCounters>& runs, KernelFigure figure);

}  // namespace gpuexpect::detail
