#include "verdict/structure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "verdict/legacy_stream.h"
#include "verdict/run_counts.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

constexpr std::string_view kArrow = " -> ";

bool Has(const Structure& structure, Section section) {
  const auto first = structure.lower_bound({section, ""});
  return first != structure.end() && first->first.first == section;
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
  if (!HasEdges(change.key.first) || arrow == std::string::npos) return {};
  const std::string end = change.key.second.substr(arrow + kArrow.size());
  return ValueOrEmpty(now.edge_ends, end.substr(0, end.rfind(" in a ")));
}

std::vector<StructureChange> Differences(const Structure& expected, const Structure& actual,
                                         const Snapshot& now, const StructureComparison& unknown) {
  std::set<StructureKey> keys;
  for (const Structure* structure : {&expected, &actual}) {
    for (const auto& entry : *structure) keys.insert(entry.first);
  }
  const std::set<StructureKey> autotuned = EntriesOfAutotunedSites(expected, now);
  const auto is_known = [&](Section section) {
    return unknown.baseline_lacks.count(section) == 0 &&
           unknown.recording_lacks.count(section) == 0;
  };
  std::vector<StructureChange> changes;
  for (const StructureKey& key : keys) {
    // Which entries are harmless depends on the recording, so the baseline can have some.
    const bool comparable = is_known(key.first) && key.first != Section::kLegacyStream &&
                            !IsHarmless(key, now.waits_are_inferred) && autotuned.count(key) == 0;
    const CountRange before = ValueOrEmpty(expected, key);
    const CountRange after = ValueOrEmpty(actual, key);
    if (!comparable || (after.least <= before.most && after.most >= before.least)) continue;
    StructureChange& change = changes.emplace_back(
        after.least > before.most ? StructureChange{key, before.most, after.least, {}}
                                  : StructureChange{key, before.least, after.most, {}});
    change.origins = OriginsOf(change, now);
  }
  if (is_known(Section::kLegacyStream)) {
    for (StructureChange& move : MovesOfWork(expected, actual, now))
      changes.push_back(std::move(move));
  }
  return changes;
}

// Whether those changes of kernels and transfers account for all of it. Each operation has one
// call, and at most one of each edge.
bool IsAccountedFor(const StructureChange& change, const std::vector<StructureChange>& allowed) {
  double more = 0;
  double fewer = 0;
  for (const StructureChange& work : allowed) {
    if (!FollowsFrom(change, work)) continue;
    // Transfers may bring their usual size with them.
    const double amount = change.key.first == Section::kBytes && work.baseline > 0
                              ? static_cast<double>(change.baseline) * work.Growth() /
                                    static_cast<double>(work.baseline)
                              : work.Growth();
    (amount > 0 ? more : fewer) += amount;
  }
  // An operation that comes between two others also takes their edge away.
  if (HasEdges(change.key.first)) return std::abs(change.Growth()) <= more - fewer;
  return change.Growth() <= std::ceil(more) && change.Growth() >= std::floor(fewer);
}

// Of work that is ignored, the order is too.
bool IsEdgeOfAny(const StructureChange& change, const std::vector<StructureChange>& ignored) {
  return HasEdges(change.key.first) &&
         std::any_of(ignored.begin(), ignored.end(),
                     [&](const StructureChange& work) { return FollowsFrom(change, work); });
}

// What some steps do beyond the usual one is a share of all that they do.
double ShareOfAll(const StructureChange& change, const Structure& expected) {
  if (change.key.first != Section::kOtherSteps) return change.Share();
  const std::uint64_t usual = ValueOrEmpty(expected, InItsOwnSection(change.key)).least;
  return StructureChange{{}, usual + change.baseline, usual + change.now, {}}.Share();
}

// A rule for an entry of the usual step also covers that entry in the other steps.
const ToleranceSpec* RuleForEntry(const Rules& rules, const StructureKey& key) {
  const ToleranceSpec* rule = RuleFor(rules, fmt::format("{} {}", Word(key.first), key.second));
  return rule == nullptr && key.first == Section::kOtherSteps ? RuleFor(rules, key.second) : rule;
}

}  // namespace

double StructureChange::Share() const {
  return baseline == 0 ? HUGE_VAL : std::abs(Growth()) / static_cast<double>(baseline);
}

bool StructureComparison::DiffersIn(Section section) const {
  const auto in_it = [&](const StructureChange& change) { return change.key.first == section; };
  return std::any_of(changes.begin(), changes.end(), in_it) ||
         std::any_of(allowed.begin(), allowed.end(), in_it);
}

bool IsOnAWrongStream(const StructureChange& change) {
  const Section section = change.key.first;
  return (section == Section::kLegacyStream || section == Section::kEscapes) &&
         change.now > change.baseline;
}

bool IsProof(const StructureChange& change) {
  return (change.key.first == Section::kWaits && change.now > change.baseline) ||
         IsOnAWrongStream(change);
}

std::set<StructureKey> EntriesOfAutotunedSites(const Structure& expected, const Snapshot& now) {
  std::set<StructureKey> entries;
  for (const auto& [name, site] : now.sites) {
    if (expected.count({Section::kAutotuned, name}) == 0) continue;
    std::copy_if(site.entries.begin(), site.entries.end(), std::inserter(entries, entries.end()),
                 [](const StructureKey& key) { return FollowsTuning(key.first); });
  }
  return entries;
}

void KeepThoseIn(const std::vector<StructureChange>& others,
                 std::vector<StructureChange>& changes) {
  std::set<std::pair<StructureKey, bool>> known;
  for (const StructureChange& other : others) known.emplace(other.key, other.now > other.baseline);
  const auto is_unknown = [&](const StructureChange& change) {
    return known.count({change.key, change.now > change.baseline}) == 0;
  };
  changes.erase(std::remove_if(changes.begin(), changes.end(), is_unknown), changes.end());
}

bool FollowsFrom(const StructureChange& change, const StructureChange& work) {
  const auto& [section, label] = work.key;
  if (!CountsWork(section)) return false;
  const std::string& name = change.key.second;
  if (HasEdges(change.key.first)) return IsAnEndOf(name, label);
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
  const Structure& actual = now.held_structure && !Has(expected, Section::kCountedIn)
                                ? *now.held_structure
                                : now.structure;
  // Kernels and transfers come first, so what follows from them is known in time.
  std::vector<StructureChange> allowed_work;
  std::vector<StructureChange> tolerated_work;
  std::vector<StructureChange> ignored_work;
  for (StructureChange& change : Differences(expected, actual, now, result)) {
    const ToleranceSpec* rule = RuleForEntry(rules, change.key);
    constexpr double kRounding = 1e-9;
    const bool by_rule = rule != nullptr && ShareOfAll(change, expected) <=
                                                rule->tolerance.value_or(HUGE_VAL) + kRounding;
    if (by_rule ? rule->tolerance.has_value() : IsAccountedFor(change, tolerated_work))
      result.tolerated.push_back(change);
    if (by_rule && CountsWork(change.key.first)) {
      allowed_work.push_back(change);
      (rule->tolerance ? tolerated_work : ignored_work).push_back(change);
    }
    const bool is_allowed =
        by_rule || IsAccountedFor(change, allowed_work) || IsEdgeOfAny(change, ignored_work);
    (is_allowed ? result.allowed : result.changes).push_back(std::move(change));
  }
  // A body that no longer records events, or has no work, has no such section either.
  for (auto* lacks : {&result.baseline_lacks, &result.recording_lacks}) {
    if (result.DiffersIn(Section::kCalls)) lacks->clear();
  }
  return result;
}

}  // namespace gpuexpect::detail
