#pragma once

#include <string>
#include <string_view>

#include "report/text/option_text.h"
#include "verdict/baseline/check.h"

namespace gpuexpect::detail {

// "unchanged", "explained" if it passes with a large change, "improved", "undecided" or
// "regressed"; or "changed" for the structure, "missing", "updated" or "collected".
std::string_view VerdictWord(const BaselineResult& result);

// The cause, the differences, the next step and the caller's `notes`, which each follow a line
// break. It is one or two lines for a check that passes.
std::string BaselineText(const BaselineResult& result, Front front, const std::string& notes = "");

// The same as a section of a job summary, folded away if nothing changed.
std::string BaselineMarkdown(const BaselineResult& result, std::string_view title, Front front);

}  // namespace gpuexpect::detail
