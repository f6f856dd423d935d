#include "report/html/lanes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

// Each item goes into the first row that is free, so a nested range lies below its parent.
template <typename Record>
void AddLanes(const std::vector<Record>& records, std::vector<Index> items, Lane::Table table,
              const std::string& label, std::vector<Lane>& lanes) {
  std::stable_sort(items.begin(), items.end(), [&](Index a, Index b) {
    return std::tie(records[a].start, records[b].end) < std::tie(records[b].start, records[a].end);
  });
  const std::size_t first = lanes.size();
  for (const Index item : items) {
    std::size_t row = first;
    while (row < lanes.size() && records[lanes[row].items.back()].end > records[item].start) ++row;
    if (row == lanes.size()) lanes.push_back({table, label, {}});
    lanes[row].items.push_back(item);
  }
}

}  // namespace

std::vector<Lane> LanesOf(const Pass& pass) {
  struct Thread {
    std::vector<Index> ranges;
    std::vector<Index> calls;
  };
  std::map<std::uint32_t, Thread> threads;
  std::vector<Nanos> times_in_scope;
  bool narrowed = false;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    narrowed = narrowed || call.out_of_scope;
    if (call.out_of_scope || call.name.str().empty()) continue;
    threads[call.thread].calls.push_back(at);
    times_in_scope.push_back(call.start);
  }
  std::sort(times_in_scope.begin(), times_in_scope.end());
  for (Index at = 0; at < SizeOf(pass.ranges); ++at) {
    const Range& range = pass.ranges[at];
    const auto call = std::lower_bound(times_in_scope.begin(), times_in_scope.end(), range.start);
    if (!narrowed || (call != times_in_scope.end() && *call <= range.end))
      threads[range.thread].ranges.push_back(at);
  }
  std::map<Index, std::vector<Index>> streams;
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    if (pass.InScope(pass.ops[at])) streams[pass.ops[at].stream].push_back(at);
  }

  std::vector<Lane> lanes;
  for (auto& [number, thread] : threads) {
    AddLanes(pass.ranges, std::move(thread.ranges), Lane::Table::kRanges,
             fmt::format("thread {} ranges", number), lanes);
    AddLanes(pass.calls, std::move(thread.calls), Lane::Table::kCalls,
             fmt::format("thread {} calls", number), lanes);
  }
  for (auto& [stream, ops] : streams)
    AddLanes(pass.ops, std::move(ops), Lane::Table::kOps, StreamPhrase(pass, stream), lanes);
  return lanes;
}

std::string OpTitles::operator()(const Op& op) {
  if (op.kind != OperationKind::kKernel) return TransferPhrase(op);
  const auto [entry, added] = kernels_.try_emplace(&op.name.str());
  if (added) entry->second = ShortKernelName(op.name.str());
  return entry->second;
}

}  // namespace gpuexpect::detail
