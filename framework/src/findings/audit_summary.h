// The results of all processes that share a file of known findings, taken together.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "findings/audit_results.h"
#include "findings/known_findings.h"

namespace gpuexpect::detail {

struct AuditSummary {
  struct Row {
    AuditFinding finding;
    FindingPlace place;
    std::vector<std::string> tests;
    std::optional<std::string> reason;  // Of its entry. Nothing if it is new.
    bool excepted = false;              // It is new only because its entry excepts these tests.
  };

  std::filesystem::path known_file;
  ResultsByProgram programs;
  std::size_t tests = 0;
  std::size_t unfinished_tests = 0;  // They failed by themselves, or were skipped.
  // By program: how many of its tests have no result, or nothing if it has none at all.
  std::map<std::string, std::optional<std::size_t>> lacking;
  std::vector<Row> rows;    // The new ones first, and then by how many tests meet them.
  KnownFindings unseen;     // Only if no result is lacking.
  KnownFindings unguarded;  // They would excuse a test that drops its stream.
  std::optional<KnownFindingsChange> change;

  [[nodiscard]] bool HasNew() const { return !rows.empty() && !rows.front().reason; }
};

// Of each program only the newest build counts, and of each test its newest run. A program counts
// for the file that its newest run used. Throws Error.
AuditSummary SummarizeAudit(std::vector<AuditResults> results,
                            const std::filesystem::path& known_file_then,
                            const std::filesystem::path& known_file_here);

// The files that the programs' newest runs used.
std::set<std::filesystem::path> KnownFilesOf(const std::vector<AuditResults>& results);

// Adds the new findings to the file, and chooses the tests that its entries except. Removes the
// unseen entries only if every test ran to its end, since another machine may still meet them.
// Throws Error.
void StoreFindings(AuditSummary& summary);

// Only chooses the tests that the file's entries except. Throws Error.
void StoreExceptions(const AuditSummary& summary);

}  // namespace gpuexpect::detail
