// The page faults and migrations of managed memory, from CUPTI's Unified Memory counters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/timeline/activity.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Before each pass that traces them. CUPTI gives no record of a managed pool's memory until the
// process has also allocated managed memory of the plain kind.
void PrepareForPaging(CUcontext context);

// The first call chooses the counters. Returns why they cannot be traced, if so.
const std::optional<std::string>& WhyNoPaging();

// Gives the pass these as its evidence, summed by the line that allocated the memory.
void AddPaging(const std::vector<PageEvent>& events, Pass& pass);

}  // namespace gpuexpect::detail
