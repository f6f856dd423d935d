#pragma once

#include <gpuexpect/detail/call_site.h>

#include <optional>
#include <string>

namespace gpuexpect::detail {

// If nothing was recorded, skips the running test, or fails it under GPUEXPECT_REQUIRE_GPU, and
// leaves it by an exception that GoogleTest swallows.
void LeaveTestUnlessRecorded(const std::optional<std::string>& why_not_recorded, CallSite site);

// Under --gtest_catch_exceptions=0 that exception would end the program, so whoever catches it asks
// this. If it returns true, the test must go on, and what it reports from now on is dropped.
bool StayInTest();

// The same as the first for a machine that gives no counters or samples, and
// GPUEXPECT_REQUIRE_PROFILING.
void LeaveTestUnlessProfiled(const std::optional<std::string>& why_not_profiled, CallSite site);
// Reports as that does, but lets the test go on.
void SkipForLackOfProfiling(const std::string& reason, CallSite site);

// Skips the running test unless it fails, and lets it go on.
void SkipForLackOfEvidence(const std::string& reason, CallSite site);

}  // namespace gpuexpect::detail
