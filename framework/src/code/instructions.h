// Reads what nvdisasm prints, and says what each instruction counts as.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "code/figures.h"

namespace gpuexpect::detail {

// Points into its line.
struct ListedInstruction {
  std::string_view opcode;  // With its modifiers: "LDG.E.128.CONSTANT".
  std::string_view callee;  // If it calls a function by name.
};

// Nothing for a label, a directive or a comment.
std::optional<ListedInstruction> InstructionOnLine(std::string_view line);

// The figures that it adds one to.
std::vector<CodeFigure> FiguresOfOpcode(std::string_view opcode);

// If that is the symbol of a slow routine that the compiler supplies.
std::optional<CodeFigure> RoutineNamed(std::string_view symbol);

}  // namespace gpuexpect::detail
