#include "capture/timeline/assemble.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "capture/timeline/conditional_work.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/renumbering.h"
#include "trace/tidying.h"

namespace gpuexpect::detail {
namespace {

// Sorts the operations, starts the clock at zero and numbers the threads by first use.
PassFrame Finish(Pass& pass, std::size_t lost_records, const RoleOfThread& role_of) {
  SortOps(pass);
  const Nanos origin = StartClockAtZero(pass);

  Renumbering threads;
  bool clock_stepped = false;
  const auto tidy = [&](auto& table) {
    for (auto& record : table) {
      record.thread = threads(record.thread);
      clock_stepped |= record.end < record.start;
      record.end = std::max(record.end, record.start);
    }
  };
  tidy(pass.calls);
  tidy(pass.ranges);
  pass.threads.clear();
  for (const std::uint32_t id : threads.originals())
    pass.threads.push_back({role_of(id).value_or(ThreadRole::kOther)});

  if (clock_stepped) {
    pass.gaps.push_back({Evidence::kRecords, "the system clock was set back during the recording"});
  }
  if (lost_records > 0) {
    pass.gaps.push_back({Evidence::kRecords,
                         fmt::format("CUPTI lost {} of the recording's records", lost_records)});
  }
  return {origin, threads.originals()};
}

std::size_t CountLaunchesWithoutKernel(const Pass& pass, const std::set<Index>& unfinished) {
  std::vector<bool> made_work(pass.calls.size());
  for (const Op& op : pass.ops) made_work[op.call] = true;
  for (const Index call : unfinished) made_work[call] = true;
  std::size_t missing = 0;
  for (std::size_t at = 0; at < pass.calls.size(); ++at) {
    const Call& call = pass.calls[at];
    if (call.action == Action::kLaunch && call.TookEffect() && !made_work[at]) ++missing;
  }
  return missing;
}

void ExplainStalls(HeldCalls& held, const std::vector<Overhead>& overheads) {
  Pass& pass = held.run.pass;
  for (Stall& stall : pass.stalls) {
    if (stall.place != StallPlace::kInCall) continue;
    bool reported_full = false;
    for (const Overhead& overhead : overheads) {
      if (overhead.start > stall.released || overhead.end < stall.released) continue;
      // Another thread's full queue must not excuse this call's wait. Without a call of the body's,
      // the overhead may be that of any thread's gate.
      const auto owner = held.call_by_correlation.find(overhead.correlation);
      const Call& call = pass.calls[stall.call];
      const bool is_its_own =
          owner != held.call_by_correlation.end()
              ? owner->second == stall.call
              : !overhead.queue_full || (Enqueues(call.action) && call.action != Action::kCopy);
      if (is_its_own) (overhead.queue_full ? reported_full : stall.loaded_module) = true;
    }
    stall.queue_full =
        reported_full || (stall.queue_full && !stall.loaded_module && !stall.grew_local_memory);
  }
}

std::vector<const GpuRecord*> ConditionalRecords(const Activity& activity) {
  std::vector<const GpuRecord*> records;
  for (const GpuRecord& record : activity.gpu) {
    if (IsConditionalWork(record)) records.push_back(&record);
  }
  std::sort(records.begin(), records.end(),
            [](const GpuRecord* a, const GpuRecord* b) { return a->op.start < b->op.start; });
  return records;
}

EvidenceSet CollectedBy(PassKind kind) {
  using E = Evidence;
  if (kind == PassKind::kQueueCheck) return {E::kRecords, E::kWaits, E::kRanges, E::kEnd};
  EvidenceSet kinds = EvidenceSet::All();
  kinds.Remove(E::kPaging);  // AddPaging gives it.
  if (kind == PassKind::kMemory) kinds.Remove(E::kWaits);
  return kinds;
}

class HeldAssembler {
 public:
  explicit HeldAssembler(HeldCalls& held) : held_(held), pass_(held.run.pass), conditional_(pass_) {
    for (const auto& [correlation, call] : held.call_by_correlation) {
      first_correlation_ = std::min(first_correlation_, correlation);
      last_correlation_ = std::max(last_correlation_, correlation);
    }
  }

