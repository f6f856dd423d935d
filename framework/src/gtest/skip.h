#pragma once

#include <gpuexpect/detail/call_site.h>

#include <optional>
#include <string>

namespace gpuexpect::detail {

// If nothing was recorded, skips the running test, or fails it under GPUEXPECT_REQUIRE_GPU, and
// leaves it by an exception that GoogleTest swallows.
void LeaveTestUnlessRecorded(const std::optional<std::string>& why_not_recorded, CallSite site);

}  // namespace gpuexpect::detail
