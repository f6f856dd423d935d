// Applying a selector to one pass.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

bool IsCollective(const Op& op);

// For each stream of the pass, whether the selector's `On` lets it through.
std::vector<bool> MatchingStreams(const Pass& pass, const SelectorSpec& selector);

// Indices into pass.ops, ascending. Throws CannotJudge if the selector names a range or a stream
// name that the pass does not have, since a count of zero would then prove nothing.
std::vector<Index> Select(const Pass& pass, const SelectorSpec& selector);

// The same, but matching nothing is CannotJudge too, with the nearest names.
std::vector<Index> SelectSome(const Pass& pass, const SelectorSpec& selector);

// SelectSome, of kernels alone.
std::vector<Index> SelectKernels(const Pass& pass, const SelectorSpec& selector);

// Throws CannotJudge if the two share an operation.
void RequireDisjoint(const std::vector<Index>& a, const SelectorSpec& a_selector,
                     const std::vector<Index>& b, const SelectorSpec& b_selector);

// As the user would write it in C++.
std::string Describe(const SelectorSpec& selector);

// Reads the command line's form, such as "kernels:gemm*". Throws Error.
SelectorSpec ParseSelector(std::string_view text);

}  // namespace gpuexpect::detail
