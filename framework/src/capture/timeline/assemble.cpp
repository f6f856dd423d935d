#include "capture/timeline/assemble.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

template <typename Visit>
void ForEachTime(Pass& pass, Visit visit) {
  const auto visit_all = [&](auto& table) {
    for (auto& record : table) {
      visit(record.start);
      visit(record.end);
    }
  };
  visit_all(pass.calls);
  visit_all(pass.ops);
  visit_all(pass.ranges);
  for (Stall& stall : pass.stalls) {
    visit(stall.start);
    visit(stall.released);
    visit(stall.resumed);
  }
}

// Sorts the operations, starts the clock at zero and numbers the threads by first use.
void Finish(Pass& pass, std::size_t lost_records) {
  std::sort(pass.ops.begin(), pass.ops.end(), [](const Op& a, const Op& b) {
    return std::tie(a.call, a.node, a.start) < std::tie(b.call, b.node, b.start);
  });

  Nanos origin = std::numeric_limits<Nanos>::max();
  ForEachTime(pass, [&](const Nanos& time) { origin = std::min(origin, time); });
  ForEachTime(pass, [&](Nanos& time) { time -= origin; });

  std::map<std::uint32_t, std::uint32_t> threads;
  bool clock_stepped = false;
  const auto tidy = [&](auto& table) {
    for (auto& record : table) {
      record.thread = threads.emplace(record.thread, SizeOf(threads)).first->second;
      clock_stepped |= record.end < record.start;
      record.end = std::max(record.end, record.start);
    }
  };
  tidy(pass.calls);
  tidy(pass.ranges);

  if (clock_stepped) {
    pass.gaps.push_back({GapKind::kRecords, "the system clock was set back during the recording"});
  }
  if (lost_records > 0) {
    pass.gaps.push_back(
        {GapKind::kRecords, fmt::format("CUPTI lost {} of the recording's records", lost_records)});
  }
}

std::size_t CountLaunchesWithoutKernel(const Pass& pass) {
  std::vector<bool> made_work(pass.calls.size());
  for (const Op& op : pass.ops) made_work[op.call] = true;
  std::size_t missing = 0;
  for (std::size_t at = 0; at < pass.calls.size(); ++at) {
    const Call& call = pass.calls[at];
    if (call.action == Action::kLaunch && call.TookEffect() && !made_work[at]) ++missing;
  }
  return missing;
}

void ExplainStalls(Pass& pass, const std::vector<Overhead>& overheads) {
  for (Stall& stall : pass.stalls) {
    for (const Overhead& overhead : overheads) {
      if (overhead.start > stall.released || overhead.end < stall.released) continue;
      (overhead.queue_full ? stall.queue_full : stall.loaded_module) = true;
    }
  }
}

}  // namespace

Pass AssembleHeldPass(PassKind kind, HeldCalls held, const Activity& activity,
                      std::vector<Range> ranges,
                      const std::function<void(StreamId, const Stream&)>& learn_stream) {
  Pass pass = std::move(held.pass);
  pass.kind = kind;
  pass.ranges = std::move(ranges);
  std::size_t lost = activity.lost;
  std::map<StreamId, Index> stream_ids;
  for (const GpuRecord& record : activity.gpu) {
    const auto found = held.call_by_correlation.find(record.correlation);
    if (found == held.call_by_correlation.end() || found->second >= pass.calls.size()) {
      ++lost;
      continue;
    }
    const Call& call = pass.calls[found->second];
    if (!Enqueues(call.action)) {
      // Such as the copy that sets up a module's variables: the driver's work, not the body's.
      if (record.op.kind != OperationKind::kKernel && call.stream == kNone) continue;
      pass.gaps.push_back(
          {GapKind::kRecords,
           fmt::format("{} made GPU work in a way that gpuexpect does not know", call.name.str())});
      continue;
    }
    Op& op = pass.ops.emplace_back(record.op);
    op.call = found->second;
    op.stream = call.stream;
    if (call.graph == kNone || op.node >= pass.graphs[call.graph].nodes.size()) op.node = kNone;
    if (call.action == Action::kLaunch) {
      const auto local = held.local_bytes_by_call.find(op.call);
      op.resources.local_bytes_per_thread =
          local != held.local_bytes_by_call.end() ? local->second : 0;
      op.local_bytes_known = true;
    }
    // A graph runs its nodes on streams of its own.
    if (call.action != Action::kGraphLaunch) stream_ids[record.stream] = call.stream;
  }
  for (const auto& [id, stream] : stream_ids) learn_stream(id, pass.streams[stream]);
  if (kind != PassKind::kQueueCheck) lost = std::max(lost, CountLaunchesWithoutKernel(pass));
  // Work that had not finished has no record, and the pass already says that it lacks its end.
  if (FindGap(pass, GapKind::kIncomplete) != nullptr) lost = 0;
  ExplainStalls(pass, activity.overheads);
  Finish(pass, lost);
  return pass;
}

std::vector<Pass> AssembleTimedPasses(std::vector<PassWindow> windows, Activity activity,
                                      std::uint32_t own_thread,
                                      const std::function<Stream(StreamId)>& find_stream) {
  struct Place {
    Index pass = kNone;
    Index call = kNone;
  };
  std::vector<Pass> passes(windows.size());
  std::unordered_map<std::uint32_t, Place> places;  // By correlation id.

  // A call comes before the calls nested in it.
  std::sort(activity.api.begin(), activity.api.end(), [](const ApiRecord& a, const ApiRecord& b) {
    return std::tie(a.call.start, b.call.end) < std::tie(b.call.start, a.call.end);
  });
  std::unordered_map<std::uint32_t, std::pair<Nanos, Place>> outermost;  // By thread, with its end.
  Index window = 0;
  for (ApiRecord& record : activity.api) {
    auto& [outer_end, place] = outermost[record.call.thread];
    if (record.call.end > outer_end) {
      outer_end = record.call.end;
      place = {};
      while (window < windows.size() && windows[window].end < record.call.start) ++window;
      if (window < windows.size() && windows[window].start <= record.call.start &&
          record.call.thread != own_thread) {
        place = {window, SizeOf(passes[window].calls)};
        passes[window].calls.push_back(std::move(record.call));
      }
    }
    places[record.correlation] = place;
  }

  std::sort(activity.gpu.begin(), activity.gpu.end(),
            [](const GpuRecord& a, const GpuRecord& b) { return a.correlation < b.correlation; });
  std::vector<std::map<StreamId, Index>> streams(passes.size());
  for (GpuRecord& record : activity.gpu) {
    const auto found = places.find(record.correlation);
    if (found == places.end()) ++activity.lost;
    if (found == places.end() || found->second.pass == kNone) continue;
    Pass& pass = passes[found->second.pass];
    const auto [stream, added] =
        streams[found->second.pass].emplace(record.stream, SizeOf(pass.streams));
    if (added) pass.streams.push_back(find_stream(record.stream));
    record.op.call = found->second.call;
    record.op.stream = stream->second;
    pass.ops.push_back(std::move(record.op));
  }

  for (std::size_t at = 0; at < passes.size(); ++at) {
    passes[at].ranges = std::move(windows[at].ranges);
    passes[at].conditions = windows[at].conditions;
    Finish(passes[at], activity.lost);
  }
  return passes;
}

}  // namespace gpuexpect::detail
