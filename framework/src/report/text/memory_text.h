#pragma once

#include <cstdint>
#include <string>

#include "analysis/memory/memory.h"

namespace gpuexpect::detail {

// "That is in 2 of 20 runs." after a line break and `indent`, or nothing if it is in them all.
std::string HowOftenLine(const HowOften& often, const std::string& indent);

// "6 MiB", or a count of page faults.
std::string MemoryNumber(MemoryFigure figure, std::uint64_t amount);

// A line for each place that allocated the memory, and then what may help. Each follows a line
// break and `indent`. `steady` says that the run was not the body's first.
std::string MemoryLines(MemoryFigure figure, const MemoryAmount& amount, bool steady,
                        const std::string& indent);

}  // namespace gpuexpect::detail
