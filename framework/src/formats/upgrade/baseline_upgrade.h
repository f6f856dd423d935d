// Baselines and candidates of every released version.
#pragma once

#include "support/json_file.h"

namespace gpuexpect::detail {

inline constexpr int kBaselineVersion = 5;
inline constexpr int kCandidateVersion = 4;

// Both bring the contents into today's form. They throw Error on damage that is in their way, and
// leave any other to the reader.
void UpgradeBaseline(JsonFile& file);
void UpgradeCandidate(JsonFile& file);

}  // namespace gpuexpect::detail
