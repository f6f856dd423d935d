// Finds pinned and managed memory that one thread touches while another puts GPU work on it, or
// waits for such work. Which of the two came first in this run says nothing about the next.
#pragma once

#include <vector>

#include "analysis/races/races.h"

namespace gpuexpect::detail {

// At most one for each touch of a thread's, which is its `first`. Threads are ordered only by
// starting and joining one another, and by OpenMP's parallel regions.
std::vector<Race> FindThreadSharing(const Pass& pass);

}  // namespace gpuexpect::detail
