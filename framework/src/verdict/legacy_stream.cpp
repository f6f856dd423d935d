#include "verdict/legacy_stream.h"

#include <algorithm>
#include <map>
#include <string>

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

}  // namespace

void AddLegacyWork(const Pass& pass, OpLabels& label, Snapshot& snapshot) {
  std::map<std::string, std::uint64_t> elsewhere;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    if (pass.streams[op.stream].kind != StreamKind::kLegacy) {
      ++elsewhere[label(op)];
      continue;
    }
    LegacyWork& work = snapshot.legacy_work[label(op)];
    ++work.count;
    // It is the launch of a graph that names the stream.
    AddOrigin(work.origins, pass.calls[op.call]);
  }
  const bool is_all = elsewhere.empty() && !snapshot.legacy_work.empty();
  snapshot.structure[{Section::kLegacyStream, is_all ? kAllWork : kNoOtherWork}] = 1;
  if (is_all) return;
  for (const auto& [name, work] : snapshot.legacy_work) {
    snapshot.structure[{Section::kLegacyStream, name}] = work.count;
    if (elsewhere.count(name) != 0) snapshot.structure[ElsewhereKey(name)] = elsewhere[name];
  }
}

std::vector<StructureChange> MovesOfWork(const Structure& expected, const Structure& actual,
                                         const Snapshot& now) {
  std::vector<StructureChange> moves;
  for (const auto& [key, count] : actual) {
    const auto& [section, label] = key;
    if (!CountsWork(section)) continue;
    const auto earlier = expected.find(key);
    const auto in_held_pass = now.edge_ends.find(label);
    if (earlier == expected.end() || in_held_pass == now.edge_ends.end()) continue;
    const CountRange before = OnLegacyStream(expected, label);
    const LegacyWork work = ValueOrEmpty(now.legacy_work, label);
    const std::uint64_t added = count.least - std::min(count.least, earlier->second.most);
    const bool has_left_others = ValueOrEmpty(actual, ElsewhereKey(label)).most <
                                 ValueOrEmpty(expected, ElsewhereKey(label)).least;
    if (before.most == 0 ? work.count > added : work.count > before.most && has_left_others)
      moves.push_back({{Section::kLegacyStream, label}, before.most, work.count, work.origins});
    if (before.least > 0 && work.count == 0 && count.most >= earlier->second.least)
      moves.push_back({{Section::kLegacyStream, label}, before.least, 0, in_held_pass->second});
  }
  return moves;
}

}  // namespace gpuexpect::detail
