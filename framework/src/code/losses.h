// Which changes of a kernel's machine code are losses. docs/machine-code.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "code/figures.h"

namespace gpuexpect::detail {

// One that can be the cause of another comes before it.
enum class LossKind : std::uint8_t {
  kLostUnits,
  kNarrowerAccesses,
  kDoublePrecision,
  kSlowRoutines,
  kLocalMemory,
  kOccupancy,
};

constexpr auto WordsFor(LossKind /*kind*/) {
  return std::array{"lost units",    "narrower accesses", "double precision",
                    "slow routines", "local memory",      "occupancy"};
}

struct CodeLoss {
  LossKind kind{};
  CodeFigure figure{};    // That has got worse.
  CodeFigure shown_by{};  // The instructions that came with it, such as the narrow loads.

  bool operator<(const CodeLoss& other) const {
    return std::tie(kind, figure) < std::tie(other.kind, other.figure);
  }
};

// In their order. Occupancy is left out for a compute capability that is not known, such as 0.
std::vector<CodeLoss> LossesBetween(const CodeFigures& before, const CodeFigures& now,
                                    int compute_capability);

// If its widest loads or stores are gone, and narrower ones that it also had are left. An operand
// that went looks the same, so that counts only for a kernel that is known to be slower.
std::optional<CodeLoss> LostWidestPath(const CodeFigures& before, const CodeFigures& now);

}  // namespace gpuexpect::detail
