#pragma once

#include <cstdint>
#include <string>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// Where a baseline is checked, which decides how its options are spelt.
enum class Front : std::uint8_t { kTest, kCommand };

// For a failure that looks like a solver's or an autotuner's own variation, a sentence after a line
// break that says how to let it pass. Otherwise empty.
std::string FittingOptions(const Comparison& comparison, Front front);

}  // namespace gpuexpect::detail
