#include "verdict/baseline/accept.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <utility>

#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

struct Proposal {
  Contribution contribution;
  BaselineRules rules;
  bool shows_a_change = false;
};

std::vector<Proposal> ProposalsByModel(const std::vector<Candidate>& candidates) {
  std::map<std::string, std::vector<const Candidate*>> by_model;
  for (const Candidate& candidate : candidates)
    by_model[candidate.contribution.model].push_back(&candidate);
  std::vector<Proposal> proposals;
  for (const auto& [model, group] : by_model) {
    std::vector<Contribution> parts;
    bool shows_a_change = false;
    for (const Candidate* candidate : group) {
      if (!HaveOneStructure(*group.front(), *candidate)) {
        throw Error(fmt::format(
            "the candidates for {} differ in structure, so they come from different code or the "
            "body varies. Remove those that are out of date",
            model));
      }
      parts.push_back(candidate->contribution);
      shows_a_change |= candidate->shows_a_change;
    }
    proposals.push_back({Merged(parts), group.front()->rules, shows_a_change});
  }
  return proposals;
}

// With no change to show, candidates are worth a diff only if they know more.
bool Improves(const Proposal& proposal, const std::optional<Baseline>& baseline) {
  const Contribution& now = proposal.contribution;
  if (proposal.shows_a_change || !baseline ||
      !CompareStructure(baseline->StructureFor(now.model), SnapshotOf(now),
                        proposal.rules.structure)
           .changes.empty())
    return true;
  const auto stored = baseline->measurements.find(now.model);
  const std::size_t processes =
      stored != baseline->measurements.end() ? stored->second.processes : 0;
  return !now.measurements.figures.empty() && now.measurements.processes > processes;
}

}  // namespace

std::vector<Accepted> Accept(const std::filesystem::path& file,
                             const std::vector<Candidate>& candidates) {
  std::vector<Proposal> proposals = ProposalsByModel(candidates);
  std::vector<Accepted> changes;
  ChangeBaseline(file, [&](std::optional<Baseline> baseline) {
    // The model that owns the shared structure goes first, so that the others need no override.
    std::stable_partition(proposals.begin(), proposals.end(), [&](const Proposal& proposal) {
      return baseline && proposal.contribution.model == baseline->structure_model;
    });
    const std::optional<Baseline> before = baseline;
    for (const Proposal& proposal : proposals) {
      if (!Improves(proposal, baseline)) continue;
      const Contribution& now = proposal.contribution;
      baseline = Updated(std::move(baseline), now);
      const std::size_t processes = now.measurements.processes;
      Accepted& accepted = changes.emplace_back();
      accepted.phrase =
          now.measurements.figures.empty()
              ? now.model + (now.keeps_timing ? ", timing kept" : ", structure only")
              : fmt::format("{}, {} process{}", now.model, processes, processes == 1 ? "" : "es");
      if (before)
        accepted.comparison = Compare(
            *before, SnapshotOf(now), proposal.rules,
            now.measurements.processes < kProcesses ? Confirmed::kInFewer : Confirmed::kInAll);
    }
    return changes.empty() ? std::nullopt : baseline;
  });
  return changes;
}

}  // namespace gpuexpect::detail
