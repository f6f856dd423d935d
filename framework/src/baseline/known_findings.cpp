#include "baseline/known_findings.h"

#include <algorithm>
#include <set>

#include "baseline/finding_fields.h"
#include "io/output_file.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kFormat = "gpuexpect known findings";
constexpr int kVersion = 1;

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
    entry.AllowOnly({"rule", "call", "chain", "reason"});
    known.push_back({ReadFinding(entry), entry.Has("reason") ? entry["reason"].Text() : ""});
  }
  return known;
}

const KnownFinding* FindEntry(const KnownFindings& known, const AuditFinding& finding) {
  const auto found = std::find_if(known.begin(), known.end(), [&](const KnownFinding& entry) {
    return Covers(entry.pattern, finding);
  });
  return found != known.end() ? &*found : nullptr;
}

std::string EntryText(const KnownFinding& entry) {
  std::vector<std::string> chain;
  chain.reserve(entry.pattern.chain.size());
  for (const std::string& function : entry.pattern.chain) chain.push_back(JsonText(function));
  return fmt::format(R"({{"rule": "{}", "call": {}, "chain": [{}], "reason": {}}})",
                     Word(entry.pattern.rule), JsonText(entry.pattern.call), fmt::join(chain, ", "),
                     JsonText(entry.reason));
}

KnownFindingsChange UpdateKnownFindings(const std::filesystem::path& path,
                                        const std::vector<AuditFinding>& findings,
                                        const KnownFindings& unseen) {
  std::set<AuditFinding> to_remove;
  for (const KnownFinding& entry : unseen) to_remove.insert(entry.pattern);
  const ChangeLock lock(path);
  KnownFindings kept;
  KnownFindingsChange change;
  for (KnownFinding& entry : LoadKnownFindings(path))
    (to_remove.count(entry.pattern) != 0 ? change.removed : kept).push_back(std::move(entry));
  for (const AuditFinding& finding : findings) {
    if (FindEntry(kept, finding) == nullptr)
      kept.push_back(change.added.emplace_back(KnownFinding{finding, ""}));
  }
  if (!change.added.empty() || !change.removed.empty() || !std::filesystem::exists(path))
    Save(std::move(kept), path);
  return change;
}

}  // namespace gpuexpect::detail
