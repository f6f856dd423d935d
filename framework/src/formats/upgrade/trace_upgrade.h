// Reading the trace versions before the current one.
#pragma once

#include <optional>
#include <string_view>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Before version 4, a gap was named for what went wrong and not for what is missing.
std::optional<Evidence> EvidenceOfOldGap(std::string_view word);

// Fills in what a file of that version left unsaid.
void Upgrade(Trace& trace, int version);

}  // namespace gpuexpect::detail
