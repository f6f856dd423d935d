#pragma once

#include <string>

// With this option and "bare" or "untraced", capture_benchmarks is one side of the LaunchCost
// benchmark: for each line of its input, it prints what a launch costs.
inline constexpr const char* kServeOption = "--serve-launch-costs";
int ServeLaunchCosts(const std::string& side);
