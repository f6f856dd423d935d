#include "trace/parts.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "trace/evidence.h"
#include "trace/tidying.h"

namespace gpuexpect::detail {
namespace {

void RequireToFit(const Pass& part, const PartPlace& place) {
  if (part.kind != PassKind::kProgram || !part.stalls.empty() || !part.paging.empty() ||
      !part.counters.empty() || !part.samples.empty() || !part.calibrations.empty() ||
      !part.unused_streams.empty()) {
    throw Error("belongs to a pass that is never saved in parts");
  }
  const auto require_one_each = [](const char* name, const auto& table, const auto& numbers) {
    if (numbers.size() != table.size() || std::count(numbers.begin(), numbers.end(), kNone) > 0)
      throw Error(fmt::format("needs a number for each of the part's {} {}", table.size(), name));
  };
  require_one_each("calls", part.calls, place.calls);
  require_one_each("threads", part.threads, place.threads);
  require_one_each("streams", part.streams, place.streams);
  require_one_each("graphs", part.graphs, place.graphs);
  if (place.open_ranges > part.ranges.size()) throw Error("has more open ranges than the part");
  const auto is_on_unknown_thread = [&](const auto& record) {
    return record.thread >= part.threads.size();
  };
  if (std::any_of(part.calls.begin(), part.calls.end(), is_on_unknown_thread) ||
      std::any_of(part.ranges.begin(), part.ranges.end(), is_on_unknown_thread))
    throw Error("lacks the thread of a call or a range");
}

// Replaces the record at that position, or adds it at the end.
template <typename Record>
void Put(std::vector<Record>& table, Index position, Record record) {
  if (position == table.size()) table.emplace_back();
  table[position] = std::move(record);
}

// Returns the position that each record has in `whole`.
template <typename Record>
std::vector<Index> PutEach(std::vector<Record>& part, const std::vector<Index>& numbers,
                           Renumbering& position_of, std::vector<Record>& whole) {
  std::vector<Index> positions;
  positions.reserve(part.size());
  for (std::size_t at = 0; at < part.size(); ++at)
    Put(whole, positions.emplace_back(position_of(numbers[at])), std::move(part[at]));
  return positions;
}

}  // namespace

void CopyCalls(const Pass& whole, Pass& part, PartPlace& place) {
  Renumbering streams;
  Renumbering graphs;
  part.calls.reserve(place.calls.size());
  for (const Index position : place.calls) {
    Call& call = part.calls.emplace_back(whole.calls[position]);
    call.stream = streams(call.stream);
    call.graph = graphs(call.graph);
  }
  part.streams = streams.UsedOf(whole.streams);
  part.graphs = graphs.UsedOf(whole.graphs);
  place.streams = streams.originals();
  place.graphs = graphs.originals();
}

void PartJoiner::Add(Pass part, const PartPlace& place) {
  RequireToFit(part, place);
  ShiftTimes(part, place.origin);
  whole_.collected = part.collected;
  whole_.sampled = part.sampled;
  for (Gap& gap : part.gaps) AddGap(whole_, gap.kind, std::move(gap.reason));
  const auto threads = PutEach(part.threads, place.threads, threads_, whole_.threads);
  const auto streams = PutEach(part.streams, place.streams, streams_, whole_.streams);
  const auto graphs = PutEach(part.graphs, place.graphs, graphs_, whole_.graphs);
  for (std::size_t at = 0; at < part.calls.size(); ++at) {
    if (place.calls[at] > whole_.calls.size()) {
      throw Error(fmt::format("goes on at call {}, but the calls before it end at {}",
                              place.calls[at], whole_.calls.size()));
    }
    Call& call = part.calls[at];
    call.thread = threads[call.thread];
    if (call.stream != kNone) call.stream = streams[call.stream];
    if (call.graph != kNone) call.graph = graphs[call.graph];
    Put(whole_.calls, place.calls[at], std::move(call));
  }
  for (Op& op : part.ops) {
    op.call = place.calls[op.call];
    op.stream = streams[op.stream];
    whole_.ops.push_back(std::move(op));
  }
  for (MemoryChange& change : part.memory) {
    change.call = place.calls[change.call];
    whole_.memory.push_back(change);
  }
  for (Range& range : part.ranges) range.thread = threads[range.thread];
  const auto first_open = part.ranges.end() - place.open_ranges;
  whole_.ranges.insert(whole_.ranges.end(), part.ranges.begin(), first_open);
  open_ranges_.assign(first_open, part.ranges.end());
}

Pass PartJoiner::Join() && {
  whole_.kind = PassKind::kProgram;
  AddGap(whole_, Evidence::kEnd, "the trace is incomplete: it was saved while the program ran");
  whole_.ranges.insert(whole_.ranges.end(), open_ranges_.begin(), open_ranges_.end());
  SortRanges(whole_.ranges);
  for (Op& op : whole_.ops) {
    // In a damaged file, a later part can have replaced the call or its graph.
    const Index graph = whole_.calls[op.call].graph;
    if (graph == kNone || op.node >= whole_.graphs[graph].nodes.size()) op.node = kNone;
  }
  SortOps(whole_);
  StartClockAtZero(whole_);
  return std::move(whole_);
}

}  // namespace gpuexpect::detail
