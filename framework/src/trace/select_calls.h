// Applying a call selector to a held pass.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Indices into pass.calls, ascending. Throws CannotJudge where none would prove nothing.
std::vector<Index> SelectCalls(const Pass& pass, const CallSelectorSpec& selector);

// As the user would write it in C++.
std::string Describe(const CallSelectorSpec& selector);

// Reads the command line's form, such as "calls:cudaMalloc*". Nothing for any other text.
std::optional<CallSelectorSpec> ParseCallSelector(std::string_view text);

// By call: whether its thread enqueues work for real while it is capturing. Other threads have
// their own reasons.
std::vector<bool> CaptureEscapes(const Pass& pass);

// Whether a pass that follows its calls enqueues one, by itself or in a graph.
bool HasHostFunction(const Pass& pass);

}  // namespace gpuexpect::detail
