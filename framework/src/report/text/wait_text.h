#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/values.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/waits/timed_waits.h"
#include "analysis/waits/waits.h"

namespace gpuexpect::detail {

struct WaitRemedy {
  std::string cause;
  std::string fix;
};
// It needs no pass. `or_else` ends the fix for an explicit synchronise, as ", or allow it" would.
WaitRemedy RemedyOf(const HostWait& wait, const std::string& or_else);

Wait ExplainWait(const HostWait& found, const std::optional<EarlyWait>& early = std::nullopt);

// "never waits", or "waits twice:" and a description of each place that does. If the waits are
// `inferred`, having none claims less.
std::string WaitsText(const std::vector<Wait>& waits, bool inferred);

// "in cudaStreamSynchronize (at most once)".
std::string Describe(const AllowanceSpec& allowance);

inline constexpr const char* kWaitsAreInferred =
    "Waits are inferred from the timeline, which misses those in host code and those that found "
    "the GPU idle. For a proof, use `gpuexpect record --hold RANGE`.";

// For a whole program, a line to follow its waits that says what they rest on. Otherwise empty.
std::string EvidenceLine(const Trace& trace);

}  // namespace gpuexpect::detail
