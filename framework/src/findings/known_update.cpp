#include "findings/known_update.h"

#include <algorithm>
#include <utility>

#include "findings/known_file.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

using EntryKeys = std::set<std::pair<AuditFinding, Naming>>;

EntryKeys KeysOf(const KnownFindings& entries) {
  EntryKeys keys;
  for (const KnownFinding& entry : entries) keys.emplace(entry.pattern, entry.naming);
  return keys;
}

// Returns whether an entry other than one that is too wide covers the finding.
bool CountSites(KnownFindings& entries, const AuditFinding& finding, const CallSites& sites,
                bool in_full, KnownChange& change) {
  bool is_covered = false;
  for (KnownFinding& entry : entries) {
    if (!entry.Covers(finding) || entry.IsTooWide()) continue;
    is_covered = true;
    if (!entry.IsExact()) continue;
    const auto before = entry.sites;
    if (in_full) entry.sites.clear();
    entry.AllowSites(sites);
    change.with_other_sites += entry.sites != before ? 1U : 0U;
  }
  return is_covered;
}

KnownFinding NewEntry(const AuditFinding& finding, const CallSites& sites,
                      const KnownFindings& stored, const KnownUpdate& update) {
  KnownFinding entry = EntryFor(finding, sites);
  for (const KnownFindings* list : {&stored, &update.forerunners}) {
    for (const KnownFinding* forerunner : EntriesFor(*list, finding))
      entry.TakeNotesOf(*forerunner);
  }
  if (update.exceptions_of) entry.except = update.exceptions_of(entry);
  return entry;
}

// A reason that was given to an entry after another took its place must not go with it.
void PassOnReason(const KnownFinding& replaced, const SitesByFinding& seen,
                  KnownFindings& entries) {
  for (const auto& [finding, sites] : seen) {
    if (replaced.reason.empty() || !replaced.Covers(finding)) continue;
    for (KnownFinding& entry : entries) {
      if (entry.reason.empty() && entry.Covers(finding) && entry.IsExact())
        entry.reason = replaced.reason;
    }
  }
}

}  // namespace

KnownChange UpdateKnownFile(const std::filesystem::path& path, const KnownUpdate& update) {
  const EntryKeys unseen = KeysOf(update.unseen);
  const EntryKeys replaced = KeysOf(update.replaced);
  const ChangeLock lock(path);
  const KnownFile stored = LoadKnownFile(path);
  KnownFile known{{}, stored.programs};
  known.programs.insert(update.programs.begin(), update.programs.end());
  KnownChange change;
  change.renames = update.renames;
  const EntryKeys present = KeysOf(stored.entries);
  for (const KnownFinding& entry : stored.entries) {
    for (KnownFinding& twin : RenamedEntries({entry}, update.renames)) {
      if (present.count({twin.pattern, twin.naming}) +
              unseen.count({entry.pattern, entry.naming}) ==
          0)
        known.entries.push_back(std::move(twin));
    }
  }
  for (const KnownFinding& entry : stored.entries) {
    if (unseen.count({entry.pattern, entry.naming}) != 0) {
      change.removed.push_back(entry);
    } else if (replaced.count({entry.pattern, entry.naming}) == 0) {
      KnownFinding& kept = known.entries.emplace_back(entry);
      if (update.exceptions_of) kept.except = update.exceptions_of(entry);
      change.with_other_exceptions += kept.except != entry.except ? 1U : 0U;
    }
  }
  for (const auto& [finding, sites] : update.seen) {
    if (!CountSites(known.entries, finding, sites, update.seen_in_full.count(finding) != 0, change))
      change.added.push_back(NewEntry(finding, sites, stored.entries, update));
  }
  for (const KnownFinding& entry : stored.entries) {
    if (replaced.count({entry.pattern, entry.naming}) == 0) continue;
    ++change.replaced;
    PassOnReason(entry, update.seen, known.entries);
  }
  known.entries.insert(known.entries.end(), change.added.begin(), change.added.end());
  if (!change.added.empty() || !change.removed.empty() || known.programs != stored.programs ||
      !change.renames.empty() ||
      change.replaced + change.with_other_sites + change.with_other_exceptions > 0 ||
      !std::filesystem::exists(path))
    SaveKnownFile(known, path);
  return change;
}

}  // namespace gpuexpect::detail
