#include "verdict/legacy_stream.h"

#include <algorithm>
#include <map>
#include <string>

#include "trace/recurring.h"
#include "verdict/run_counts.h"
#include "verdict/value_or_empty.h"

namespace gpuexpect::detail {
namespace {

// In place of an entry for each of a framework's hundreds of kernels.
constexpr const char* kAllWork = "all work";

// For work that is on that stream and on others too.
StructureKey ElsewhereKey(const std::string& label) {
  return {Section::kLegacyStream, label + " elsewhere"};
}

CountRange OnLegacyStream(const Structure& structure, const std::string& label) {
  const CountRange all = ValueOrEmpty(structure, {Section::kLegacyStream, kAllWork});
  const CountRange own = ValueOrEmpty(structure, {Section::kLegacyStream, label});
  return {std::max(all.least, own.least), std::max(all.most, own.most)};
}

std::map<std::string, PlacedWork> PlacesIn(const Pass& pass, OpLabels& label) {
  std::map<std::string, PlacedWork> places;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    PlacedWork& work = places[label(op)];
    const bool is_legacy = pass.streams[op.stream].kind == StreamKind::kLegacy;
    ++(is_legacy ? work.on_legacy_stream : work.elsewhere);
    // It is the launch of a graph that names the stream.
    AddOrigin(is_legacy ? work.legacy_origins : work.other_origins, pass.calls[op.call]);
  }
  return places;
}

}  // namespace

void AddLegacyWork(const Trace& trace, OpLabels& label, Snapshot& snapshot) {
  std::map<std::string, PlacedWork>& places = snapshot.placed_work;
  for (const Pass* pass : FollowedPasses(trace)) places.merge(PlacesIn(*pass, label));
  const auto is_only_there = [](const auto& entry) { return entry.second.elsewhere == 0; };
  const bool is_all = !places.empty() && std::all_of(places.begin(), places.end(), is_only_there);
  snapshot.structure[{Section::kLegacyStream, is_all ? kAllWork : kNoOtherWork}] = 1;
  for (const auto& [name, work] : places) {
    if (is_all || work.on_legacy_stream == 0) continue;
    snapshot.structure[{Section::kLegacyStream, name}] = work.on_legacy_stream;
    if (work.elsewhere > 0) snapshot.structure[ElsewhereKey(name)] = work.elsewhere;
  }
}

std::vector<StructureChange> MovesOfWork(const Structure& expected, const Structure& actual,
                                         const Snapshot& now) {
  std::vector<StructureChange> moves;
  for (const auto& [key, count] : actual) {
    const StructureKey own = InItsOwnSection(key);
    const std::string& label = own.second;
    const auto earlier = expected.find(key);
    const auto placed = now.placed_work.find(label);
    const bool is_also_usual = own != key && actual.count(own) != 0;
    if (!CountsWork(own.first) || is_also_usual || earlier == expected.end() ||
        placed == now.placed_work.end())
      continue;
    const CountRange before = OnLegacyStream(expected, label);
    const PlacedWork& work = placed->second;
    const std::uint64_t there = work.on_legacy_stream;
    const std::uint64_t added = count.least - std::min(count.least, earlier->second.most);
    const bool has_left_others = work.elsewhere < ValueOrEmpty(expected, ElsewhereKey(label)).least;
    if (before.most == 0 ? there > added : there > before.most && has_left_others)
      moves.push_back({{Section::kLegacyStream, label}, before.most, there, work.legacy_origins});
    if (before.least > 0 && there == 0 && count.most >= earlier->second.least)
      moves.push_back({{Section::kLegacyStream, label}, before.least, 0, work.other_origins});
  }
  return moves;
}

}  // namespace gpuexpect::detail
