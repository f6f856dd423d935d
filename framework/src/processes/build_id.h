#pragma once

#include <string>

namespace gpuexpect::detail {

// From the linker's build ids of the program and the libraries that it has loaded. The GPU's driver
// is left out, so that it is the same on each machine that runs one build.
std::string BuildIdOfThisProgram();

}  // namespace gpuexpect::detail
