#include "findings/audit_summary.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "findings/excepted_tests.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// One for each program, with the tests of all runs of its newest build.
std::map<std::string, AuditResults> Merged(std::vector<AuditResults> results) {
  std::sort(results.begin(), results.end(),
            [](const AuditResults& a, const AuditResults& b) { return a.time > b.time; });
  std::map<std::string, AuditResults> programs;
  for (AuditResults& run : results) {
    const auto newest = programs.find(run.program);
    if (newest == programs.end()) {
      std::string program = run.program;
      programs.emplace(std::move(program), std::move(run));
    } else if (newest->second.build == run.build) {
      newest->second.tests.merge(run.tests);
      newest->second.places.merge(run.places);
    }
  }
  return programs;
}

// The newest run knows which programs the project has now.
std::vector<std::string> SharersOf(const std::map<std::string, AuditResults>& programs,
                                   const fs::path& known_file) {
  const AuditResults* newest = nullptr;
  for (const auto& [name, program] : programs) {
    if (program.known_file == known_file && (newest == nullptr || program.time > newest->time))
      newest = &program;
  }
  return newest != nullptr ? newest->sharers : std::vector<std::string>();
}

// A finding has a second row for the tests that its entry excepts.
std::vector<AuditSummary::Row> RowsOf(const ResultsByProgram& programs,
                                      const KnownFindings& known) {
  std::map<AuditFinding, std::vector<const KnownFinding*>> entries;
  std::map<std::pair<AuditFinding, bool>, AuditSummary::Row> rows;
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      for (const AuditFinding& finding : test.findings) {
        const auto [covering, first] = entries.try_emplace(finding);
        if (first) covering->second = EntriesFor(known, finding);
        const KnownFinding* entry = EntryForTest(covering->second, TestInProgram(name, test_name),
                                                 test.LacksOwnStreamAt(finding));
        const bool excepted = entry == nullptr && !covering->second.empty();
        const auto [row, added] = rows.try_emplace({finding, excepted});
        if (added) row->second = {finding, program->places.at(finding), {}, {}, excepted};
        if (added && entry != nullptr) row->second.reason = entry->reason;
        row->second.tests.push_back(test_name);
      }
    }
  }
  std::vector<AuditSummary::Row> listed;
  listed.reserve(rows.size());
  for (auto& [key, row] : rows) listed.push_back(std::move(row));
  std::stable_sort(listed.begin(), listed.end(), [](const auto& a, const auto& b) {
    return std::pair(!a.reason, a.tests.size()) > std::pair(!b.reason, b.tests.size());
  });
  return listed;
}

KnownFindingsChange Update(const AuditSummary& summary, const std::vector<AuditFinding>& findings,
                           const KnownFindings& unseen) {
  return UpdateKnownFindings(summary.known_file, findings, unseen, [&](const KnownFinding& entry) {
    return TestsToExcept(entry, summary.programs);
  });
}

KnownFindings UnseenEntries(const KnownFindings& known, const AuditRules& rules,
                            const std::vector<AuditSummary::Row>& rows) {
  KnownFindings unseen;
  for (const KnownFinding& entry : known) {
    const auto is_covered = [&](const auto& row) { return Covers(entry.pattern, row.finding); };
    if (rules.count(entry.pattern.rule) != 0 && std::none_of(rows.begin(), rows.end(), is_covered))
      unseen.push_back(entry);
  }
  return unseen;
}

}  // namespace

AuditSummary SummarizeAudit(std::vector<AuditResults> results, const fs::path& known_file_then,
                            const fs::path& known_file_here) {
  std::map<std::string, AuditResults> programs = Merged(std::move(results));
  const std::vector<std::string> sharers = SharersOf(programs, known_file_then);
  AuditSummary summary;
  summary.known_file = known_file_here;
  AuditRules rules;
  for (const std::string& name : sharers) {
    std::optional<AuditResults>& program = summary.programs[name];
    if (program) continue;
    const auto found = programs.find(name);
    if (found == programs.end() || found->second.known_file != known_file_then) {
      summary.lacking[name] = std::nullopt;
      continue;
    }
    program = std::move(found->second);
    if (program->tests.size() < program->enabled_tests)
      summary.lacking[name] = program->enabled_tests - program->tests.size();
    rules.insert(program->rules.begin(), program->rules.end());
    summary.tests += program->tests.size();
    for (const auto& [test_name, test] : program->tests)
      summary.unfinished_tests += test.passed ? 0 : 1;
  }

  const KnownFindings known = LoadKnownFindings(known_file_here);
  summary.rows = RowsOf(summary.programs, known);
  std::copy_if(
      known.begin(), known.end(), std::back_inserter(summary.unguarded),
      [&](const KnownFinding& entry) { return LacksExceptedTests(entry, summary.programs); });
  if (summary.lacking.empty()) summary.unseen = UnseenEntries(known, rules, summary.rows);
  return summary;
}

std::set<fs::path> KnownFilesOf(const std::vector<AuditResults>& results) {
  std::set<fs::path> files;
  for (const auto& [name, program] : Merged(results)) files.insert(program.known_file);
  return files;
}

void StoreExceptions(const AuditSummary& summary) { Update(summary, {}, {}); }

void StoreFindings(AuditSummary& summary) {
  std::vector<AuditFinding> findings;
  for (const AuditSummary::Row& row : summary.rows) {
    if (!row.reason) findings.push_back(row.finding);
  }
  summary.change =
      Update(summary, findings,
             summary.unfinished_tests == 0 ? std::exchange(summary.unseen, {}) : KnownFindings());
  summary.rows = RowsOf(summary.programs, LoadKnownFindings(summary.known_file));
  summary.unguarded.clear();
}

}  // namespace gpuexpect::detail
