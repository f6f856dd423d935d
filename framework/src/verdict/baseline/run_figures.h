// The figures that a run leaves for `gpuexpect export`.
#pragma once

#include <filesystem>

#include "verdict/snapshot.h"

namespace gpuexpect::detail {

// In the folder of GPUEXPECT_REPORTS.
inline constexpr const char* kFiguresFolderName = "figures";

// Under that setting, saves a baseline of this run alone, in a folder with this program's name and
// under the file name of `baseline`. Throws Error.
void LeaveFigures(const Snapshot& now, const std::filesystem::path& baseline);

}  // namespace gpuexpect::detail
