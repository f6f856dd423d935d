#include "api/program_audit.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "findings/audit_summary.h"
#include "findings/known_file.h"
#include "findings/other_processes.h"
#include "report/text/audit_text.h"
#include "support/settings.h"
#include "support/spelling.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostListed = 10;

bool AddsDefaultStreamEntry(const AuditSummary& summary) {
  return summary.change && std::any_of(summary.change->added.begin(), summary.change->added.end(),
                                       [](const KnownFinding& entry) {
                                         return entry.pattern.Breaks(AuditRule::kDefaultStream);
                                       });
}

void NoteRenamesIn(const AuditFinding& finding, const Renames& renames, AuditResults::Test& run) {
  for (const auto& rename : renames) {
    if (std::count(finding.chain.begin(), finding.chain.end(), rename.second) > 0)
      run.renames.insert(rename);
  }
}

std::string FailureOfRun(const AuditSummary& summary) {
  return AuditSummaryText(summary, kMostListed) + "To accept what is new, run the tests with " +
         UpdateOption();
}

}  // namespace

ProgramAudit::ProgramAudit(AuditResults start, std::filesystem::path results_folder, bool updates)
    : results_(std::move(start)),
      results_folder_(std::move(results_folder)),
      updates_(updates),
      known_(LoadKnownFile(results_.known_file).entries) {
  std::error_code unknown;
  if (results_.executable.empty())
    results_.executable = std::filesystem::read_symlink("/proc/self/exe", unknown);
}

void ProgramAudit::AddTest(const std::string& name, const std::string& file, bool enabled) {
  if (!file.empty()) maker_.AddTestFile(file);
  if (enabled) {
    ++results_.enabled_tests;
  } else if (!name.empty()) {
    results_.disabled_tests.insert(name);
  }
}

const std::vector<const KnownFinding*>& ProgramAudit::EntriesCovering(const AuditFinding& finding,
                                                                      Met& met,
                                                                      const Sighting& sighting) {
  if (met.entries) return *met.entries;
  std::vector<const KnownFinding*> entries = EntriesFor(known_, finding);
  if (entries.empty() && EntriesFor(renamed_, finding).empty()) {
    DefinedFunctions& defined =
        defined_ ? *defined_ : defined_.emplace(ExecutablesOfSharers(results_, results_folder_));
    Renames more = FindRenames(known_, renames_, finding, sighting.frames, defined);
    if (!more.empty()) {
      renames_.merge(more);
      renamed_ = RenamedEntries(known_, renames_);
      for (auto& [other, its] : met_) its.entries.reset();
    }
  }
  return met.entries.emplace(entries.empty() ? EntriesFor(renamed_, finding) : entries);
}

