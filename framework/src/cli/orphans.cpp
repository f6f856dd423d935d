#include "cli/orphans.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <map>
#include <set>
#include <string>

#include "cli/commands.h"
#include "cli/test_programs.h"
#include "support/child_process.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// Empty if it fails.
std::string TestListOf(const std::string& program) try {
  ChildPlan plan{{program, "--gtest_list_tests", "--gtest_filter=*"}};
  plan.output = ChildStream::kKept;
  ChildProcess lister(plan);
  return lister.Wait().status == 0 ? lister.Output() : "";
} catch (const Error& error) {
  fmt::print(stderr, "gpuexpect: {}\n", error.what());
  return "";
}

// As TestPartOf gives them.
std::set<std::string> TestsOf(const std::string& program) {
  std::set<std::string> tests;
  for (const std::string& test : TestsInListing(TestListOf(program))) {
    const std::size_t dot = test.find('.');
    tests.insert(
        TestPartOf(BaselineFileName(test.substr(0, dot), test.substr(dot + 1), "")).value_or(""));
  }
  return tests;
}

// For each folder, the tests of each program that uses it.
using TestsByFolder = std::map<fs::path, std::map<std::string, std::set<std::string>>>;

TestsByFolder ReadPrograms(const fs::path& programs) {
  TestsByFolder folders;
  for (const TestProgram& program : ReadTestPrograms(programs)) {
    // One configuration being built is enough.
    std::set<std::string>& tests =
        folders[fs::weakly_canonical(fs::path(program.baselines) / "")][program.name];
    if (!program.baseline.empty())
      tests.insert(TestPartOf(program.baseline).value_or(program.baseline));
    if (fs::exists(program.path)) tests.merge(TestsOf(program.path));
  }
  return folders;
}

void PrintOrphansIn(const fs::path& folder,
                    const std::map<std::string, std::set<std::string>>& programs,
                    OrphanCount& count) {
  std::set<std::string> tests;
  for (const auto& [program, its_tests] : programs) {
    if (its_tests.empty()) {
      fmt::print("unknown   {}: {} is not built, or lists no test\n", folder.string(), program);
      ++count.unknown_folders;
      return;
    }
    tests.insert(its_tests.begin(), its_tests.end());
  }
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const std::optional<std::string> test = TestPartOf(file.filename().string());
    if (!test || tests.count(*test) != 0) continue;
    fmt::print("orphan    {}: its test no longer exists\n", file.string());
    ++count.orphans;
  }
}

}  // namespace

std::optional<fs::path> InNearbyBuild(const char* name) {
  for (const fs::path& path :
       {fs::path(name), fs::path("build") / name, fs::path(".pytest_cache") / name}) {
    if (fs::is_directory(path)) return path;
  }
  return std::nullopt;
}

OrphanCount PrintOrphans(const fs::path& programs) {
  OrphanCount count;
  for (const auto& [folder, its_programs] : ReadPrograms(programs)) {
    if (fs::is_directory(folder)) PrintOrphansIn(folder, its_programs, count);
  }
  return count;
}

Status RunOrphans(const std::optional<std::string>& build) {
  const std::optional<fs::path> programs =
      build ? fs::path(*build) / kProgramsFolderName : InNearbyBuild(kProgramsFolderName);
  if (!programs || !fs::is_directory(*programs)) {
    throw Error(fmt::format("{} is the build folder of no project that calls gpuexpect_add_test",
                            build.value_or("this folder, like build/,")));
  }
  const OrphanCount count = PrintOrphans(*programs);
  if (count.unknown_folders > 0) return Status::kCannotJudge;
  if (count.orphans == 0) fmt::print("Every baseline has its test.\n");
  return count.orphans == 0 ? Status::kHolds : Status::kFailed;
}

}  // namespace gpuexpect::detail
