#pragma once

#include <gpuexpect/findings.h>

#include <vector>

#include "analysis/inefficiencies.h"

namespace gpuexpect::detail {

Advice ExplainLostOverlap(const Pass& pass, const LostOverlap& lost);
std::vector<Advice> ExplainInefficiencies(const Pass& pass, const Inefficiencies& found);

}  // namespace gpuexpect::detail