std::map<AuditFinding, NewFinding> ProgramAudit::AddRun(const std::string& test, bool passed,
                                                        const std::vector<Sighting>& sightings) {
  AuditResults::Test& run =
      results_.tests.try_emplace(test, AuditResults::Test{true}).first->second;
  run.passed &= passed;
  using Stacks = std::vector<std::pair<const Sighting*, ChainFrames>>;
  std::map<std::reference_wrapper<const AuditFinding>, Stacks, std::less<AuditFinding>> stacks;
  for (const Sighting& sighting : sightings) {
    ChainFrames frames;
    const std::optional<AuditFinding>& finding = maker_.FindingOf(sighting, &frames);
    if (finding && maker_.Avoids(sighting)) {
      run.avoided.insert(*finding);
    } else if (finding) {
      stacks[*finding].emplace_back(&sighting, std::move(frames));
    }
  }
  const std::string full_name = TestInProgram(results_.program, test);
  std::map<AuditFinding, NewFinding> failing;
  for (const auto& [finding, its_stacks] : stacks) {
    const Sighting& first = *its_stacks.front().first;
    Met& met = met_[finding];
    if (met.stacks.empty()) results_.places[finding] = PlaceOf(first);
    CallSites& sites_of_run = run.findings[finding];
    for (const auto& [sighting, frames] : its_stacks) {
      if (!met.stacks.insert(frames).second) continue;
      for (CallSites* sites : {&met.sites, &sites_of_run}) AddCallSites(*sites, SitesOf(frames));
    }
    const std::vector<const KnownFinding*>& entries = EntriesCovering(finding, met, first);
    NoteRenamesIn(finding, renames_, run);
    const bool lacks_own_stream = run.LacksOwnStreamAt(finding);
    if (updates_ || Accept(entries, met.sites, full_name, lacks_own_stream).entry != nullptr)
      continue;
    // Too many call sites are this test's fault only if it reaches them by itself.
    CallSites own = sites_of_run;
    for (const auto& [sighting, frames] : its_stacks) AddCallSites(own, SitesOf(frames));
    const Acceptance how = Accept(entries, own, full_name, lacks_own_stream);
    if (how.entry != nullptr) continue;
    failing[finding] = {PlaceOf(first), own, how.excepted, how.more_sites};
    met.has_failed_a_test = true;
  }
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
  const MetElsewhere elsewhere = ExchangeWithOtherProcesses(results_, results_folder_);
  const bool is_whole = results_.TestsWithoutResult() == 0;
  const bool needs_others = is_whole && results_.sharers.size() > 1;
  AuditSummary summary =
      SummarizeAudit(needs_others ? LoadAuditResults(results_folder_) : std::vector(1, results_),
                     results_.known_file, results_.known_file, elsewhere.sites);
  // An earlier repeat may have removed an entry that only this one meets.
  if (updates_) StoreFindings(summary, known_);
  // Tests that ended before such an entry was there could not be put into its list of exceptions.
  if (!is_whole && AddsDefaultStreamEntry(summary)) {
    StoreExceptions(SummarizeAudit(LoadAuditResults(results_folder_), results_.known_file,
                                   results_.known_file));
  }
  const auto is_unreported = [&](const AuditSummary::Row& row) {
    const auto met = met_.find(row.finding);
    return !row.reason && !row.how.excepted && met != met_.end() && !met->second.has_failed_a_test;
  };
  const auto is_ours_to_report = [&](const auto& rename) {
    return renames_.count(rename.first) != 0 && elsewhere.renames.count(rename.first) == 0;
  };
  const bool fails = std::any_of(summary.rows.begin(), summary.rows.end(), is_unreported) ||
                     std::any_of(summary.renames.begin(), summary.renames.end(), is_ours_to_report);
  if (is_whole || fails) NoteAuditOnGithub(summary, fails ? AnnotateNew::kYes : AnnotateNew::kNo);
  if (fails && !updates_) throw Error(FailureOfRun(summary));
  return is_whole || updates_ ? AuditSummaryText(summary, kMostListed) : "";
}

std::string SummarizeOneRun(const std::filesystem::path& results_folder, bool whole) {
  std::vector<AuditResults> results = LoadAuditResults(results_folder);
  if (results.empty()) return "";
  const std::filesystem::path file = results.front().known_file;
  // Each process of an interpreter may have loaded other libraries, and run a test once more.
  AuditResults all = results.back();
  results.pop_back();
  for (AuditResults& one : results) {
    for (const auto& [name, test] : one.tests)
      all.tests.try_emplace(name, test).first->second.Add(test);
    all.places.merge(one.places);
    all.enabled_tests = std::max(all.enabled_tests, one.enabled_tests);
  }
  if (!whole) all.enabled_tests = SIZE_MAX;  // It is not known how many there are.
  AuditSummary summary = SummarizeAudit({std::move(all)}, file, file);
  if (SwitchSetting("GPUEXPECT_UPDATE")) StoreFindings(summary);
  summary.lacking.clear();  // The test runner says which tests did not run.
  NoteAuditOnGithub(summary, AnnotateNew::kNo);
  const auto has_more_sites = [](const AuditSummary::Row& row) { return row.how.more_sites; };
  if (!summary.renames.empty() ||
      std::any_of(summary.rows.begin(), summary.rows.end(), has_more_sites))
    throw Error(FailureOfRun(summary));
  return AuditSummaryText(summary, kMostListed);
}

}  // namespace gpuexpect::detail
