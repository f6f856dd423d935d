#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "baseline/candidates.h"

namespace gpuexpect::detail {

// Pools the candidates of each GPU model and stores them in the baseline. Returns one phrase for
// each model that changed. Throws Error, and writes nothing, if one model's candidates disagree.
std::vector<std::string> Accept(const std::filesystem::path& file,
                                const std::vector<Candidate>& candidates);

}  // namespace gpuexpect::detail
