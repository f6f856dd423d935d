#include "verdict/run_counts.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

// How often a thread that only looks on wakes is chance, and the held pass leaves those out.
bool IsCountedInTimedPasses(const StructureKey& key) {
  if (key.first != Section::kCalls) return key.first < Section::kCalls;
  const CallFacts& facts = FactsOf(key.second);
  return !Queries(facts.action) && !facts.only_sets_own_thread && !facts.OnlyReadsASetting() &&
         facts.role != Role::kLaunchPlumbing;
}

std::map<StructureKey, std::uint64_t> CountsOf(const Pass& pass, OpLabels& label) {
  std::map<StructureKey, std::uint64_t> counts;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    const std::string name = label(op);
    ++counts[{op.kind == OperationKind::kKernel ? Section::kKernels : Section::kTransfers, name}];
    if (op.bytes > 0) counts[{Section::kBytes, name}] += op.bytes;
  }
  for (const Call& call : pass.calls) {
    if (!call.out_of_scope) ++counts[{Section::kCalls, call.name.str()}];
  }
  return counts;
}

using CountsByPass = std::vector<std::uint64_t>;

std::map<StructureKey, CountsByPass> CountsInFirst(std::size_t most,
                                                   std::vector<const Pass*> passes) {
  passes.resize(std::min(passes.size(), most));
  OpLabels label;
  std::map<StructureKey, CountsByPass> each;
  for (std::size_t at = 0; at < passes.size(); ++at) {
    for (const auto& [key, count] : CountsOf(*passes[at], label))
      each.try_emplace(key, passes.size()).first->second[at] = count;
  }
  return each;
}

// In kRunsThatCount runs, wherever in the body's period the passes began. `of_one_run` is the most
// that one of those runs has beyond the usual.
CountRange BeyondTheUsual(const CountsByPass& counts, std::uint64_t usual,
                          std::uint64_t of_one_run) {
  const auto in_first = [&](std::size_t runs) {
    std::uint64_t all = 0;
    for (std::size_t at = 0; at < std::min(runs, counts.size()); ++at)
      all += counts[at] - std::min(counts[at], usual);
    return all;
  };
  for (std::size_t period = 2; period <= kRunsThatCount && counts.size() == 2 * kRunsThatCount;
       ++period) {
    if (std::equal(counts.begin() + static_cast<std::ptrdiff_t>(period), counts.end(),
                   counts.begin()))
      return kRunsThatCount / period * in_first(period);
  }
  // With no period to go by, other passes may have one such run fewer.
  const std::uint64_t all = in_first(kRunsThatCount);
  return {std::max(of_one_run, all - of_one_run), all};
}

// The held pass may be one of the few runs that make this call. Its waits then count as they would
// if another pass had been held.
void SetAsideWaitsIn(const std::string& call, Snapshot& snapshot) {
  for (const auto& [key, count] : Structure(snapshot.structure)) {
    if (key.first != Section::kWaits || !EndsWith(key.second, " in " + call)) continue;
    snapshot.structure.erase(key);
    snapshot.structure[InOtherSteps(key)] = 1;
    snapshot.origins[InOtherSteps(key)] = snapshot.origins[key];
  }
}

}  // namespace

// Queries depend on timing. A call that makes a kernel or a transfer would only repeat that entry.
bool CountsInOtherSteps(const StructureKey& key) {
  if (key.first == Section::kCalls) return !MakesOperations(FactsOf(key.second).action);
  return key.first != Section::kQueries && key.first != Section::kEvents;
}

StructureKey InOtherSteps(const StructureKey& key) {
  return {Section::kOtherSteps, fmt::format("{} {}", Word(key.first), key.second)};
}

StructureKey InItsOwnSection(const StructureKey& key) {
  const std::size_t space = key.second.find(' ');
  const std::optional<Section> section = key.first == Section::kOtherSteps
                                             ? FromWord<Section>(key.second.substr(0, space))
                                             : std::nullopt;
  return section ? StructureKey(*section, key.second.substr(space + 1)) : key;
}

void CountInTimedPasses(const Trace& trace, Snapshot& snapshot) {
  if (trace.cold || HeldPass(trace).kind != PassKind::kHeld || !HasTiming(trace)) return;
  const std::vector<const Pass*> passes = TimedPasses(trace);
  std::map<StructureKey, CountsByPass> in_more_passes;  // Only for a body whose runs differ.
  Structure& structure = snapshot.structure;
  snapshot.held_structure = structure;
  for (auto entry = structure.begin(); entry != structure.end();)
    entry = IsCountedInTimedPasses(entry->first) ? structure.erase(entry) : std::next(entry);
  structure[{Section::kCountedIn, "timed passes"}] = 1;
  for (auto& [key, counts] : CountsInFirst(kRunsThatCount, passes)) {
    if (!IsCountedInTimedPasses(key)) continue;
    std::sort(counts.begin(), counts.end());
    // The lower median, so that what every second run does is never the usual.
    const std::uint64_t usual = counts[(counts.size() - 1) / 2];
    if (usual > 0) structure[key] = usual;
    if (usual == 0 && key.first == Section::kCalls) SetAsideWaitsIn(key.second, snapshot);
    if (counts.back() == usual || !CountsInOtherSteps(key)) continue;
    if (in_more_passes.empty()) in_more_passes = CountsInFirst(2 * kRunsThatCount, passes);
    structure[InOtherSteps(key)] =
        BeyondTheUsual(in_more_passes.at(key), usual, counts.back() - usual);
    if (const auto origins = snapshot.origins.find(key); origins != snapshot.origins.end())
      snapshot.origins[InOtherSteps(key)] = origins->second;
  }
}

}  // namespace gpuexpect::detail
