// The results of all processes that share a file of known findings, taken together.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "findings/audit_results.h"
#include "findings/known_findings.h"
#include "findings/known_update.h"

namespace gpuexpect::detail {

struct NewFinding {
  FindingPlace place;
  CallSites sites{};
  // If it has an entry: that excepts the test, or has too few call sites.
  bool excepted = false;
  std::optional<MoreSites> more_sites{};
};

struct AuditSummary {
  struct Row {
    AuditFinding finding;
    NewFinding how;
    std::vector<std::string> tests{};
    std::optional<std::string> reason{};  // Of its entry. Nothing if it is new.
  };

  std::filesystem::path known_file;
  ResultsByProgram programs;
  std::size_t tests = 0;
  std::size_t unfinished_tests = 0;  // They failed by themselves, were skipped or are disabled.
  // By program: how many of its tests have no result, or nothing if it has none at all.
  std::map<std::string, std::optional<std::size_t>> lacking;
  // They may need an entry that is unseen: their results are outdated or lack its rule, or they
  // have updated the file and are not of this build.
  std::set<std::string> unsure_programs;
  std::vector<Row> rows;  // The new ones first, and then by how many tests meet them.
  Renames renames;        // The rows count these as made.
  // These two only if no result is lacking. Narrower or renamed entries can do for the second.
  KnownFindings unseen;
  KnownFindings replaceable;
  KnownFindings unguarded;  // They would excuse a test that drops its stream.
  std::optional<KnownChange> change;

  [[nodiscard]] bool HasNew() const {
    return !renames.empty() || (!rows.empty() && !rows.front().reason);
  }
  // Whether no other test, machine or program can need what is unseen.
  [[nodiscard]] bool IsComplete() const {
    return lacking.empty() && unfinished_tests == 0 && unsure_programs.empty();
  }
};

// Of each program only the newest build counts, and of each test its newest run. A program counts
// for the file that its newest run used. The call sites `elsewhere` count for the findings of these
// results. Throws Error.
AuditSummary SummarizeAudit(std::vector<AuditResults> results,
                            const std::filesystem::path& known_file_then,
                            const std::filesystem::path& known_file_here,
                            const SitesByFinding& elsewhere = {});

// The files that the programs' newest runs used.
std::set<std::filesystem::path> KnownFilesOf(const std::vector<AuditResults>& results);

// Adds what is new to the file, and chooses the tests that its entries except. It takes nothing
// away unless the summary is complete. A finding that `earlier` entries cover gets their reasons.
// Throws Error.
void StoreFindings(AuditSummary& summary, const KnownFindings& earlier = {});

// Only chooses the tests that the file's entries except. Throws Error.
void StoreExceptions(const AuditSummary& summary);

}  // namespace gpuexpect::detail
