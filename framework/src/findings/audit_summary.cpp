#include "findings/audit_summary.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "findings/excepted_tests.h"
#include "findings/known_file.h"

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

// Lines from two states of the sources cannot be added up. So a program that ran before another was
// built counts by itself.
SitesByFinding SitesOfAll(const ResultsByProgram& programs, const SitesByFinding& elsewhere) {
  std::int64_t last_built = 0;
  for (const auto& [name, program] : programs)
    last_built = std::max(last_built, program ? program->BuiltAt() : 0);
  std::map<std::string, SitesByFinding> states{{"", elsewhere}};
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    SitesByFinding& state = states[program->time < last_built ? name : ""];
    for (const auto& [test_name, test] : program->tests) {
      for (const auto& [finding, sites] : test.findings) AddCallSites(state[finding], sites);
    }
  }
  SitesByFinding most;
  for (const auto& [name, state] : states) {
    for (const auto& [finding, sites] : state) {
      CallSites& kept = most[finding];
      for (const auto& [function, lines] : sites) {
        if (lines.size() > kept[function].size()) kept[function] = lines;
      }
    }
  }
  return most;
}

// One program may lack a function that another has.
Renames RenamesOf(const ResultsByProgram& programs, const SitesByFinding& seen) {
  Renames renames;
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests)
      renames.insert(test.renames.begin(), test.renames.end());
  }
  for (const auto& [finding, sites] : seen) {
    for (const std::string& function : finding.chain) renames.erase(function);
  }
  return renames;
}

