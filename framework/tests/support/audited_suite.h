// The processes of an audited suite, with handwritten sightings.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "api/program_audit.h"
#include "findings/known_file.h"
#include "report/text/audit_text.h"
#include "support/command.h"
#include "support/expectations.h"
#include "support/sightings.h"

namespace gpuexpect::detail {

inline Sighting SyncIn(const std::string& caller, int line = 10, int callers_line = 10) {
  return WaitBelow({InFunction("lib::Sync()", "/project/src/sync.h", line),
                    InFunction(caller, "/project/src/sort.cu", callers_line)});
}

class AuditedSuite : public testing::Test {
 protected:
  using Tests = std::map<std::string, std::vector<Sighting>>;

  // One process of a program with three tests. Returns its failures and its summary.
  [[nodiscard]] std::string Process(const Tests& tests, bool updates = false) const {
    ProgramAudit audit(start_, folder_ / "results", updates);
    for (const char* name : {"S.A", "S.B", "S.C"}) audit.AddTest(name, kTestFile, true);
    for (const std::string& name : disabled_) audit.AddTest(name, kTestFile, false);
    std::string output;
    for (const auto& [name, sightings] : tests) {
      const auto failing = audit.AddRun(name, name != skipped_, sightings);
      if (!failing.empty()) output += name + " fails: " + NewFindingsText(failing, known_) + "\n";
    }
    try {
      return output + audit.Finish();
    } catch (const Error& error) {
      return output + "The process fails: " + error.what();
    }
  }
  void Update(const Tests& tests) const {
    EXPECT_THAT(Process(tests, /*updates=*/true), testing::Not(Says("fails")));
  }
  [[nodiscard]] std::string Command(std::vector<std::string> arguments = {}) const {
    arguments.insert(arguments.begin(), {GPUEXPECT_COMMAND, "audit", folder_ / "results"});
    const CommandResult result = RunCommand(arguments);
    return "exit " + std::to_string(result.status) + "\n" + result.output;
  }
  void WriteEntries(const std::string& entries, int version = kKnownVersion) const {
    WriteFile(known_, R"({"format": "gpuexpect known findings", "version": )" +
                          std::to_string(version) + R"(, "findings": [)" + entries + "]}");
  }
  [[nodiscard]] KnownFindings Entries() const { return LoadKnownFile(known_).entries; }
  [[nodiscard]] std::vector<std::string> Reasons() const {
    std::vector<std::string> reasons;
    for (const KnownFinding& entry : Entries()) reasons.push_back(entry.reason);
    return reasons;
  }
  // Than any run of this test.
  static void BuildLater(const std::filesystem::path& executable) {
    WriteFile(executable, "");
    std::filesystem::last_write_time(
        executable, std::filesystem::last_write_time(executable) + std::chrono::hours(1));
  }

  const WithoutSettings without_settings_;
  const TemporaryFolder folder_;
  const std::string known_ = folder_ / "known.json";
  AuditResults start_{"sort_tests",
                      {"sort_tests"},
                      known_,
                      {AuditRule::kWait, AuditRule::kDefaultStream},
                      "build 1",
                      0,
                      0,
                      {},
                      {}};
  std::string skipped_;
  std::vector<std::string> disabled_;
  const Tests all_{{"S.A", {SyncIn("lib::Sort()"), SyncIn("lib::Scan()")}},
                   {"S.B", {SyncIn("lib::Sort()")}},
                   {"S.C", {}}};
};

}  // namespace gpuexpect::detail
