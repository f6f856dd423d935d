// Where the time of a typical pass goes, so that a failure can say what grew.
#pragma once

#include <map>
#include <string_view>

#include "verdict/verdict.h"

namespace gpuexpect::detail {

// A part of the critical path with this in front is work that was ready and had not started.
inline constexpr std::string_view kQueuePart = "queue time of ";

// Adds nothing if no timed pass can be joined to the held pass.
void AddBreakdown(const Trace& trace, std::map<PartKey, double>& parts,
                  std::map<PartKey, Origins>& origins);

}  // namespace gpuexpect::detail
