// What is counted in a kernel's machine code. The counts are of instructions in the code, and not
// of how often those run.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "trace/words.h"

namespace gpuexpect::detail {

class Field;

enum class CodeFigure : std::uint8_t {
  kRegisters,
  kStackBytes,
  kSharedBytes,   // Static, without what CUDA reserves.
  kBlockThreads,  // Its launch bounds, or 0.
  kInstructions,
  // Of global memory, or through a generic address. An asynchronous copy is a load too. Each is
  // twice as wide as the one before.
  kLoads1,
  kLoads2,
  kLoads4,
  kLoads8,
  kLoads16,
  kLoads32,
  kStores1,
  kStores2,
  kStores4,
  kStores8,
  kStores16,
  kStores32,
  kReadOnlyLoads,  // Most loads are also one of these two.
  kPlainLoads,
  kLocalAccesses,
  kSharedAccesses,
  kAtomics,
  kBarriers,
  kBranches,
  kCalls,
  kSpecialFunctions,
  kIntegerDivisions,
  kDoublePrecision,
  kTensorCore,
  kAsyncCopies,
  kTma,
  // Slow routines. Each is 1 if the kernel has it, and its own instructions are not counted.
  kDivision16,
  kDivision64,
  kFloatDivision,
  kDoubleDivision,
  kFloatSquareRoot,
  kDoubleSquareRoot,
  kSineOrCosine,
  kMathRoutine,
};

constexpr auto WordsFor(CodeFigure /*figure*/) {
  return std::array{"registers",
                    "stack_bytes",
                    "shared_bytes",
                    "block_threads",
                    "instructions",
                    "loads_1",
                    "loads_2",
                    "loads_4",
                    "loads_8",
                    "loads_16",
                    "loads_32",
                    "stores_1",
                    "stores_2",
                    "stores_4",
                    "stores_8",
                    "stores_16",
                    "stores_32",
                    "read_only_loads",
                    "plain_loads",
                    "local_accesses",
                    "shared_accesses",
                    "atomics",
                    "barriers",
                    "branches",
                    "calls",
                    "special_functions",
                    "integer_divisions",
                    "double_precision",
                    "tensor_core",
                    "async_copies",
                    "tma",
                    "division_16",
                    "division_64",
                    "float_division",
                    "double_division",
                    "float_square_root",
                    "double_square_root",
                    "sine_or_cosine",
                    "math_routine"};
}

inline constexpr std::size_t kCodeFigureCount = WordsFor(CodeFigure{}).size();
inline constexpr unsigned kAccessWidths = 6;

constexpr bool IsResource(CodeFigure figure) { return figure < CodeFigure::kInstructions; }
constexpr bool IsRoutine(CodeFigure figure) { return figure >= CodeFigure::kDivision16; }

// Of kLoads1 or kStores1, the figure for accesses that are twice as wide, that many times over.
constexpr CodeFigure Widened(CodeFigure narrowest, unsigned doublings) {
  return static_cast<CodeFigure>(static_cast<unsigned>(narrowest) + doublings);
}

class CodeFigures {
 public:
  std::uint32_t& operator[](CodeFigure figure) {
    return values_.at(static_cast<std::size_t>(figure));
  }
  std::uint32_t operator[](CodeFigure figure) const {
    return values_.at(static_cast<std::size_t>(figure));
  }

  // Adds up the counts, and keeps the larger of each resource.
  void Include(const CodeFigures& other);

  bool operator==(const CodeFigures& other) const { return values_ == other.values_; }
  bool operator<(const CodeFigures& other) const { return values_ < other.values_; }

 private:
  std::array<std::uint32_t, kCodeFigureCount> values_{};
};

// The most telling first. A few instructions of no counted kind are no difference, and nor are
// their registers. Moves and integer arithmetic come and go with as little as the address of a
// constant.
std::vector<CodeFigure> DifferingFigures(const CodeFigures& a, const CodeFigures& b);

// As files have them: "registers=32 instructions=120 loads_16=2", without those that are 0.
std::string FiguresText(const CodeFigures& figures);
// Throws Error, which names that place.
CodeFigures ReadCodeFigures(const std::string& text, const Field& place);

}  // namespace gpuexpect::detail
