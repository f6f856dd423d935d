#include "trace/dependent_launches.h"

#include <algorithm>
#include <set>

#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// The kernel that this node ran in the same launch of the graph, before the operation `later`.
Index KernelOfNode(const Pass& pass, Index node, Index later) {
  const auto last = pass.ops.begin() + later;
  const std::pair wanted(last->call, node);
  const auto found = std::partition_point(
      pass.ops.begin(), last, [&](const Op& op) { return std::pair(op.call, op.node) < wanted; });
  return found != last && std::pair(found->call, found->node) == wanted &&
                 found->kind == OperationKind::kKernel
             ? static_cast<Index>(found - pass.ops.begin())
             : kNone;
}

bool FollowsProgrammatically(const Pass& pass, const Op& before, const Op& op) {
  const Call& call = pass.calls[op.call];
  if (before.kind != OperationKind::kKernel) return false;
  // A timed pass, and an imported graph, have the streams on which the kernels really ran.
  const bool only_times_tell =
      pass.kind == PassKind::kTimed ||
      (call.action == Action::kGraphLaunch && !pass.collected.Contains(Evidence::kStreamKinds));
  if (only_times_tell) return op.start - op.head_start < before.end && before.end < op.end;
  return call.programmatic && pass.calls[before.call].action == Action::kLaunch;
}

// The primary of each kernel that is the next in its stream after a wait for a programmatic event.
std::multimap<Index, Index> ThroughEvents(const Pass& pass) {
  std::multimap<Index, Index> primaries;
  std::map<Index, Index> by_event;
  std::map<Index, std::set<Index>> by_waiting_stream;
  Index op = 0;
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    while (op < SizeOf(pass.ops) && pass.ops[op].call < at) ++op;
    if (!call.TookEffect()) continue;
    if (call.action == Action::kWaitEvent) {
      if (const auto primary = by_event.find(call.event); primary != by_event.end())
        by_waiting_stream[call.stream].insert(primary->second);
      continue;
    }
    if (call.action == Action::kRecordEvent || call.action == Action::kLaunch)
      by_event.erase(call.event);
    if (op == SizeOf(pass.ops) || pass.ops[op].call != at) continue;
    const auto awaited = by_waiting_stream.extract(call.stream);
    if (awaited && call.action == Action::kLaunch) {
      for (const Index primary : awaited.mapped()) primaries.emplace(op, primary);
    }
    if (call.programmatic_event) by_event[call.event] = op;
  }
  return primaries;
}

}  // namespace

std::vector<ProgrammaticEdges::Place> ProgrammaticEdges::PlacesIn(const Pass& pass) {
  std::map<std::string, std::size_t> counts;
  std::vector<Place> places;
  places.reserve(pass.ops.size());
  for (const Op& op : pass.ops) places.emplace_back(op.name.str(), counts[op.name.str()]++);
  return places;
}

std::multimap<Index, Index> ProgrammaticEdges::ThroughEventsIn(const Pass& timed) const {
  if (through_events_.empty()) return {};
  std::map<Place, Index> ops;
  for (Place& place : PlacesIn(timed)) ops.emplace(std::move(place), SizeOf(ops));
  std::multimap<Index, Index> primaries;
  for (const auto& [dependent, primary] : through_events_) {
    if (ops.count(dependent) != 0 && ops.count(primary) != 0)
      primaries.emplace(ops[dependent], ops[primary]);
  }
  return primaries;
}

ProgrammaticEdges::ProgrammaticEdges(const Pass& held) {
  if (const std::multimap<Index, Index> primaries = ThroughEvents(held); !primaries.empty()) {
    const std::vector<Place> places = PlacesIn(held);
    for (const auto& [dependent, primary] : primaries)
      through_events_.emplace_back(places[dependent], places[primary]);
  }
  std::set<std::pair<Index, Index>> seen;
  for (const Op& op : held.ops) {
    const Index graph = held.calls[op.call].graph;
    if (graph == kNone || op.node == kNone || !seen.emplace(graph, op.node).second) continue;
    by_node_.resize(std::max<std::size_t>(by_node_.size(), op.node + std::size_t{1}));
    by_node_[op.node].emplace_back(op.name, held.graphs[graph].nodes[op.node].after_start);
  }
}

const std::vector<Index>* ProgrammaticEdges::Into(const Op& kernel) const {
  if (kernel.node >= by_node_.size()) return nullptr;
  const std::vector<Index>* found = nullptr;
  for (const auto& [name, primaries] : by_node_[kernel.node]) {
    if ((found == nullptr || found->empty()) && name.str() == kernel.name.str()) found = &primaries;
  }
  return found;
}

std::vector<DependentLaunch> FindDependentLaunches(const Pass& pass,
                                                   const ProgrammaticEdges& held) {
  std::vector<DependentLaunch> launches;
  std::vector<Index> last_of_stream(pass.streams.size(), kNone);
  const std::multimap<Index, Index> through_events =
      pass.kind == PassKind::kTimed ? held.ThroughEventsIn(pass) : ThroughEvents(pass);
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    const Op& op = pass.ops[at];
    const Index before = std::exchange(last_of_stream[op.stream], at);
    if (op.kind != OperationKind::kKernel) continue;
    for (auto [one, end] = through_events.equal_range(at); one != end; ++one)
      launches.push_back({one->second, at});
    const Index graph = pass.calls[op.call].graph;
    const std::vector<Index>* nodes = graph != kNone && op.node != kNone
                                          ? &pass.graphs[graph].nodes[op.node].after_start
                                          : held.Into(op);
    if (nodes == nullptr) {
      if (before != kNone && FollowsProgrammatically(pass, pass.ops[before], op))
        launches.push_back({before, at});
      continue;
    }
    for (const Index node : *nodes) {
      if (const Index primary = KernelOfNode(pass, node, at); primary != kNone)
        launches.push_back({primary, at});
    }
  }
  return launches;
}

void SetAsideHeadStarts(Pass& pass, const ProgrammaticEdges& held) {
  for (const DependentLaunch& launch : FindDependentLaunches(pass, held)) {
    const Nanos released = pass.ops[launch.primary].end;
    Op& dependent = pass.ops[launch.dependent];
    if (released <= dependent.start || released >= dependent.end) continue;
    dependent.head_start += released - std::exchange(dependent.start, released);
  }
}

void SetAsideHeadStarts(Trace& trace) {
  const Pass* held = FindPass(trace, PassKind::kHeld);
  const ProgrammaticEdges edges = held != nullptr ? ProgrammaticEdges(*held) : ProgrammaticEdges();
  for (Pass& pass : trace.passes) {
    if (pass.kind == PassKind::kTimed || pass.kind == PassKind::kProgram)
      SetAsideHeadStarts(pass, edges);
  }
}

}  // namespace gpuexpect::detail
