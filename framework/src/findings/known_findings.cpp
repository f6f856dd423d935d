#include "findings/known_findings.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "findings/finding_fields.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kFormat = "gpuexpect known findings";
constexpr int kVersion = 1;
constexpr std::array kListsOfTests{std::pair("except", StreamsUsed::kOnlyItsOwn),
                                   std::pair("both_streams", StreamsUsed::kBoth)};

// Without its braces and its excepted tests.
std::string FieldsText(const KnownFinding& entry) {
  std::string chain;
  for (const std::string& name : entry.pattern.chain)
    chain += (chain.empty() ? "" : ", ") + JsonText(name);
  return fmt::format(R"("rule": "{}", "call": {}, "chain": [{}], "reason": {})",
                     Word(entry.pattern.rule), JsonText(entry.pattern.call), chain,
                     JsonText(entry.reason));
}

std::string ExceptText(const KnownFinding& entry) {
  std::string lists;
  for (const auto& [key, streams] : kListsOfTests) {
    std::string tests;
    for (const auto& [test, used] : entry.except) {
      if (used == streams)
        tests += fmt::format("{}\n      {}", tests.empty() ? "" : ",", JsonText(test));
    }
    if (!tests.empty()) lists += fmt::format(", \"{}\": [{}\n    ]", key, tests);
  }
  return lists;
}

ExceptedTests ReadExcepted(const Field& entry, AuditRule rule) {
  ExceptedTests except;
  for (const auto& [key, streams] : kListsOfTests) {
    if (!entry.Has(key)) continue;
    if (rule != AuditRule::kDefaultStream) entry[key].Fail("is only for the rule default-stream");
    for (const Field& test : entry[key].Items()) {
      if (test.Text().find(':') == std::string::npos) test.Fail("is not PROGRAM:SUITE.TEST");
      if (except.emplace(test.Text(), streams).first->second != streams)
        test.Fail("is in both lists of tests");
    }
  }
  return except;
}

// An entry is one line, and each test that it excepts another, so that a diff shows just what has
// changed and two branches' changes merge.
void Save(KnownFindings known, const std::filesystem::path& path) {
  std::stable_sort(known.begin(), known.end(), [](const KnownFinding& a, const KnownFinding& b) {
    return a.pattern < b.pattern;
  });
  std::string entries;
  for (const KnownFinding& entry : known) {
    entries += fmt::format("{}\n    {{{}{}}}", entries.empty() ? "" : ",", FieldsText(entry),
                           ExceptText(entry));
  }
  WriteWholeFile(
      path,
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"findings\": [{}\n  ]\n}}\n",
                  kFormat, kVersion, entries),
      &LoadKnownFindings);
}

}  // namespace

KnownFindings LoadKnownFindings(const std::filesystem::path& path) try {
  std::error_code reported_on_reading;
  if (!std::filesystem::exists(path, reported_on_reading) && !reported_on_reading) return {};
  InputFile input(path, kLargestBaseline);
  const JsonFile file(input, kFormat, kVersion);
  file.Root().AllowOnly({"format", "version", "findings"});
  KnownFindings known;
  for (const Field& entry : file.Root()["findings"].Items()) {
    entry.AllowOnly({"rule", "call", "chain", "reason", "except", "both_streams"});
    const AuditFinding pattern = ReadFinding(entry);
    known.push_back({pattern, entry.Has("reason") ? entry["reason"].Text() : "",
                     ReadExcepted(entry, pattern.rule)});
  }
  return known;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

std::vector<const KnownFinding*> EntriesFor(const KnownFindings& known,
                                            const AuditFinding& finding) {
  std::vector<const KnownFinding*> entries;
  for (const KnownFinding& entry : known) {
    if (Covers(entry.pattern, finding)) entries.push_back(&entry);
  }
  return entries;
}

const KnownFinding* EntryForTest(const std::vector<const KnownFinding*>& entries,
                                 const std::string& test_in_program, bool lacks_own_stream) {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const KnownFinding* entry) {
    const auto listed = entry->except.find(test_in_program);
    return listed == entry->except.end() ||
           (listed->second == StreamsUsed::kBoth && !lacks_own_stream);
  });
  return found != entries.end() ? *found : nullptr;
}

std::string EntryText(const KnownFinding& entry) { return "{" + FieldsText(entry) + "}"; }

KnownFindingsChange UpdateKnownFindings(
    const std::filesystem::path& path, const std::vector<AuditFinding>& findings,
    const KnownFindings& unseen,
    const std::function<ExceptedTests(const KnownFinding&)>& exceptions_of) {
  std::set<AuditFinding> to_remove;
  for (const KnownFinding& entry : unseen) to_remove.insert(entry.pattern);
  const ChangeLock lock(path);
  KnownFindings kept;
  KnownFindingsChange change;
  for (KnownFinding& entry : LoadKnownFindings(path))
    (to_remove.count(entry.pattern) != 0 ? change.removed : kept).push_back(std::move(entry));
  for (KnownFinding& entry : kept) {
    if (const ExceptedTests except = exceptions_of(entry); except != entry.except) {
      entry.except = except;
      ++change.with_other_exceptions;
    }
  }
  for (const AuditFinding& finding : findings) {
    if (!EntriesFor(kept, finding).empty()) continue;
    KnownFinding entry{finding, "", {}};
    entry.except = exceptions_of(entry);
    kept.push_back(change.added.emplace_back(std::move(entry)));
  }
  if (!change.added.empty() || !change.removed.empty() || change.with_other_exceptions > 0 ||
      !std::filesystem::exists(path))
    Save(std::move(kept), path);
  return change;
}

}  // namespace gpuexpect::detail
