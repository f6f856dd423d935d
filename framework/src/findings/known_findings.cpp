#include "findings/known_findings.h"

#include <algorithm>

namespace gpuexpect::detail {
namespace {

std::optional<MoreSites> SitesBeyond(const KnownFinding& entry, const CallSites& sites) {
  for (const auto& [function, seen] : sites) {
    // The pairs that cannot be judged are never counted for an update.
    if (seen.size() > entry.SitesIn(function) && entry.IsExact() &&
        !entry.pattern.Breaks(RaceRule::kUnjudged))
      return MoreSites{function, entry.SitesIn(function), seen};
  }
  return std::nullopt;
}

}  // namespace

bool KnownFinding::HasGlob() const {
  return IsGlob(pattern.call) || std::any_of(pattern.chain.begin(), pattern.chain.end(), &IsGlob);
}

std::size_t KnownFinding::SitesIn(const std::string& function) const {
  const auto found = sites.find(function);
  return found != sites.end() ? found->second : 1;
}

void KnownFinding::AllowSites(const CallSites& seen) {
  for (const auto& [function, lines] : seen) {
    if (lines.size() > SitesIn(function)) sites[function] = lines.size();
  }
}

void KnownFinding::TakeNotesOf(const KnownFinding& other) {
  if (reason.find(other.reason) == std::string::npos)
    reason += (reason.empty() ? "" : "; ") + other.reason;
  except.insert(other.except.begin(), other.except.end());
}

KnownFinding EntryFor(const AuditFinding& finding, const CallSites& sites) {
  KnownFinding entry{{finding.rule, PatternFor(finding.call), {}}};
  for (const std::string& name : finding.chain) entry.pattern.chain.push_back(PatternFor(name));
  entry.AllowSites(sites);
  return entry;
}

std::vector<const KnownFinding*> EntriesFor(const KnownFindings& known,
                                            const AuditFinding& finding) {
  std::vector<const KnownFinding*> entries;
  for (const KnownFinding& entry : known) {
    if (entry.Covers(finding)) entries.push_back(&entry);
  }
  return entries;
}

Acceptance Accept(const std::vector<const KnownFinding*>& entries, const CallSites& sites,
                  const std::string& test_in_program, bool lacks_own_stream) {
  Acceptance refusal;
  for (const KnownFinding* entry : entries) {
    const auto listed = entry->except.find(test_in_program);
    if (listed != entry->except.end() &&
        (listed->second == StreamsUsed::kOnlyItsOwn || lacks_own_stream)) {
      refusal.excepted = true;
    } else if (std::optional<MoreSites> more = SitesBeyond(*entry, sites)) {
      refusal.more_sites = std::move(more);
    } else {
      return {entry, false, std::nullopt};
    }
  }
  return refusal;
}

}  // namespace gpuexpect::detail
