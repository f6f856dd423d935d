// The expectations that the options of `check` and `test` state.
#pragma once

#include <gpuexpect/recording.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace gpuexpect::detail {

struct Check {
  // What it is asked of under --each.
  enum class Subject : std::uint8_t { kAllSteps, kEachStep, kSamples };

  std::string title;
  Subject subject = Subject::kAllSteps;
  std::function<Verdict(const Recording&)> judge;
};

// Throws Error for an option that makes no sense, and if there is nothing to check.
std::vector<Check> ChecksFor(const CheckArguments& arguments);

}  // namespace gpuexpect::detail
