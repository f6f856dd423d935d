// The GPUEXPECT_* environment variables. They are read each time, so a test may change them.
#pragma once

#include <optional>
#include <string>

namespace gpuexpect::detail {

// Nothing if the variable is unset or empty.
std::optional<std::string> TextSetting(const char* variable);

// Throws Error if the value is neither a yes nor a no: a gate must not be off through a typo.
bool SwitchSetting(const char* variable);

// The switches that turn a skip into a failure.
inline constexpr const char* kRequireGpu = "GPUEXPECT_REQUIRE_GPU";
inline constexpr const char* kRequireProfiling = "GPUEXPECT_REQUIRE_PROFILING";

// If that switch is on, the message of the failure that takes the place of a skip for `reason`.
std::optional<std::string> FailureUnder(const char* variable, const std::string& reason);

}  // namespace gpuexpect::detail
