#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/values.h>

#include <string>
#include <vector>

#include "analysis/waits.h"

namespace gpuexpect::detail {

Wait ExplainWait(const HostWait& found);

// "never waits", or "waits twice:" and a description of each place that does.
std::string WaitsText(const std::vector<Wait>& waits);

// "in cudaStreamSynchronize (at most once)".
std::string Describe(const AllowanceSpec& allowance);

}  // namespace gpuexpect::detail
