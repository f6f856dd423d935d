// The Python packages under test. A frame's file in one of them has a path that begins with the
// package's name, so that it is the user's even in site-packages. Thread-safe.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// Each ends with a slash.
void SetPackagesUnderTest(const std::vector<std::string>& folders);

// That path, for a file of such a package.
std::optional<std::string> PathInPackage(const std::string& file);

// The way back. The file of any other frame stays as it is.
std::filesystem::path FileOnDisk(const std::string& file_of_frame);

}  // namespace gpuexpect::detail
