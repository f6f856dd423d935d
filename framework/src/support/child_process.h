// What it takes to start a test program whose results are for this process alone.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// The arguments that this process began with.
std::vector<std::string> FirstArguments();

// The environment that this process began with, less the settings that choose tests, store results
// or name where it reports. The child reports into that folder.
std::vector<std::string> EnvironmentOfChild(const std::filesystem::path& reports);

// For exec, so it ends in a null. It points into `words`.
std::vector<char*> Pointers(std::vector<std::string>& words);

}  // namespace gpuexpect::detail
