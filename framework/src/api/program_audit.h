// The audit of one test program, for any front. It makes no CUDA call.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "findings/audit_results.h"
#include "findings/finding_maker.h"
#include "findings/known_findings.h"
#include "report/text/audit_text.h"

namespace gpuexpect::detail {

class ProgramAudit {
 public:
  // `start` has no tests yet. With `updates`, new findings go into the file and fail no test.
  // Throws Error if that file cannot be read.
  ProgramAudit(AuditResults start, std::filesystem::path results_folder, bool updates);

  [[nodiscard]] const std::filesystem::path& known_file() const { return results_.known_file; }

  void AddTest(const std::string& name, const std::string& file, bool enabled);

  // Returns the findings that fail the test. All runs and parts of one test count together.
  std::map<AuditFinding, NewFinding> AddRun(const std::string& test, bool passed,
                                            const std::vector<Sighting>& sightings);

  // Throws Error.
  void Store();
  // Stores the results. Returns the summary to print, which is empty unless every test has run or
  // the file was updated. Throws Error, also with the summary if something is new that no single
  // test shows: a rename, or more call sites than an entry has.
  std::string Finish();

 private:
  // What this process knows of a finding.
  struct Met {
    std::set<ChainFrames> stacks;
    CallSites sites;
    std::optional<std::vector<const KnownFinding*>> entries;  // That cover it.
    bool has_failed_a_test = false;
  };

  // Of the file as it was at the start, after any rename that the sighting shows.
  const std::vector<const KnownFinding*>& EntriesCovering(const AuditFinding& finding, Met& met,
                                                          const Sighting& sighting);

  AuditResults results_;
  const std::filesystem::path results_folder_;
  const bool updates_;
  const KnownFindings known_;
  FindingMaker maker_;
  std::optional<DefinedFunctions> defined_;  // From the first finding that has no entry.
  Renames renames_;
  KnownFindings renamed_;
  std::map<AuditFinding, Met> met_;
};

// The summary of what the processes of one run have stored in a folder of their own, or nothing if
// that is empty. Under GPUEXPECT_UPDATE it changes the file. Unless the run was of the `whole`
// suite, no entry counts as unseen. Throws Error, as ProgramAudit::Finish does.
std::string SummarizeOneRun(const std::filesystem::path& results_folder, bool whole);

}  // namespace gpuexpect::detail