// A finding has a second row for the tests that its entry excepts.
std::vector<AuditSummary::Row> RowsOf(const ResultsByProgram& programs, const KnownFindings& known,
                                      const SitesByFinding& seen) {
  std::map<AuditFinding, std::vector<const KnownFinding*>> entries;
  std::map<std::pair<AuditFinding, bool>, AuditSummary::Row> rows;
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      for (const auto& [finding, its_sites] : test.findings) {
        const auto [covering, first] = entries.try_emplace(finding);
        if (first) covering->second = EntriesFor(known, finding);
        const CallSites& sites = seen.at(finding);
        const Acceptance how = Accept(covering->second, sites, TestInProgram(name, test_name),
                                      test.LacksOwnStreamAt(finding));
        const auto [row, added] = rows.try_emplace({finding, how.excepted});
        if (added)
          row->second = {finding,
                         {program->places.at(finding), sites, how.excepted, how.more_sites}};
        if (added && how.entry != nullptr) row->second.reason = how.entry->reason;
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

// Whether a polling loop goes round depends on timing, so a query that did not may do so next time.
std::set<AuditFinding> WaitsThatDidNotHappen(const ResultsByProgram& programs) {
  std::set<AuditFinding> waits;
  for (const auto& [name, program] : programs) {
    if (!program) continue;
    for (const auto& [test_name, test] : program->tests) {
      std::copy_if(test.avoided.begin(), test.avoided.end(), std::inserter(waits, waits.end()),
                   [](const AuditFinding& finding) { return finding.Breaks(AuditRule::kWait); });
    }
  }
  return waits;
}

std::set<std::string> ProgramsWithout(FindingRule rule, const ResultsByProgram& programs) {
  std::set<std::string> names;
  const AuditRule* of_audit = std::get_if<AuditRule>(&rule);
  for (const auto& [name, program] : programs) {
    if (!program || of_audit == nullptr || program->rules.count(*of_audit) == 0) names.insert(name);
  }
  return names;
}

bool AreAnyOutdated(const ResultsByProgram& programs) {
  return std::any_of(programs.begin(), programs.end(), [](const auto& program) {
    return program.second && program.second->outdated;
  });
}

void FindSpareEntries(AuditSummary& summary, const KnownFindings& known) {
  const std::set<AuditFinding> polls = WaitsThatDidNotHappen(summary.programs);
  const auto is_met = [&](const KnownFinding& entry) {
    return std::any_of(summary.rows.begin(), summary.rows.end(),
                       [&](const AuditSummary::Row& row) { return entry.Covers(row.finding); });
  };
  for (const KnownFinding& entry : known) {
    const std::set<std::string> blind = ProgramsWithout(entry.pattern.rule, summary.programs);
    const KnownFindings renamed = RenamedEntries({entry}, summary.renames);
    const KnownFinding& now = renamed.empty() ? entry : renamed.front();
    if (blind.size() == summary.programs.size() ||
        std::any_of(polls.begin(), polls.end(), [&](const auto& poll) { return now.Covers(poll); }))
      continue;
    const bool is_needed = is_met(now);
    const bool can_narrow = entry.IsTooWide() && !AreAnyOutdated(summary.programs);
    if (is_needed && !can_narrow && renamed.empty()) continue;
    (is_needed ? summary.replaceable : summary.unseen).push_back(entry);
    summary.unsure_programs.insert(blind.begin(), blind.end());
  }
}

void AddProgram(AuditSummary& summary, AuditResults program) {
  if (program.TestsWithoutResult() > 0)
    summary.lacking[program.program] = program.TestsWithoutResult();
  if (program.outdated || program.time < program.BuiltAt())
    summary.unsure_programs.insert(program.program);
  summary.tests += program.tests.size();
  for (const auto& [name, test] : program.tests) summary.unfinished_tests += test.passed ? 0 : 1;
  for (const std::string& name : program.disabled_tests)
    summary.unfinished_tests += 1 - program.tests.count(name);
  std::optional<AuditResults>& slot = summary.programs[program.program];
  slot = std::move(program);
}

KnownUpdate UpdateOfExceptions(const AuditSummary& summary) {
  KnownUpdate update;
  update.exceptions_of = [&summary](const KnownFinding& entry) {
    return TestsToExcept(entry, summary.programs, summary.unsure_programs);
  };
  return update;
}

}  // namespace

AuditSummary SummarizeAudit(std::vector<AuditResults> results, const fs::path& known_file_then,
                            const fs::path& known_file_here, const SitesByFinding& elsewhere) {
  std::map<std::string, AuditResults> programs = Merged(std::move(results));
  AuditSummary summary;
  summary.known_file = known_file_here;
  for (const std::string& name : SharersOf(programs, known_file_then)) {
    if (!summary.programs.try_emplace(name).second) continue;
    const auto found = programs.find(name);
    if (found == programs.end() || found->second.known_file != known_file_then) {
      summary.lacking[name] = std::nullopt;
    } else {
      AddProgram(summary, std::move(found->second));
    }
  }

  const KnownFile file = LoadKnownFile(known_file_here);
  for (const std::string& name : file.programs) {
    if (summary.programs.count(name) == 0) summary.unsure_programs.insert(name);
  }
  const SitesByFinding seen = SitesOfAll(summary.programs, elsewhere);
  summary.renames = RenamesOf(summary.programs, seen);
  // An update may have stored a rename since those tests ran.
  for (auto rename = summary.renames.begin(); rename != summary.renames.end();)
    rename = IsInAnEntry(file.entries, rename->second) ? summary.renames.erase(rename) : ++rename;
  KnownFindings known = RenamedEntries(file.entries, summary.renames);
  known.insert(known.begin(), file.entries.begin(), file.entries.end());
  summary.rows = RowsOf(summary.programs, known, seen);
  std::copy_if(
      file.entries.begin(), file.entries.end(), std::back_inserter(summary.unguarded),
      [&](const KnownFinding& entry) { return LacksExceptedTests(entry, summary.programs); });
  if (summary.lacking.empty()) FindSpareEntries(summary, file.entries);
  return summary;
}

std::set<fs::path> KnownFilesOf(const std::vector<AuditResults>& results) {
  std::set<fs::path> files;
  for (const auto& [name, program] : Merged(results)) files.insert(program.known_file);
  return files;
}

void StoreExceptions(const AuditSummary& summary) {
  UpdateKnownFile(summary.known_file, UpdateOfExceptions(summary));
}

void StoreFindings(AuditSummary& summary, const KnownFindings& earlier) {
  KnownUpdate update = UpdateOfExceptions(summary);
  const std::set<AuditFinding> polls = WaitsThatDidNotHappen(summary.programs);
  SitesByFinding seen;
  for (const AuditSummary::Row& row : summary.rows) {
    seen[row.finding] = row.how.sites;
    if (!row.reason || !AreAnyOutdated(summary.programs)) update.seen[row.finding] = row.how.sites;
    if (summary.IsComplete() && polls.count(row.finding) == 0 &&
        ProgramsWithout(row.finding.rule, summary.programs).empty())
      update.seen_in_full.insert(row.finding);
  }
  if (summary.IsComplete()) {
    update.unseen = std::exchange(summary.unseen, {});
    update.replaced = std::exchange(summary.replaceable, {});
  }
  update.forerunners = earlier;
  update.renames = summary.renames;
  for (const auto& [name, program] : summary.programs) {
    if (program) update.programs.insert(name);
  }
  summary.change = UpdateKnownFile(summary.known_file, update);
  summary.rows = RowsOf(summary.programs, LoadKnownFile(summary.known_file).entries, seen);
  summary.renames.clear();
  summary.unguarded.clear();
}

}  // namespace gpuexpect::detail
