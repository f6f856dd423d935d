#include "cli/test_programs.h"

#include <fstream>
#include <set>
#include <sstream>

#include "support/prefixes.h"

namespace gpuexpect::detail {

namespace fs = std::filesystem;

std::vector<TestProgram> ReadTestPrograms(const fs::path& folder) {
  std::vector<TestProgram> programs;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    TestProgram& program = programs.emplace_back();
    program.name = path.stem();  // The extension is the configuration.
    std::ifstream file(path);
    for (std::string* line :
         {&program.path, &program.baselines, &program.baseline, &program.working_folder})
      std::getline(file, *line);
  }
  return programs;
}

// It has "Suite." and below it "  Test", each with an optional comment. A main of the program's own
// may print other lines.
std::vector<std::string> TestsInListing(const std::string& listing) {
  std::vector<std::string> tests;
  std::istringstream lines(listing);
  std::string suite;
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, line.find("  # "));
    if (!StartsWith(line, "  ")) {
      suite = EndsWith(line, ".") && line.find(' ') == std::string::npos ? line : "";
    } else if (!suite.empty()) {
      tests.push_back(suite + line.substr(2));
    }
  }
  return tests;
}

}  // namespace gpuexpect::detail
