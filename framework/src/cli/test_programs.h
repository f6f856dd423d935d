// The test programs of a build folder, and the tests of a program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// In a build folder. It has a file for each call of gpuexpect_add_test and gpuexpect_add_check in
// each configuration, with a line for each member of TestProgram but the first.
inline constexpr const char* kProgramsFolderName = "gpuexpect-programs";

struct TestProgram {
  std::string name;
  std::string path;  // Empty for gpuexpect_add_check.
  std::string baselines;
  std::string baseline;        // Only for gpuexpect_add_check.
  std::string working_folder;  // Under ctest. Empty if the file does not say.
};

// By name. `folder` is the one named above.
std::vector<TestProgram> ReadTestPrograms(const std::filesystem::path& folder);

// "Suite.Test" for each test in the output of --gtest_list_tests, in the order in which they run.
std::vector<std::string> TestsInListing(const std::string& listing);

}  // namespace gpuexpect::detail
