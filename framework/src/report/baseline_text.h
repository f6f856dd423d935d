#pragma once

#include <array>
#include <string>
#include <string_view>

#include "baseline/check.h"

namespace gpuexpect::detail {

// Thrust's kernel names run to thousands of characters; the baseline file has them whole.
std::string Clipped(const std::string& name);
// Baseline, now, change and limit.
std::array<std::string, 4> FigureNumbers(const FigureVerdict& figure);
std::string FindingPhrase(const FigureVerdict& figure);
// "+ cudaMalloc: 0 -> 1", and a line for each place.
std::string ChangePhrase(const StructureChange& change);

// "unchanged", "improved", "undecided" or "regressed"; or "changed" for the structure, "missing",
// "updated" or "collected".
std::string_view VerdictWord(const BaselineResult& result);

// The verdict, the differences and the next step. `how_to_update` completes "To accept it, ...".
std::string BaselineText(const BaselineResult& result, std::string_view how_to_update);

// The same as a section of a job summary, folded away if nothing changed.
std::string BaselineMarkdown(const BaselineResult& result, std::string_view title,
                             std::string_view how_to_update);

}  // namespace gpuexpect::detail
