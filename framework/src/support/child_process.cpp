#include "support/child_process.h"

#include <algorithm>
#include <fstream>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

std::vector<std::string> WordsIn(const char* file) {
  std::ifstream input(file);
  std::vector<std::string> words;
  for (std::string word; std::getline(input, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace

std::vector<std::string> FirstArguments() { return WordsIn("/proc/self/cmdline"); }

std::vector<std::string> EnvironmentOfChild(const std::filesystem::path& reports) {
  std::vector<std::string> variables{"GPUEXPECT_REPORTS=" + reports.string()};
  for (const std::string& variable : WordsIn("/proc/self/environ")) {
    if (!StartsWithAny(variable, {"GTEST_", "TEST_PREMATURE_EXIT_FILE=", "XML_OUTPUT_FILE=",
                                  "GITHUB_ACTIONS=", "GITHUB_STEP_SUMMARY=", "GPUEXPECT_REPORTS=",
                                  "GPUEXPECT_TURNS=", "GPUEXPECT_UPDATE="}))
      variables.push_back(variable);
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](auto& word) { return word.data(); });
  return pointers;
}

}  // namespace gpuexpect::detail
