#pragma once

#include <vector>

#include "verdict/baseline.h"

namespace gpuexpect::detail {

// Combines the measurements of one or more single processes, in whatever order they come.
Measurements Pooled(const std::vector<Measurements>& processes);

}  // namespace gpuexpect::detail
