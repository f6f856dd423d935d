// The GPUEXPECT_* environment variables. They are read each time, so a test may change them.
#pragma once

#include <optional>
#include <string>

namespace gpuexpect::detail {

// Nothing if the variable is unset or empty.
std::optional<std::string> TextSetting(const char* variable);

// Throws Error if the value is neither a yes nor a no: a gate must not be off through a typo.
bool SwitchSetting(const char* variable);

}  // namespace gpuexpect::detail
