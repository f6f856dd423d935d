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

// Of sorted counts. The passes may have begun at any point of the body's period, so other passes
// may have one such run fewer.
CountRange BeyondTheUsual(const std::vector<std::uint64_t>& counts, std::uint64_t usual) {
  std::uint64_t all = 0;
  for (const std::uint64_t count : counts) all += count - std::min(count, usual);
  const std::uint64_t of_one_run = counts.back() - usual;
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
  std::vector<const Pass*> passes = TimedPasses(trace);
  passes.resize(std::min(passes.size(), kRunsThatCount));
  OpLabels label;
  std::map<StructureKey, std::vector<std::uint64_t>> each;
  for (const Pass* pass : passes) {
    for (const auto& [key, count] : CountsOf(*pass, label)) each[key].push_back(count);
  }

  Structure& structure = snapshot.structure;
  snapshot.held_structure = structure;
  for (auto entry = structure.begin(); entry != structure.end();)
    entry = IsCountedInTimedPasses(entry->first) ? structure.erase(entry) : std::next(entry);
  structure[{Section::kCountedIn, "timed passes"}] = 1;
  for (auto& [key, counts] : each) {
    if (!IsCountedInTimedPasses(key)) continue;
    counts.resize(passes.size());
    std::sort(counts.begin(), counts.end());
    // The lower median, so that what every second run does is never the usual.
    const std::uint64_t usual = counts[(counts.size() - 1) / 2];
    if (usual > 0) structure[key] = usual;
    if (usual == 0 && key.first == Section::kCalls) SetAsideWaitsIn(key.second, snapshot);
    if (counts.back() == usual || !CountsInOtherSteps(key)) continue;
    structure[InOtherSteps(key)] = BeyondTheUsual(counts, usual);
    if (const auto origins = snapshot.origins.find(key); origins != snapshot.origins.end())
      snapshot.origins[InOtherSteps(key)] = origins->second;
  }
}

}  // namespace gpuexpect::detail
