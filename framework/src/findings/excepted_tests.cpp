#include "findings/excepted_tests.h"

#include <algorithm>
#include <optional>

namespace gpuexpect::detail {
namespace {

bool IsMetBy(const AuditResults::Test& test, const KnownFinding& entry) {
  return std::any_of(test.findings.begin(), test.findings.end(),
                     [&](const auto& met) { return entry.Covers(met.first); });
}

std::optional<StreamsUsed> StreamsOf(const AuditResults::Test& test, const KnownFinding& entry) {
  if (std::none_of(test.avoided.begin(), test.avoided.end(),
                   [&](const AuditFinding& finding) { return entry.Covers(finding); }))
    return std::nullopt;
  return IsMetBy(test, entry) ? StreamsUsed::kBoth : StreamsUsed::kOnlyItsOwn;
}

// What the results make of a test that the entry lists. Nothing if it should leave the list.
std::optional<StreamsUsed> StreamsNow(const std::string& name, StreamsUsed listed,
                                      const AuditResults& program, const KnownFinding& entry) {
  const auto found = program.tests.find(name);
  if (found == program.tests.end()) {
    const bool may_exist = program.TestsWithoutResult() + program.disabled_tests.count(name) > 0;
    return may_exist ? std::optional(listed) : std::nullopt;
  }
  const AuditResults::Test& test = found->second;
  if (test.passed) return StreamsOf(test, entry);
  // It may have stopped before its own stream.
  return IsMetBy(test, entry) ? StreamsUsed::kBoth : listed;
}

}  // namespace

ExceptedTests TestsToExcept(const KnownFinding& entry, const ResultsByProgram& programs,
                            const std::set<std::string>& unsure_programs) {
  if (!entry.pattern.Breaks(AuditRule::kDefaultStream)) return {};
  ExceptedTests except;
  for (const auto& [excepted, listed] : entry.except) {
    const std::size_t colon = excepted.find(':');
    if (unsure_programs.count(excepted.substr(0, colon)) != 0) except[excepted] = listed;
    const auto program = programs.find(excepted.substr(0, colon));
    if (program == programs.end()) continue;
    const std::optional<AuditResults>& results = program->second;
    const bool can_tell = results && results->rules.count(AuditRule::kDefaultStream) != 0;
    if (const std::optional<StreamsUsed> streams =
            can_tell ? StreamsNow(excepted.substr(colon + 1), listed, *results, entry) : listed)
      except[excepted] = *streams;
  }
  // An entry with a glob is the user's own, and may be meant for any test.
  if (entry.HasGlob()) return except;
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      // A test that stopped early may yet pass the default stream.
      if (!test.passed) continue;
      if (const std::optional<StreamsUsed> streams = StreamsOf(test, entry))
        except[TestInProgram(name, test_name)] = *streams;
    }
  }
  return except;
}

bool LacksExceptedTests(const KnownFinding& entry, const ResultsByProgram& programs) {
  const ExceptedTests due = TestsToExcept(entry, programs, {});
  return std::any_of(due.begin(), due.end(), [&](const auto& test) {
    const auto listed = entry.except.find(test.first);
    return listed == entry.except.end() ||
           (listed->second == StreamsUsed::kBoth && test.second == StreamsUsed::kOnlyItsOwn);
  });
}

}  // namespace gpuexpect::detail
