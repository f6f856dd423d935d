#pragma once

#include <gpuexpect/detail/call_site.h>
#include <gpuexpect/recording.h>

namespace gpuexpect::detail {

// If nothing was recorded, skips the running test, or fails it under GPUEXPECT_REQUIRE_GPU, and
// leaves it by an exception that GoogleTest swallows.
void LeaveTestUnlessRecorded(const Recording& recording, CallSite site);

}  // namespace gpuexpect::detail