  // Returns how many records are lost.
  std::size_t AddWork(const Activity& activity) {
    std::size_t lost = activity.lost;
    for (const std::uint32_t correlation : activity.unmeasured)
      lost += IsOfThePass(correlation) ? 1U : 0U;
    for (const GpuRecord& record : activity.gpu) {
      if (IsConditionalWork(record)) continue;
      const auto found = held_.call_by_correlation.find(record.correlation);
      if (found != held_.call_by_correlation.end() && found->second < pass_.calls.size()) {
        conditional_.NoteWorkOf(found->second, record);
        Add(record, found->second);
      } else if (IsOfThePass(record.correlation)) {
        ++lost;
      }
    }
    for (const GpuRecord* record : ConditionalRecords(activity)) {
      const Index launch = conditional_.LaunchOf(*record);
      if (launch != kNone) Add(*record, launch);
      lost += launch == kNone ? 1U : 0U;
    }
    for (const Evidence kind : {Evidence::kOrder, Evidence::kRanges}) {
      if (conditional_.guessed())
        AddGap(pass_, kind,
               "CUPTI does not say which launch of a graph ran a conditional node's body. Put a "
               "kernel before that node");
    }
    return lost;
  }

  std::map<StreamId, Index> stream_ids;

 private:
  // A thread that runs on beside the body makes calls before and after the pass.
  [[nodiscard]] bool IsOfThePass(std::uint32_t correlation) const {
    const auto found = held_.call_by_correlation.find(correlation);
    if (found != held_.call_by_correlation.end())
      return held_.unfinished_calls.count(found->second) == 0;
    return correlation == 0 ||
           (correlation > first_correlation_ && correlation < last_correlation_);
  }

  void Add(const GpuRecord& record, Index call_index) {
    const Call& call = pass_.calls[call_index];
    if (!Enqueues(call.action)) {
      // Such as the copy that sets up a module's variables: the driver's work, not the body's.
      const bool is_drivers = record.op.kind != OperationKind::kKernel && call.stream == kNone;
      if (!is_drivers && held_.unfinished_calls.count(call_index) == 0)
        AddGap(
            pass_, Evidence::kRecords,
            fmt::format("{} made GPU work in a way that gpuexpect does not know", call.name.str()));
      return;
    }
    Op& op = pass_.ops.emplace_back(record.op);
    op.call = call_index;
    op.stream = call.stream;
    if (call.graph == kNone || op.node >= pass_.graphs[call.graph].nodes.size()) op.node = kNone;
    if (call.action == Action::kLaunch) {
      const auto local = held_.local_bytes_by_call.find(op.call);
      op.resources.local_bytes_per_thread =
          local != held_.local_bytes_by_call.end() ? local->second : 0;
      op.local_bytes_known = true;
    }
    // A graph runs its nodes on streams of its own.
    if (call.action != Action::kGraphLaunch) stream_ids[record.stream] = call.stream;
  }

