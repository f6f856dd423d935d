#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "verdict/baseline/candidates.h"

namespace gpuexpect::detail {

// What storing the candidates did for one GPU model.
struct Accepted {
  std::string phrase;                    // Such as "NVIDIA H200, 5 processes".
  std::optional<Comparison> comparison;  // With the baseline as it was, if there was one.
};

// Pools the candidates of each GPU model and stores them in the baseline. Returns the models that
// changed. Throws Error, and writes nothing, if one model's candidates disagree.
std::vector<Accepted> Accept(const std::filesystem::path& file,
                             const std::vector<Candidate>& candidates);

}  // namespace gpuexpect::detail
