#pragma once

#include <gpuexpect/record.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gpuexpect::detail {

struct TimedRuns {
  std::string error;                // If not empty, why there are none.
  std::vector<double> gpu_seconds;  // The GPU's busy time in each.
  std::map<std::string, double> counters;
};

// Both throw Error, rather than return one, when GPUEXPECT_REQUIRE_GPU is set.

// Empty if they are possible.
std::string WhyNoTimedRuns();
// Warms up, then runs the body `count` times.
TimedRuns TimeRuns(const Options& options, const std::function<void()>& body, std::int64_t count);

}  // namespace gpuexpect::detail