  const HeldCalls& held_;
  Pass& pass_;
  ConditionalWork conditional_;
  std::uint32_t first_correlation_ = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t last_correlation_ = 0;
};

struct Place {
  Index pass = kNone;
  Index call = kNone;
};
using Places = std::unordered_map<std::uint32_t, Place>;  // By correlation id.

// `next` is the first window that does not end before the call starts. A thread that runs on beside
// the body can spend a whole pass in one synchronise, which then counts in the first pass it
// reaches.
Index WindowOf(const Call& call, ThreadRole role, const std::vector<PassWindow>& windows,
               Index next) {
  Index home = next < windows.size() && windows[next].start <= call.start ? next : kNone;
  if (role == ThreadRole::kMain || !Synchronizes(FactsOf(call).action)) return home;
  if (home != kNone && windows[home].of_body) return home;
  for (; next < windows.size() && windows[next].start < call.end; ++next) {
    if (windows[next].of_body) return next;
  }
  return home;
}

Places AddOutermostCalls(const std::vector<PassWindow>& windows, std::vector<ApiRecord> records,
                         const RoleOfThread& role_of, std::vector<Pass>& passes) {
  // A call comes before the calls nested in it.
  std::sort(records.begin(), records.end(), [](const ApiRecord& a, const ApiRecord& b) {
    return std::tie(a.call.start, b.call.end) < std::tie(b.call.start, a.call.end);
  });
  Places places;
  std::unordered_map<std::uint32_t, std::pair<Nanos, Place>> outermost;  // By thread, with its end.
  Index window = 0;
  for (ApiRecord& record : records) {
    auto& [outer_end, place] = outermost[record.call.thread];
    if (record.call.end > outer_end) {
      outer_end = record.call.end;
      place = {};
      while (window < windows.size() && windows[window].end < record.call.start) ++window;
      const std::optional<ThreadRole> role = role_of(record.call.thread);
      const Index home = role ? WindowOf(record.call, *role, windows, window) : kNone;
      if (home != kNone) {
        record.call.start = std::max(record.call.start, windows[home].start);
        place = {home, SizeOf(passes[home].calls)};
        passes[home].calls.push_back(std::move(record.call));
      }
    }
    places[record.correlation] = place;
  }
  return places;
}

}  // namespace

HeldRun AssembleHeldPass(PassKind kind, HeldCalls held, const Activity& activity,
                         std::vector<Range> ranges, const RoleOfThread& role_of,
                         const std::function<void(StreamId, const Stream&)>& learn_stream) {
  Pass& pass = held.run.pass;
  pass.kind = kind;
  pass.collected = CollectedBy(kind);
  pass.ranges = std::move(ranges);
  HeldAssembler assembler(held);
  std::size_t lost = assembler.AddWork(activity);
  for (const auto& [id, stream] : assembler.stream_ids) learn_stream(id, pass.streams[stream]);
  if (pass.collected.Contains(Evidence::kAllWork))
    lost = std::max(lost, CountLaunchesWithoutKernel(pass, held.unfinished_calls));
  // Work that had not finished has no record, and the pass already says that it lacks its end.
  if (FindGap(pass, Evidence::kEnd) != nullptr) lost = 0;
  ExplainStalls(held, activity.overheads);
  held.run.frame = Finish(pass, lost, role_of);
  return std::move(held.run);
}

std::vector<Pass> AssembleTimedPasses(std::vector<PassWindow> windows, Activity activity,
                                      const RoleOfThread& role_of,
                                      const std::function<Stream(StreamId)>& find_stream) {
  std::vector<Pass> passes(windows.size());
  const Places places = AddOutermostCalls(windows, std::move(activity.api), role_of, passes);
  std::vector<ConditionalWork> conditional(passes.begin(), passes.end());
  std::vector<std::map<StreamId, Index>> streams(passes.size());
  const auto add = [&](const GpuRecord& record, Place place) {
    Pass& pass = passes[place.pass];
    const auto [stream, added] = streams[place.pass].emplace(record.stream, SizeOf(pass.streams));
    if (added) pass.streams.push_back(find_stream(record.stream));
    Op& op = pass.ops.emplace_back(record.op);
    op.call = place.call;
    op.stream = stream->second;
  };

  for (const std::uint32_t correlation : activity.unmeasured) {
    const auto found = places.find(correlation);
    activity.lost +=
        correlation == 0 || (found != places.end() && found->second.pass != kNone) ? 1U : 0U;
  }
  std::sort(activity.gpu.begin(), activity.gpu.end(),
            [](const GpuRecord& a, const GpuRecord& b) { return a.correlation < b.correlation; });
  for (const GpuRecord& record : activity.gpu) {
    if (IsConditionalWork(record)) continue;
    const auto found = places.find(record.correlation);
    // Work outside the passes may be that of a call which another thread made before or after them.
    if (found == places.end() && record.op.start >= windows.front().end &&
        record.op.start <= windows.back().end)
      ++activity.lost;
    if (found == places.end() || found->second.pass == kNone) continue;
    conditional[found->second.pass].NoteWorkOf(found->second.call, record);
    add(record, found->second);
  }
  for (const GpuRecord* record : ConditionalRecords(activity)) {
    // The device is idle when a window starts. Work after `idle` is that of the set-up for the
    // next.
    const auto after =
        std::partition_point(windows.begin(), windows.end(), [&](const PassWindow& window) {
          return window.start <= record->op.start + kClockTolerance;
        });
    if (after == windows.begin() || record->op.start > std::prev(after)->idle) continue;
    const auto pass = static_cast<Index>(after - windows.begin() - 1);
    const Index launch = conditional[pass].LaunchOf(*record);
    if (launch != kNone) add(*record, {pass, launch});
    activity.lost += launch == kNone ? 1U : 0U;
  }

  for (std::size_t at = 0; at < passes.size(); ++at) {
    passes[at].collected = {Evidence::kRecords, Evidence::kRanges, Evidence::kEnd,
                            Evidence::kStreamKinds};
    passes[at].ranges = std::move(windows[at].ranges);
    passes[at].conditions = windows[at].conditions;
    Finish(passes[at], activity.lost, role_of);
  }
  return passes;
}

}  // namespace gpuexpect::detail
