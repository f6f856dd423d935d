#include "findings/renames.h"

#include <algorithm>
#include <utility>

#include "analysis/blame.h"

namespace gpuexpect::detail {
namespace {

// `unknown` has a frame of each of the finding's functions that is in no entry.
Renames RenamesFrom(const KnownFinding& entry, const Renames& so_far, const AuditFinding& finding,
                    const std::map<std::string, const SourceLocation*>& unknown,
                    DefinedFunctions& defined) {
  if (entry.pattern.rule != finding.rule || entry.pattern.chain.size() != finding.chain.size() ||
      !MatchesPattern(entry.pattern.call, finding.call) || !entry.IsExact())
    return {};
  Renames renames;
  for (std::size_t at = 0; at < finding.chain.size(); ++at) {
    const std::string former = NameIn(entry.pattern.chain[at]);
    const auto earlier = so_far.find(former);
    if ((earlier != so_far.end() ? earlier->second : former) == finding.chain[at]) continue;
    if (earlier != so_far.end() || former == kOtherThread || unknown.count(finding.chain[at]) == 0)
      return {};
    renames[former] = finding.chain[at];
  }
  const bool all_gone = std::all_of(renames.begin(), renames.end(), [&](const auto& rename) {
    return defined.Lack(rename.first, *unknown.at(rename.second));
  });
  return all_gone ? renames : Renames();
}

// Lower for fewer renames, and then for names that begin and end more alike.
std::pair<std::size_t, std::ptrdiff_t> Unlikeliness(const Renames& renames) {
  std::ptrdiff_t alike = 0;
  for (const auto& [a, b] : renames) {
    alike += std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
    alike += std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  }
  return {renames.size(), -alike};
}

}  // namespace

bool IsInAnEntry(const KnownFindings& known, const std::string& function) {
  const std::string pattern = PatternFor(function);
  return std::any_of(known.begin(), known.end(), [&](const KnownFinding& entry) {
    return std::count(entry.pattern.chain.begin(), entry.pattern.chain.end(), pattern) > 0;
  });
}

KnownFindings RenamedEntries(const KnownFindings& known, const Renames& renames) {
  KnownFindings renamed;
  if (renames.empty()) return renamed;
  for (const KnownFinding& former : known) {
    KnownFinding entry = former;
    for (std::string& pattern : entry.pattern.chain) {
      const auto rename = renames.find(NameIn(pattern));
      if (rename == renames.end()) continue;
      pattern = PatternFor(rename->second);
      if (entry.sites.erase(rename->first) != 0)
        entry.sites[rename->second] = former.SitesIn(rename->first);
    }
    if (entry.pattern.chain != former.pattern.chain) renamed.push_back(std::move(entry));
  }
  return renamed;
}

Renames FindRenames(const KnownFindings& known, const Renames& so_far, const AuditFinding& finding,
                    const LastingFrames& frames, DefinedFunctions& defined) {
  std::map<std::string, const SourceLocation*> unknown;
  for (const SourceLocation& frame : frames) {
    const std::string name = IsUsersCode(frame) ? NameInChain(frame) : "";
    if (std::count(finding.chain.begin(), finding.chain.end(), name) > 0 &&
        !IsInAnEntry(known, name))
      unknown.emplace(name, &frame);
  }
  Renames fewest;
  for (const KnownFinding& entry : known) {
    Renames renames = RenamesFrom(entry, so_far, finding, unknown, defined);
    if (!renames.empty() && (fewest.empty() || Unlikeliness(renames) < Unlikeliness(fewest)))
      fewest = std::move(renames);
  }
  return fewest;
}

}  // namespace gpuexpect::detail
