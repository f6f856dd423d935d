// What one process of an audited program found, as it is stored for the summary.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "findings/audit_findings.h"
#include "findings/renames.h"

namespace gpuexpect::detail {

inline constexpr const char* kAuditFolderName = "gpuexpect-audit";

// Where a finding was first met.
struct FindingPlace {
  std::string file;  // Absolute. Empty if the line is not known.
  int line = 0;
  std::string description;
};

struct AuditResults {
  struct Test {
    bool passed = false;  // Apart from the audit. A test that did not may have stopped early.
    // With the call sites that no earlier test of its process has reached.
    SitesByFinding findings{};
    // What it would have met if its stream had been the default one, or if a query had had to wait.
    std::set<AuditFinding> avoided{};
    Renames renames{};  // That its findings need.

    [[nodiscard]] bool LacksOwnStreamAt(const AuditFinding& finding) const {
      return passed && avoided.count(finding) == 0;
    }
    // Another run of the same test, or another part of it.
    void Add(const Test& more);
  };

  std::string program;
  std::vector<std::string> sharers;  // All the programs that use `known_file`.
  std::filesystem::path known_file;
  AuditRules rules;
  std::string build;      // Differs whenever the code of the program or its libraries does.
  std::int64_t time = 0;  // Nanoseconds since 1970.
  std::size_t enabled_tests = 0;
  std::map<std::string, Test> tests;  // Those that ran.
  std::map<AuditFinding, FindingPlace> places;
  std::set<std::string> disabled_tests{};
  std::filesystem::path executable{};
  bool outdated = false;  // They may lack findings of the code as it is now.

  [[nodiscard]] std::size_t TestsWithoutResult() const;
  // When its executable was last written, as `time` counts. Zero if that is not on this machine.
  [[nodiscard]] std::int64_t BuiltAt() const;
};

// Of each program that uses one file of known findings: its newest results, if it has any.
using ResultsByProgram = std::map<std::string, std::optional<AuditResults>>;

// It replaces an earlier run of the same tests. Throws Error.
void SaveAuditResults(const AuditResults& results, const std::filesystem::path& folder);

// Both throw Error.
void SaveAuditResultsFile(const AuditResults& results, const std::filesystem::path& path);
AuditResults LoadAuditResultsFile(const std::filesystem::path& path);

// At any depth in the folder. Throws Error.
std::vector<AuditResults> LoadAuditResults(const std::filesystem::path& folder);

}  // namespace gpuexpect::detail
