#include "cli/compare/twins.h"

#include <gpuexpect/errors.h>
#include <sched.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "cli/test_programs.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

std::map<std::string, Command> ProgramsOf(const fs::path& build, const std::string& glob) {
  if (!fs::is_directory(build / kProgramsFolderName)) {
    throw Error(fmt::format(
        "{} is the build folder of no project that calls gpuexpect_add_test. Name two programs",
        build.string()));
  }
  std::map<std::string, Command> commands;
  for (const TestProgram& program : ReadTestPrograms(build / kProgramsFolderName)) {
    if (program.path.empty() || !MatchesGlob(glob, program.name)) continue;
    const fs::path path = program.path;
    const Command command{
        path,
        program.working_folder.empty() ? path.parent_path() : fs::path(program.working_folder),
        {}};
    const auto [entry, added] = commands.try_emplace(program.name, command);
    if (added || entry->second.program == path || !fs::exists(path)) continue;
    if (fs::exists(entry->second.program)) {
      throw Error(fmt::format("{} has {} in several configurations. Name two programs",
                              build.string(), program.name));
    }
    entry->second = command;
  }
  return commands;
}

std::vector<TwinPrograms> TwinsInFolders(const BothSides<std::string>& builds,
                                         const std::string& glob) {
  std::map<std::string, BothSides<std::optional<Command>>> by_name;
  for (const auto& [name, command] : ProgramsOf(builds.before, glob))
    by_name[name].before = command;
  for (const auto& [name, command] : ProgramsOf(builds.after, glob)) by_name[name].after = command;
  if (by_name.empty())
    throw Error(fmt::format("no test program of either build matches {:?}", glob));
  std::vector<TwinPrograms> twins;
  for (const auto& [name, commands] : by_name) {
    if (commands.before && commands.after && commands.before->program == commands.after->program &&
        !fs::equivalent(builds.before, builds.after)) {
      throw Error(fmt::format(
          "both build folders lead to {}. A build folder cannot be copied or moved, so configure "
          "and build each in a place of its own",
          commands.after->program.string()));
    }
    twins.push_back({name, commands});
  }
  return twins;
}

bool IsPythonCheckout(const fs::path& folder) {
  const auto is_pythons = [](const fs::path& file) {
    return file.extension() == ".py" || file.filename() == "pyproject.toml" ||
           file.filename() == "pytest.ini" || file.filename() == "tests";
  };
  return !fs::exists(folder / kProgramsFolderName) && !fs::exists(folder / "CMakeCache.txt") &&
         std::any_of(fs::directory_iterator(folder), {}, is_pythons);
}

// The command that pip installs sets GPUEXPECT_PYTHON. The plugin refuses code from `other`.
Command PytestIn(const fs::path& checkout, const fs::path& other) {
  return {TextSetting("GPUEXPECT_PYTHON").value_or("python3"),
          fs::absolute(checkout),
          {},
          /*is_pytest=*/true,
          {{"GPUEXPECT_OTHER_CHECKOUT", fs::absolute(other)}}};
}

std::vector<std::string> TestsOfPytest(const std::string& output) {
  constexpr std::string_view kBeforeName = "gpuexpect test: ";
  std::vector<std::string> tests;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (StartsWith(line, kBeforeName)) tests.push_back(line.substr(kBeforeName.size()));
  }
  return tests;
}

bool IsDisabled(const std::string& test) {
  return StartsWith(test, "DISABLED_") || test.find(".DISABLED_") != std::string::npos ||
         test.find("/DISABLED_") != std::string::npos;
}

}  // namespace

std::vector<TwinPrograms> FindTwins(const BothSides<std::string>& builds, const std::string& glob) {
  for (const std::string& build : {builds.before, builds.after}) {
    if (!fs::exists(build)) throw Error(fmt::format("there is no program or folder {}", build));
  }
  if (fs::is_directory(builds.before) != fs::is_directory(builds.after))
    throw Error("OLD and NEW must be two test programs or two build folders, not one of each");
  if (fs::is_directory(builds.before) && IsPythonCheckout(builds.before) &&
      IsPythonCheckout(builds.after))
    return {
        {"pytest", {PytestIn(builds.before, builds.after), PytestIn(builds.after, builds.before)}}};
  if (fs::is_directory(builds.before)) return TwinsInFolders(builds, glob);
  const auto command = [](const std::string& program) {
    return Command{fs::absolute(program), fs::current_path(), {}};
  };
  return {{fs::path(builds.after).filename(), {command(builds.before), command(builds.after)}}};
}

Listing ListTests(const std::string& side, Command command, const SideSettings& settings) try {
  Listing listing;
  if (!command.is_pytest && !fs::exists(command.program)) {
    listing.why_no_turns = fmt::format("{} has not built {}", side, command.program.string());
    return listing;
  }
  std::vector<std::string>& arguments = command.arguments;
  const bool with_disabled =
      std::count(arguments.begin(), arguments.end(), "--gtest_also_run_disabled_tests") > 0;
  if (command.is_pytest) {
    arguments.emplace_back("--gpuexpect-list");
  } else {
    arguments.insert(arguments.end(), {"--gtest_list_tests", "--gtest_output="});
  }
  Side process(side, command, settings, sched_getcpu());
  if (process.Next() == Says::kHello) listing.build_id = process.message()["build"].Text();
  if (process.Next()) throw Error(side + " runs its tests when it is asked to list them");
  if (command.is_pytest) {
    listing.tests = TestsOfPytest(process.Output());
    if (!process.ExitedWithZero()) listing.why_no_turns = process.WhyItEnded().cause;
    listing.build_id.clear();  // It is the interpreter's, and says nothing of the code.
    return listing;
  }
  for (const std::string& test : TestsInListing(process.Output())) {
    if (with_disabled || !IsDisabled(test)) listing.tests.push_back(test);
  }
  if (!process.ExitedWithZero()) {
    listing.why_no_turns = process.WhyItEnded().cause;
  } else if (listing.build_id.empty()) {
    listing.why_no_turns = side +
                           " was built with a release of gpuexpect that cannot take turns, or does "
                           "not link gpuexpect::gpuexpect";
  }
  return listing;
} catch (const Error& error) {
  return {{}, "", error.what()};
}

}  // namespace gpuexpect::detail
