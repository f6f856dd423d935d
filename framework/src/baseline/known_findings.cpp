#include "baseline/known_findings.h"

#include <algorithm>
#include <set>

#include "baseline/finding_fields.h"
#include "io/output_file.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kFormat = "gpuexpect known findings";
constexpr int kVersion = 1;

template <typename Texts>
std::string ListText(const Texts& texts) {
  std::string items;
  for (const std::string& text : texts) items += (items.empty() ? "" : ", ") + JsonText(text);
  return "[" + items + "]";
}

// An entry is one line, so that a diff shows it whole and two branches' entries merge.
void Save(KnownFindings known, const std::filesystem::path& path) {
  std::stable_sort(known.begin(), known.end(), [](const KnownFinding& a, const KnownFinding& b) {
    return a.pattern < b.pattern;
  });
  std::string entries;
  for (const KnownFinding& entry : known)
    entries += fmt::format("{}\n    {}", entries.empty() ? "" : ",", EntryText(entry));
  WriteWholeFile(
      path,
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"findings\": [{}\n  ]\n}}\n",
                  kFormat, kVersion, entries),
      &LoadKnownFindings);
}

}  // namespace

KnownFindings LoadKnownFindings(const std::filesystem::path& path) {
  std::error_code reported_on_reading;
  if (!std::filesystem::exists(path, reported_on_reading) && !reported_on_reading) return {};
  InputFile input(path, kLargestBaseline);
  const JsonFile file(input, kFormat, kVersion);
  file.Root().AllowOnly({"format", "version", "findings"});
  KnownFindings known;
  for (const Field& entry : file.Root()["findings"].Items()) {
    entry.AllowOnly({"rule", "call", "chain", "except", "reason"});
    known.push_back({ReadFinding(entry), entry.Has("reason") ? entry["reason"].Text() : "", {}});
    if (!entry.Has("except")) continue;
    if (known.back().pattern.rule != AuditRule::kDefaultStream)
      entry["except"].Fail("is only for the rule default-stream");
    for (const Field& test : entry["except"].Items()) {
      if (test.Text().find(':') == std::string::npos) test.Fail("is not PROGRAM:SUITE.TEST");
      known.back().except.insert(test.Text());
    }
  }
  return known;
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
                                 const std::string& test_in_program) {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const KnownFinding* entry) {
    return entry->except.count(test_in_program) == 0;
  });
  return found != entries.end() ? *found : nullptr;
}

std::string EntryText(const KnownFinding& entry) {
  return fmt::format(R"({{"rule": "{}", "call": {}, "chain": {}{}, "reason": {}}})",
                     Word(entry.pattern.rule), JsonText(entry.pattern.call),
                     ListText(entry.pattern.chain),
                     entry.except.empty() ? "" : R"(, "except": )" + ListText(entry.except),
                     JsonText(entry.reason));
}

KnownFindingsChange UpdateKnownFindings(
    const std::filesystem::path& path, const std::vector<AuditFinding>& findings,
    const KnownFindings& unseen,
    const std::function<std::set<std::string>(const KnownFinding&)>& exceptions_of) {
  std::set<AuditFinding> to_remove;
  for (const KnownFinding& entry : unseen) to_remove.insert(entry.pattern);
  const ChangeLock lock(path);
  KnownFindings kept;
  KnownFindingsChange change;
  for (KnownFinding& entry : LoadKnownFindings(path))
    (to_remove.count(entry.pattern) != 0 ? change.removed : kept).push_back(std::move(entry));
  for (KnownFinding& entry : kept) {
    if (const std::set<std::string> except = exceptions_of(entry); except != entry.except) {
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
