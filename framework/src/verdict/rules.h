// A test's own rules for figures and for the entries of the structure.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <string>
#include <vector>

#include "verdict/baseline.h"

namespace gpuexpect::detail {

using Rules = std::vector<ToleranceSpec>;

// The last one that matches, or null.
const ToleranceSpec* RuleFor(const Rules& rules, const FigureKey& timing);
// For the name of a figure of memory or of a kernel, or for "SECTION ENTRY".
const ToleranceSpec* RuleFor(const Rules& rules, const std::string& name);

// For a rule that matches the figure. "*" and "kernel_time_us *" name none.
bool NamesTheFigure(const ToleranceSpec& rule, const FigureKey& timing);

// Throws Error if a rule is out of range, or is for no section of the structure.
void CheckRules(const BaselineRules& rules);
// Throws Error, with the nearest names, if a rule matches no figure.
void RequireRulesToMatch(const Rules& figures, const Structure& structure, const Measurements& now);

}  // namespace gpuexpect::detail
