// Baselines and candidates of every released version.
#pragma once

#include "formats/structure_scope.h"
#include "support/json_file.h"

namespace gpuexpect::detail {

inline constexpr int kBaselineVersion = 4;
inline constexpr int kCandidateVersion = 3;

// Both bring the contents into today's form. They throw Error on damage that is in their way, and
// leave any other to the reader.
StructureScope UpgradeBaseline(JsonFile& file);
void UpgradeCandidate(JsonFile& file);

// Only a new run can change the scope of a structure, and a file says it by its version.
int BaselineVersionFor(StructureScope scope);

}  // namespace gpuexpect::detail
