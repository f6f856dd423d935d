#include "findings/excepted_tests.h"

#include <algorithm>
#include <optional>

#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

bool CoversAny(const KnownFinding& entry, const std::set<AuditFinding>& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const AuditFinding& finding) { return Covers(entry.pattern, finding); });
}

std::optional<StreamsUsed> StreamsOf(const AuditResults::Test& test, const KnownFinding& entry) {
  if (!CoversAny(entry, test.avoided)) return std::nullopt;
  return CoversAny(entry, test.findings) ? StreamsUsed::kBoth : StreamsUsed::kOnlyItsOwn;
}

// What the results make of a test that the entry lists. Nothing if it should leave the list.
std::optional<StreamsUsed> StreamsNow(const std::string& name, StreamsUsed listed,
                                      const AuditResults& program, const KnownFinding& entry) {
  const auto found = program.tests.find(name);
  if (found == program.tests.end())
    return program.tests.size() < program.enabled_tests ? std::optional(listed) : std::nullopt;
  const AuditResults::Test& test = found->second;
  if (test.passed) return StreamsOf(test, entry);
  // It may have stopped before its own stream.
  return CoversAny(entry, test.findings) ? StreamsUsed::kBoth : listed;
}

}  // namespace

ExceptedTests TestsToExcept(const KnownFinding& entry, const ResultsByProgram& programs) {
  if (entry.pattern.rule != AuditRule::kDefaultStream) return {};
  ExceptedTests except;
  for (const auto& [excepted, listed] : entry.except) {
    const std::size_t colon = excepted.find(':');
    const auto program = programs.find(excepted.substr(0, colon));
    if (program == programs.end()) continue;
    const std::optional<AuditResults>& results = program->second;
    if (const std::optional<StreamsUsed> streams =
            results ? StreamsNow(excepted.substr(colon + 1), listed, *results, entry) : listed)
      except[excepted] = *streams;
  }
  const std::vector<std::string>& chain = entry.pattern.chain;
  const bool has_wildcard =
      HasWildcard(entry.pattern.call) || std::any_of(chain.begin(), chain.end(), &HasWildcard);
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      // An entry with a glob is the user's own, and may be meant for any test. "operator*" is none.
      const bool is_glob = has_wildcard && test.avoided.count(entry.pattern) == 0;
      // A test that stopped early may yet pass the default stream.
      if (is_glob || !test.passed) continue;
      if (const std::optional<StreamsUsed> streams = StreamsOf(test, entry))
        except[TestInProgram(name, test_name)] = *streams;
    }
  }
  return except;
}

bool LacksExceptedTests(const KnownFinding& entry, const ResultsByProgram& programs) {
  const ExceptedTests due = TestsToExcept(entry, programs);
  return std::any_of(due.begin(), due.end(), [&](const auto& test) {
    const auto listed = entry.except.find(test.first);
    return listed == entry.except.end() ||
           (listed->second == StreamsUsed::kBoth && test.second == StreamsUsed::kOnlyItsOwn);
  });
}

}  // namespace gpuexpect::detail
