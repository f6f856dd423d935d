#include "analysis/timing/lost_overlap.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/timing/timing.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

// The one of `ops` with the most time during which none of `others` runs, and that time. kNone if
// none has any.
std::pair<Index, Nanos> MostExposed(const Pass& pass, const std::vector<Index>& ops,
                                    std::vector<Index> others) {
  std::sort(others.begin(), others.end(),
            [&](Index x, Index y) { return pass.ops[x].start < pass.ops[y].start; });
  std::vector<std::pair<Nanos, Nanos>> busy;
  for (const Index other : others) {
    const Op& op = pass.ops[other];
    if (busy.empty() || busy.back().second < op.start) busy.emplace_back(op.start, op.end);
    busy.back().second = std::max(busy.back().second, op.end);
  }
  Index most = kNone;
  Nanos longest = 0;
  for (const Index index : ops) {
    const Op& op = pass.ops[index];
    Nanos exposed = op.end - op.start;
    auto cover = std::partition_point(busy.begin(), busy.end(),
                                      [&](const auto& one) { return one.second <= op.start; });
    for (; cover != busy.end() && cover->first < op.end; ++cover) {
      exposed -= std::min(cover->second, op.end) - std::max(cover->first, op.start);
    }
    if (exposed > longest) std::tie(most, longest) = std::pair(index, exposed);
  }
  return {most, longest};
}

// The partner that came closest to running with `op`: one that the GPU's order leaves free if there
// is any, and then the nearest in time. Also returns whether it is ordered.
std::pair<Index, bool> BestPartner(const Timeline& timeline, Index op,
                                   const std::vector<Index>& others) {
  const OrderGraph& graph = timeline.graph;
  const std::vector<bool> after = FromNode(graph, graph.NodeOfOp(op), Certainty::kOnGpu);
  const std::vector<bool> before = UpToNode(graph, graph.NodeOfOp(op), Certainty::kOnGpu);
  const auto ordered = [&](Index other) {
    const Index node = graph.NodeOfOp(other);
    return node != graph.NodeOfOp(op) && (after[node] || before[node]);
  };
  const auto rank = [&](Index other) {
    const Op& x = timeline.pass.ops[op];
    const Op& y = timeline.pass.ops[other];
    const Nanos distance = std::max(x.start, y.start) - std::min(x.end, y.end);
    // One that already overlaps it explains less than one that does not.
    return std::tuple(ordered(other), distance < 0, distance);
  };
  const Index best = *std::min_element(others.begin(), others.end(),
                                       [&](Index x, Index y) { return rank(x) < rank(y); });
  return {best, ordered(best)};
}

std::optional<HostWait> WaitBetween(const Timeline& timeline, OpPair pair) {
  const Index first = timeline.pass.ops[pair.a].call;
  const Index second = timeline.pass.ops[pair.b].call;
  for (const HostWait& wait : timeline.waits) {
    const Index call = timeline.CallOf(wait);
    // Only one that lasted while the first was running kept them apart.
    if (call >= first && call < second &&
        timeline.pass.calls[call].end > timeline.pass.ops[pair.a].start)
      return wait;
  }
  return std::nullopt;
}

// Follows what held the second operation back, until something explains most of its lateness.
void TraceLateness(const Timeline& timeline, const Schedule& schedule, LostOverlap& lost) {
  const Op& first = timeline.pass.ops[lost.pair.a];
  const Nanos too_late =
      first.start + ((std::min(first.end, timeline.pass.ops[lost.pair.b].start) - first.start) / 2);
  const Task* task = &schedule.tasks[schedule.task_of_op[lost.pair.b]];
  for (Index awaited = kNone;;) {
    lost.late = task->op;
    const Constraint& binding = *schedule.Binding(*task);
    const Task& cause = schedule.tasks[binding.from];
    if (task->start <= too_late && awaited != kNone) {
      // That work started in good time, and simply ran for long.
      lost.kind = AdviceKind::kOrdered;
      lost.path = FindPath(timeline.graph, {awaited, lost.pair.b});
      return;
    }
    if (binding.met <= too_late) return;
    if (binding.cause != Cause::kOperation) {
      lost.kind = binding.cause == Cause::kLaunch ? AdviceKind::kLaunchedTooSlowly
                                                  : AdviceKind::kQueuedBehindCopy;
      lost.ahead = cause.op;
      return;
    }
    if (awaited == kNone) awaited = cause.op;
    task = &cause;
  }
}

}  // namespace

std::optional<LostOverlap> FindLostOverlap(const Timeline& timeline, const Schedule& schedule,
                                           const std::vector<Index>& a,
                                           const std::vector<Index>& b) {
  const Pass& pass = timeline.pass;
  const BusyTimes busy = MeasureOverlap(pass, a, b);
  const auto communicates = [&](const std::vector<Index>& side) {
    return std::all_of(side.begin(), side.end(),
                       [&](Index op) { return IsCollective(pass.ops[op]); });
  };
  const bool a_communicates = communicates(a);
  const bool has_collectives = a_communicates != communicates(b);
  const bool hides_a = has_collectives ? a_communicates : busy.a <= busy.b;
  const std::vector<Index>& hidden = hides_a ? a : b;
  const std::vector<Index>& others = hides_a ? b : a;
  const auto [exposed, time] = MostExposed(pass, hidden, others);
  if (exposed == kNone) return std::nullopt;
  const auto [partner, ordered] = BestPartner(timeline, exposed, others);

  LostOverlap lost;
  if (has_collectives) {
    const auto position = std::find(hidden.begin(), hidden.end(), exposed) - hidden.begin();
    lost.collective = {exposed, static_cast<std::size_t>(position), hidden.size(), time,
                       (hides_a ? busy.a : busy.b) - busy.both};
  }
  lost.pair = pass.ops[exposed].start <= pass.ops[partner].start ? OpPair{exposed, partner}
                                                                 : OpPair{partner, exposed};
  lost.late = lost.pair.b;
  lost.path = FindPath(timeline.graph, lost.pair);
  if (!ordered) lost.wait = WaitBetween(timeline, lost.pair);
  if (ordered) {
    lost.kind = AdviceKind::kOrdered;
  } else if (lost.wait || lost.path) {
    lost.kind = AdviceKind::kHostWaited;
  } else {
    TraceLateness(timeline, schedule, lost);
  }
  return lost;
}

}  // namespace gpuexpect::detail
