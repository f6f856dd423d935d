#include "findings/race_verdict.h"

#include <algorithm>
#include <utility>

#include "analysis/blame.h"
#include "findings/known_file.h"
#include "findings/race_finding.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// Returns whether the order of the accesses is known.
bool FindGaps(const Pass& pass, const RaceRequest& request, std::vector<std::string>& gaps) {
  const auto add = [&](const std::string& reason) {
    if (std::count(gaps.begin(), gaps.end(), reason) == 0) gaps.push_back(reason);
  };
  for (const Gap& gap : pass.gaps) add(gap.reason);
  // A call that is missing, or that is not understood, may be what orders two accesses.
  for (const Evidence kind : {Evidence::kRecords, Evidence::kOrder, Evidence::kAllOrder}) {
    if (const std::optional<std::string> reason = WhyMissing(pass, kind)) {
      add(*reason);
      return false;
    }
  }
  for (const Evidence kind : {Evidence::kEnd, Evidence::kAllWork}) {
    if (const std::optional<std::string> reason = WhyMissing(pass, kind)) add(*reason);
  }
  if (request.needs_work && gaps.empty() &&
      std::all_of(pass.accesses.begin(), pass.accesses.end(), &IsThreadsTouch))
    add("the program put no work on a GPU that touches memory");
  return true;
}

bool IsAllowed(const Pass& pass, const Race& race, const std::vector<std::string>& globs) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    return glob == "*" || IsBelowFunction(pass.calls[pass.accesses[race.first].call], glob) ||
           IsBelowFunction(pass.calls[pass.accesses[race.second].call], glob);
  });
}

}  // namespace

RaceJudge::RaceJudge(std::optional<std::filesystem::path> known_file)
    : known_file_(std::move(known_file)),
      known_(known_file_ ? LoadKnownFile(*known_file_).entries : KnownFindings()) {}

// No run shows that a race is gone, since any number of programs may share the file.
KnownChange RaceJudge::Update(const SitesByFinding& seen) {
  KnownUpdate update;
  for (const auto& [finding, sites] : seen) {
    if (!finding.Breaks(RaceRule::kRace)) continue;
    update.seen[finding] = sites;
    for (const KnownFinding* entry : EntriesFor(known_, finding)) {
      if (entry->IsTooWide()) update.replaced.push_back(narrowed_.emplace_back(*entry));
    }
  }
  if (update.seen.empty() || !known_file_) return {};
  update.forerunners = narrowed_;
  KnownChange change = UpdateKnownFile(*known_file_, update);
  known_ = LoadKnownFile(*known_file_).entries;
  return change;
}

RaceVerdict RaceJudge::Judge(const Pass& pass, const RaceRequest& request) {
  RaceVerdict verdict;
  verdict.pass = &pass;
  std::vector<std::pair<Race, AuditFinding>> found;
  SitesByFinding seen;
  for (const Race& race : FindGaps(pass, request, verdict.gaps)
                              ? FindRaces(verdict.graph.emplace(pass))
                              : std::vector<Race>()) {
    if (IsAllowed(pass, race, request.allowed)) {
      ++verdict.known;
      continue;
    }
    CallSites sites;
    const AuditFinding& finding = found.emplace_back(race, FindingOfRace(pass, race, sites)).second;
    AddCallSites(seen[finding], sites);
  }
  if (request.updates) verdict.change = Update(seen);

  std::set<AuditFinding> accepted;
  for (const auto& [finding, sites] : seen) {
    const Acceptance acceptance = Accept(EntriesFor(known_, finding), sites);
    if (acceptance.entry != nullptr) accepted.insert(finding);
    if (acceptance.more_sites) verdict.more_sites.push_back(*acceptance.more_sites);
  }
  for (const auto& [race, finding] : found) {
    if (accepted.count(finding) != 0) {
      ++verdict.known;
    } else {
      (race.doubt == Doubt::kNone ? verdict.races : verdict.doubts).push_back(race);
    }
  }
  // That matters only once the race that caused it is accepted.
  const auto follows_a_race = [&](const Race& doubt) {
    return !verdict.races.empty() && pass.accesses[doubt.second].unseen == Unseen::kManyConflicts;
  };
  verdict.doubts.erase(std::remove_if(verdict.doubts.begin(), verdict.doubts.end(), follows_a_race),
                       verdict.doubts.end());
  return verdict;
}

}  // namespace gpuexpect::detail
