#include "baseline/excepted_tests.h"

#include <algorithm>
#include <iterator>

namespace gpuexpect::detail {
namespace {

// One would fail the suite. More keep that true while a test is renamed or skipped.
constexpr std::size_t kMostOfAProgram = 3;

bool CoversAny(const KnownFinding& entry, const std::set<AuditFinding>& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const AuditFinding& finding) { return Covers(entry.pattern, finding); });
}

bool Avoids(const AuditResults::Test& test, const KnownFinding& entry) {
  return test.avoided && CoversAny(entry, *test.avoided) && !CoversAny(entry, test.findings);
}

// Whether the results leave it open that the test belongs in the list.
bool MayStay(const std::string& name, const AuditResults& program, const KnownFinding& entry) {
  const auto found = program.tests.find(name);
  if (found == program.tests.end()) return program.tests.size() < program.enabled_tests;
  const AuditResults::Test& test = found->second;
  return test.avoided && test.passed ? Avoids(test, entry) : !CoversAny(entry, test.findings);
}

}  // namespace

std::set<std::string> TestsToExcept(const KnownFinding& entry, const ResultsByProgram& programs) {
  if (entry.pattern.rule != AuditRule::kDefaultStream) return {};
  std::map<std::string, std::set<std::string>> by_program;
  for (const std::string& excepted : entry.except) {
    const std::size_t colon = excepted.find(':');
    const auto program = programs.find(excepted.substr(0, colon));
    const std::string test = excepted.substr(colon + 1);
    if (program != programs.end() && (!program->second || MayStay(test, *program->second, entry)))
      by_program[program->first].insert(test);
  }
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      // An entry with a glob is the user's own, and may be meant for any test.
      if (!test.avoided || test.avoided->count(entry.pattern) == 0 || !Avoids(test, entry))
        continue;
      std::set<std::string>& tests = by_program[name];
      tests.insert(test_name);
      while (tests.size() > kMostOfAProgram) tests.erase(std::prev(tests.end()));
    }
  }
  std::set<std::string> except;
  for (const auto& [name, tests] : by_program) {
    for (const std::string& test : tests) except.insert(TestInProgram(name, test));
  }
  return except;
}

}  // namespace gpuexpect::detail
