#pragma once

#include <gpuexpect/findings.h>

#include <utility>
#include <vector>

#include "analysis/timing/inefficiencies.h"

namespace gpuexpect::detail {

Advice ExplainLostOverlap(const Pass& pass, const LostOverlap& lost);
// Each with the operation that it is about.
std::vector<std::pair<Advice, Index>> PlacedAdvice(const Pass& pass, const Inefficiencies& found);
std::vector<Advice> ExplainInefficiencies(const Pass& pass, const Inefficiencies& found);

}  // namespace gpuexpect::detail
