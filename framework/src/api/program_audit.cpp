#include "api/program_audit.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "findings/audit_summary.h"
#include "report/text/audit_text.h"
#include "support/settings.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostListed = 10;

bool AddsDefaultStreamEntry(const AuditSummary& summary) {
  return summary.change && std::any_of(summary.change->added.begin(), summary.change->added.end(),
                                       [](const KnownFinding& entry) {
                                         return entry.pattern.rule == AuditRule::kDefaultStream;
                                       });
}

}  // namespace

ProgramAudit::ProgramAudit(AuditResults start, std::filesystem::path results_folder, bool updates)
    : results_(std::move(start)),
      results_folder_(std::move(results_folder)),
      updates_(updates),
      known_(LoadKnownFindings(results_.known_file)) {}

void ProgramAudit::AddTest(const std::string& name, const std::string& file, bool enabled) {
  if (!file.empty()) maker_.AddTestFile(file);
  if (enabled) {
    ++results_.enabled_tests;
  } else {
    disabled_tests_.insert(name);
  }
}

std::map<AuditFinding, NewFinding> ProgramAudit::AddRun(const std::string& test, bool passed,
                                                        const std::vector<Sighting>& sightings) {
  AuditResults::Test run{passed, {}, {}};
  std::map<AuditFinding, const Sighting*> met;
  for (const Sighting& sighting : sightings) {
    std::optional<AuditFinding> finding = maker_.FindingOf(sighting);
    if (finding && sighting.avoided) {
      run.avoided.insert(std::move(*finding));
    } else if (finding) {
      met.try_emplace(std::move(*finding), &sighting);
    }
  }
  const std::string full_name = TestInProgram(results_.program, test);
  std::map<AuditFinding, NewFinding> failing;
  for (const auto& [finding, sighting] : met) {
    run.findings.insert(finding);
    const auto [covering, first] = entries_.try_emplace(finding);
    if (first) covering->second = EntriesFor(known_, finding);
    const std::vector<const KnownFinding*>& entries = covering->second;
    const bool fails =
        !updates_ && EntryForTest(entries, full_name, run.LacksOwnStreamAt(finding)) == nullptr;
    if (!fails && !first) continue;
    const FindingPlace place = PlaceOf(*sighting);
    results_.places.try_emplace(finding, place);
    if (fails) failing[finding] = {place, !entries.empty()};
  }
  if (disabled_tests_.count(test) == 0) results_.tests[test] = std::move(run);
  return failing;
}

void ProgramAudit::Store() {
  if (results_.tests.empty()) return;
  results_.time =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  SaveAuditResults(results_, results_folder_);
}

std::string ProgramAudit::Finish() {
  if (results_.tests.empty()) return "";
  Store();
  // ctest starts a process for each test, and none of those should read all the others' results.
  const bool is_whole = results_.tests.size() == results_.enabled_tests;
  if (!is_whole && !updates_) return "";
  const bool needs_others = is_whole && results_.sharers.size() > 1;
  AuditSummary summary =
      SummarizeAudit(needs_others ? LoadAuditResults(results_folder_) : std::vector{results_},
                     results_.known_file, results_.known_file);
  if (updates_) StoreFindings(summary);
  // Tests that ended before such an entry was there could not be put into its list of exceptions.
  if (!is_whole && AddsDefaultStreamEntry(summary)) {
    StoreExceptions(SummarizeAudit(LoadAuditResults(results_folder_), results_.known_file,
                                   results_.known_file));
  }
  if (is_whole) NoteAuditOnGithub(summary, AnnotateNew::kNo);
  return AuditSummaryText(summary, kMostListed);
}

std::string SummarizeOneRun(const std::filesystem::path& results_folder, bool whole) {
  std::vector<AuditResults> results = LoadAuditResults(results_folder);
  if (results.empty()) return "";
  const std::filesystem::path file = results.front().known_file;
  // Each process of an interpreter may have loaded other libraries.
  for (AuditResults& one : results) one.build.clear();
  AuditSummary summary = SummarizeAudit(std::move(results), file, file);
  if (!whole) summary.unseen.clear();
  summary.lacking.clear();  // The test runner says which tests did not run.
  if (SwitchSetting("GPUEXPECT_UPDATE")) StoreFindings(summary);
  NoteAuditOnGithub(summary, AnnotateNew::kNo);
  return AuditSummaryText(summary, kMostListed);
}

}  // namespace gpuexpect::detail
