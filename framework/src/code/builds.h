// Reads the machine code of programs, libraries, objects, fatbins, cubins and folders of them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "code/kernels.h"

namespace gpuexpect::detail {

using BuildFiles = std::vector<std::filesystem::path>;

// One result for each build, with only the architectures that match the glob. The cubins go into
// `scratch`, where their lines can later be read. Throws Error if a file is missing or damaged, if
// one that is named has no device code, or if NVIDIA's tools are not installed.
std::vector<CompiledCode> ReadBuilds(const std::vector<BuildFiles>& builds,
                                     const std::string& architectures,
                                     const std::filesystem::path& scratch);

}  // namespace gpuexpect::detail
