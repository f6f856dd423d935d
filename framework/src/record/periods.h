// How many runs it takes to meet again what a body does only now and then.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/timing/rule.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// For something that happened in the runs at these positions, which are in order.
std::size_t RunsToMeetAgain(const std::vector<std::size_t>& positions);

// The same for whichever call or kernel the runs differ in. Nothing if they differ only in calls
// that look, such as queries.
std::optional<std::size_t> RunsToMeetEveryDifference(const std::vector<const Pass*>& runs);

}  // namespace gpuexpect::detail
