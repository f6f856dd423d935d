#include "baseline/audit_summary.h"

#include <algorithm>
#include <tuple>
#include <utility>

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

KnownFindings Unseen(const KnownFindings& known, const AuditRules& rules,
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
  const std::map<std::string, AuditResults> programs = Merged(std::move(results));
  const std::vector<std::string> sharers = SharersOf(programs, known_file_then);
  AuditSummary summary;
  summary.known_file = known_file_here;
  AuditRules rules;
  std::map<AuditFinding, AuditSummary::Row> rows;
  for (const std::string& name : sharers) {
    const auto found = programs.find(name);
    if (found == programs.end() || found->second.known_file != known_file_then) {
      summary.lacking[name] = std::nullopt;
      continue;
    }
    const AuditResults& program = found->second;
    if (program.tests.size() < program.enabled_tests)
      summary.lacking[name] = program.enabled_tests - program.tests.size();
    rules.insert(program.rules.begin(), program.rules.end());
    summary.tests += program.tests.size();
    for (const auto& [test_name, test] : program.tests) {
      summary.unfinished_tests += test.passed ? 0 : 1;
      for (const AuditFinding& finding : test.findings) {
        const auto [row, added] = rows.try_emplace(finding);
        if (added) row->second = {finding, program.places.at(finding), {}, std::nullopt};
        row->second.tests.push_back(test_name);
      }
    }
  }

  const KnownFindings known = LoadKnownFindings(known_file_here);
  for (auto& [finding, row] : rows) {
    if (const KnownFinding* entry = FindEntry(known, finding)) row.reason = entry->reason;
    summary.rows.push_back(std::move(row));
  }
  std::stable_sort(summary.rows.begin(), summary.rows.end(), [](const auto& a, const auto& b) {
    return std::pair(!a.reason, a.tests.size()) > std::pair(!b.reason, b.tests.size());
  });
  if (summary.lacking.empty()) summary.unseen = Unseen(known, rules, summary.rows);
  return summary;
}

std::set<fs::path> KnownFilesOf(const std::vector<AuditResults>& results) {
  std::set<fs::path> files;
  for (const auto& [name, program] : Merged(results)) files.insert(program.known_file);
  return files;
}

void StoreFindings(AuditSummary& summary) {
  std::vector<AuditFinding> findings;
  for (AuditSummary::Row& row : summary.rows) {
    if (row.reason) continue;
    findings.push_back(row.finding);
    row.reason = "";
  }
  std::stable_sort(summary.rows.begin(), summary.rows.end(),
                   [](const auto& a, const auto& b) { return a.tests.size() > b.tests.size(); });
  summary.change = UpdateKnownFindings(
      summary.known_file, findings,
      summary.unfinished_tests == 0 ? std::exchange(summary.unseen, {}) : KnownFindings());
}

}  // namespace gpuexpect::detail
