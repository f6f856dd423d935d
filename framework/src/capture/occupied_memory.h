// GPU memory that is held only so that other processes get theirs somewhere else.
#pragma once

#include <cstddef>
#include <memory>

namespace gpuexpect::detail {

// Holds that many of the first GPU's large pages, 2 MiB each, while the result lives. It makes no
// context. Null if there is no GPU, or if it cannot spare them.
std::shared_ptr<void> OccupyGpuPages(std::size_t pages);

}  // namespace gpuexpect::detail
