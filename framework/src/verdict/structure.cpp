#include "verdict/structure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

constexpr std::string_view kArrow = " -> ";

bool Has(const Structure& structure, Section section) {
  const auto first = structure.lower_bound({section, ""});
  return first != structure.end() && first->first.first == section;
}

double Growth(const StructureChange& change) {
  return static_cast<double>(change.now) - static_cast<double>(change.baseline);
}

// An edge is named "FROM on stream 0 -> TO on stream 1", or "FROM -> TO in a graph".
bool IsAnEndOf(const std::string& edge, const std::string& label) {
  return StartsWithAny(edge, {label + " on ", label + std::string(kArrow)}) ||
         edge.find(fmt::format("{}{} ", kArrow, label)) != std::string::npos;
}

Origins OriginsOf(const StructureChange& change, const Snapshot& now) {
  if (change.now > change.baseline) return ValueOrEmpty(now.origins, change.key);
  if (change.key.first == Section::kPriorities)
    return ValueOrEmpty(now.edge_ends,
                        change.key.second.substr(0, change.key.second.rfind(" at ")));
  const std::size_t arrow = change.key.second.rfind(kArrow);
  if (change.key.first != Section::kEdges || arrow == std::string::npos) return {};
  return ValueOrEmpty(now.edge_ends, change.key.second.substr(arrow + kArrow.size()));
}

std::vector<StructureChange> Differences(const Structure& expected, const Snapshot& now,
                                         const StructureComparison& unknown) {
  std::set<StructureKey> keys;
  for (const Structure* structure : {&expected, &now.structure}) {
    for (const auto& entry : *structure) keys.insert(entry.first);
  }
  std::vector<StructureChange> changes;
  for (const StructureKey& key : keys) {
    // Which entries are harmless depends on the recording, so the baseline can have some.
    const bool comparable = unknown.baseline_lacks.count(key.first) == 0 &&
                            unknown.recording_lacks.count(key.first) == 0 &&
                            !IsHarmless(key, now.waits_are_inferred);
    StructureChange change{key, ValueOrEmpty(expected, key), ValueOrEmpty(now.structure, key), {}};
    if (!comparable || change.now == change.baseline) continue;
    change.origins = OriginsOf(change, now);
    changes.push_back(std::move(change));
  }
  return changes;
}

// Whether the allowed changes of kernels and transfers account for all of it.
bool IsAccountedFor(const StructureChange& change, const std::vector<StructureChange>& allowed) {
  double more = 0;
  double fewer = 0;
  for (const StructureChange& work : allowed) {
    if (!FollowsFrom(change, work)) continue;
    if (change.key.first == Section::kEdges) return true;
    // Transfers may bring their usual size with them.
    const double amount = change.key.first == Section::kBytes && work.baseline > 0
                              ? static_cast<double>(change.baseline) * Growth(work) /
                                    static_cast<double>(work.baseline)
                              : Growth(work);
    (amount > 0 ? more : fewer) += amount;
  }
  return Growth(change) <= std::ceil(more) && Growth(change) >= std::floor(fewer);
}

// A rule for an entry of the usual step also covers that entry in the other steps.
const ToleranceSpec* RuleForEntry(const Rules& rules, const StructureKey& key) {
  const ToleranceSpec* rule = RuleFor(rules, fmt::format("{} {}", Word(key.first), key.second));
  return rule == nullptr && key.first == Section::kOtherSteps ? RuleFor(rules, key.second) : rule;
}

}  // namespace

double StructureChange::Share() const {
  return baseline == 0 ? HUGE_VAL : std::abs(Growth(*this)) / static_cast<double>(baseline);
}

bool StructureComparison::DiffersIn(Section section) const {
  const auto in_it = [&](const StructureChange& change) { return change.key.first == section; };
  return std::any_of(changes.begin(), changes.end(), in_it) ||
         std::any_of(allowed.begin(), allowed.end(), in_it);
}

bool FollowsFrom(const StructureChange& change, const StructureChange& work) {
  const auto& [section, label] = work.key;
  if (section != Section::kKernels && section != Section::kTransfers) return false;
  const std::string& name = change.key.second;
  if (change.key.first == Section::kEdges) return IsAnEndOf(name, label);
  if (change.key.first == Section::kBytes) return name == label;
  if (change.key.first == Section::kPriorities)
    return (work.baseline == 0 || work.now == 0) && StartsWith(name, label + " at ");
  if (change.key.first != Section::kCalls) return false;
  const Action action = FactsOf(name).action;
  return section == Section::kKernels ? action == Action::kLaunch
                                      : action == Action::kCopy || action == Action::kMemset;
}

StructureComparison CompareStructure(const Structure& expected, const Snapshot& now,
                                     const Rules& rules) {
  StructureComparison result;
  for (const Section section : Members<Section>()) {
    if (!MayBeUnknown(section) || Has(expected, section) == Has(now.structure, section)) continue;
    (Has(expected, section) ? result.recording_lacks : result.baseline_lacks).insert(section);
  }
  // Kernels and transfers come first, so what follows from them is known in time.
  std::vector<StructureChange> allowed_work;
  for (StructureChange& change : Differences(expected, now, result)) {
    const ToleranceSpec* rule = RuleForEntry(rules, change.key);
    constexpr double kRounding = 1e-9;
    const bool by_rule =
        rule != nullptr && change.Share() <= rule->tolerance.value_or(HUGE_VAL) + kRounding;
    if (by_rule && rule->tolerance && change.now > change.baseline)
      result.tolerated_growth = std::max(result.tolerated_growth, change.Share());
    if (by_rule && change.key.first <= Section::kTransfers) allowed_work.push_back(change);
    (by_rule || IsAccountedFor(change, allowed_work) ? result.allowed : result.changes)
        .push_back(std::move(change));
  }
  // A body that no longer records events, or has no work, has no such section either.
  for (auto* lacks : {&result.baseline_lacks, &result.recording_lacks}) {
    if (result.DiffersIn(Section::kCalls)) lacks->clear();
  }
  return result;
}

}  // namespace gpuexpect::detail
