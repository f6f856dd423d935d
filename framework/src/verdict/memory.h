// Whether the memory that a body uses has changed. docs/assertions.md gives the rules in words.
#pragma once

#include <vector>

#include "verdict/rules.h"
#include "verdict/verdict.h"

namespace gpuexpect::detail {

// One verdict for each figure of the baseline.
std::vector<FigureVerdict> JudgeMemory(const StoredMemory& baseline, const StoredMemory& now,
                                       const Rules& rules);

}  // namespace gpuexpect::detail
