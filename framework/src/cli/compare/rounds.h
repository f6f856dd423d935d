// Gives the tests of two programs one pair of processes after another, until each is decided.
#pragma once

#include "cli/compare/twins.h"
#include "support/progress.h"
#include "verdict/compare/paired_test.h"

namespace gpuexpect::detail {

// Adds the tests to `result`, whose rules apply. Throws Interrupted.
void ComparePrograms(const TwinPrograms& twins, const std::vector<std::string>& arguments,
                     const SideSettings& settings, Progress& progress, BuildChange& result);

}  // namespace gpuexpect::detail
