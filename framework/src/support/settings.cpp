#include "support/settings.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <strings.h>

#include <cstdlib>

namespace gpuexpect::detail {

std::optional<std::string> TextSetting(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool SwitchSetting(const char* variable) {
  const std::string value = TextSetting(variable).value_or("0");
  for (const char* yes : {"1", "true", "on", "yes"}) {
    if (strcasecmp(value.c_str(), yes) == 0) return true;
  }
  for (const char* no : {"0", "false", "off", "no"}) {
    if (strcasecmp(value.c_str(), no) == 0) return false;
  }
  throw Error(fmt::format("{} is {:?}; set it to 1 or 0", variable, value));
}

std::optional<std::string> FailureUnder(const char* variable, const std::string& reason) {
  if (!SwitchSetting(variable)) return std::nullopt;
  return fmt::format("{} is set, but {}", variable, reason);
}

}  // namespace gpuexpect::detail
