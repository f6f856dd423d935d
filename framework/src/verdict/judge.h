// Whether a timing figure has changed. docs/how-it-works.md gives the rules in words.
#pragma once

#include <vector>

#include "verdict/excuses.h"
#include "verdict/rules.h"

namespace gpuexpect::detail {

// One verdict for each figure of the baseline, and each time that it lacks. With other work, only
// for the figures that both have.
std::vector<FigureVerdict> JudgeTiming(const Measurements& baseline, const Timing& now,
                                       const Rules& rules, const OtherWork& work = {});

}  // namespace gpuexpect::detail
