#include "analysis/order/order.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <unordered_map>

#include "analysis/blame.h"
#include "support/spelling.h"

namespace gpuexpect::detail {
namespace {

// One bit for each of up to 64 groups of source operations.
using Sources = std::uint64_t;
constexpr std::size_t kSourcesPerSweep = 64;

// For each node, the sources that are before it.
std::vector<Sources> Sweep(const OrderGraph& graph, const std::vector<Sources>& starts,
                           Certainty certainty) {
  std::vector<Sources> before(graph.size());
  if (certainty >= Certainty::kPossible) {
    for (const Index node : graph.blind_waits()) before[node] = ~Sources{0};
  }
  for (Index node = 0; node < graph.size(); ++node) {
    for (const OrderGraph::Edge& edge : graph.Into(node)) {
      if (Counts(edge.kind, certainty)) {
        before[node] |= before[edge.from] | starts[edge.from];
      }
    }
  }
  return before;
}

// Whether both are in one launch of a graph, at a place that is not known.
bool InUnknownPartOfGraph(const Pass& pass, OpPair pair) {
  const Op& a = pass.ops[pair.a];
  const Op& b = pass.ops[pair.b];
  const Call& call = pass.calls[a.call];
  return a.call == b.call && call.action == Action::kGraphLaunch &&
         (call.graph == kNone || a.node == kNone || b.node == kNone);
}

std::string WhyEdgeIsUnknown(const OrderGraph& graph, Index node, EdgeKind kind) {
  const Index at = graph.CallOf(node);
  const std::string call = at != kNone ? CallAndLine(graph.pass().calls[at]) : "a launch's event";
  if (kind == EdgeKind::kLegacyWait) {
    return "the order may come from " + call +
           ", which is on the legacy stream. That orders blocking streams only if it has something "
           "to wait for. Put the wait on another stream";
  }
  if (kind == EdgeKind::kInsideKernel) {
    return call +
           " makes a programmatic dependency, so the order is inside the kernel, where it calls "
           "cudaGridDependencySynchronize. CUDA's calls do not show that";
  }
  if (kind == EdgeKind::kHostFunction) {
    return "a host function may have told the host that the work had ended, which CUDA's calls do "
           "not show. Synchronize with the stream or with an event as well";
  }
  if (kind == EdgeKind::kAllocator) {
    return call +
           " may reuse memory that another stream is freeing, and then waits for that stream. Set "
           "the pool's cudaMemPoolReuseAllowInternalDependencies to 0 to rule that out";
  }
  return "the order depends on how the host threads coordinate, which CUDA's calls do not show. "
         "Use an event";
}

std::string WhyWaitIsBlind(const Call& call) {
  if (call.action == Action::kGraphLaunch && call.graph == kNone) {
    return std::string(
               "the order may come from a graph whose nodes are not known, because it was "
               "instantiated "
               "before gpuexpect could attach to CUPTI. ") +
           Spelt("Unset CUDA_INJECTION64_PATH, or instantiate it after a first Record",
                 "Import gpuexpect at the top of conftest.py");
  }
  if (call.foreign_event)
    return fmt::format("the order may come from {}, whose event another process can record",
                       CallAndLine(call));
  return fmt::format(
      "the order may come from {}, which waits for something that CUDA's calls do not show. Use an "
      "event as well",
      CallAndLine(call));
}

// Names the last uncertain step on the way from the nodes in `after` to those in `before`.
std::string WhyUnknown(const OrderGraph& graph, const std::vector<bool>& after,
                       const std::vector<bool>& before, Certainty certainty) {
  for (const Index blind : graph.blind_waits()) {
    if (before[blind]) return WhyWaitIsBlind(graph.pass().calls[graph.CallOf(blind)]);
  }
  for (Index node = graph.size(); node-- > 0;) {
    for (const OrderGraph::Edge& edge : graph.Into(node)) {
      if (before[node] && after[edge.from] && !IsGuaranteed(edge.kind) &&
          Counts(edge.kind, certainty))
        return WhyEdgeIsUnknown(graph, node, edge.kind);
    }
  }
  return "CUDA's calls do not show the order";
}

[[noreturn]] void ThrowUnknownOrder(const OrderGraph& graph, OpPair pair, Certainty certainty,
                                    const std::vector<Index>& sources) {
  const Pass& pass = graph.pass();
  if (InUnknownPartOfGraph(pass, pair) && pass.calls[pass.ops[pair.a].call].graph != kNone) {
    throw CannotJudge(
        "work in a graph could not be matched to its node, as in a conditional node's body");
  }
  std::vector<Sources> starts(graph.size());
  for (const Index op : sources) starts[graph.NodeOfOp(op)] = 1;
  const std::vector<Sources> reached = Sweep(graph, starts, certainty);
  std::vector<bool> after(graph.size());
  for (Index node = 0; node < graph.size(); ++node)
    after[node] = (starts[node] | reached[node]) != 0;
  throw CannotJudge(
      WhyUnknown(graph, after, UpToNode(graph, graph.NodeOfOp(pair.b), certainty), certainty));
}

// Calls `for_each_target(i, visit)`, which calls `visit(b)` for each b that sources[i] must
// precede.
template <typename ForEachTarget>
std::optional<OpPair> FirstUnordered(const OrderGraph& graph, const std::vector<Index>& sources,
                                     ForEachTarget for_each_target) {
  std::optional<OpPair> unordered;
  std::optional<OpPair> unknown;
  for (std::size_t first = 0; first < sources.size() && !unordered; first += kSourcesPerSweep) {
    const std::size_t count = std::min(kSourcesPerSweep, sources.size() - first);
    std::vector<Sources> starts(graph.size());
    for (std::size_t bit = 0; bit < count; ++bit) {
      starts[graph.NodeOfOp(sources[first + bit])] |= Sources{1} << bit;
    }
    const std::vector<Sources> guaranteed = Sweep(graph, starts, Certainty::kGuaranteed);
    std::vector<Sources> possible;
    for (std::size_t bit = 0; bit < count; ++bit) {
      for_each_target(first + bit, [&](Index b) {
        const OpPair pair{sources[first + bit], b};
        const Index node = graph.NodeOfOp(b);
        if (unordered || ((guaranteed[node] >> bit) & 1U) != 0) return;
        if (possible.empty()) possible = Sweep(graph, starts, Certainty::kPossible);
        if (((possible[node] >> bit) & 1U) == 0 && !InUnknownPartOfGraph(graph.pass(), pair)) {
          unordered = pair;
        } else if (!unknown) {
          unknown = pair;
        }
      });
    }
  }
  if (unordered || !unknown) return unordered;
  if (FindPath(graph, {unknown->b, unknown->a})) return unknown;
  ThrowUnknownOrder(graph, *unknown, Certainty::kPossible, {unknown->a});
}

// Breadth-first, backwards from `b` to the nearest of `sources`.
std::optional<OrderPath> NearestPath(const OrderGraph& graph, const std::vector<Index>& sources,
                                     Index b) {
  std::unordered_map<Index, Index> source_at;
  for (const Index op : sources) source_at[graph.NodeOfOp(op)] = op;
  const Index target = graph.NodeOfOp(b);
  // `from` is the next node towards the target.
  std::vector<OrderGraph::Edge> onward(target + 1, {kNone, EdgeKind::kStream});
  std::deque<Index> queue{target};
  while (!queue.empty() && (queue.front() == target || source_at.count(queue.front()) == 0)) {
    const Index node = queue.front();
    queue.pop_front();
    for (const OrderGraph::Edge& edge : graph.Into(node)) {
      if (IsGuaranteed(edge.kind) && onward[edge.from].from == kNone) {
        onward[edge.from] = {node, edge.kind};
        queue.push_back(edge.from);
      }
    }
  }
  if (queue.empty()) return std::nullopt;

  OrderPath path{{source_at.at(queue.front()), b},
                 {{graph.CallOf(queue.front()), source_at.at(queue.front())}}};
  for (Index node = queue.front(); node != target;) {
    const EdgeKind arriving = onward.at(node).kind;
    node = onward.at(node).from;
    const bool passes_along = node != target && onward.at(node).kind == arriving &&
                              (arriving == EdgeKind::kStream || arriving == EdgeKind::kHostOrder ||
                               arriving == EdgeKind::kGraph);
    // An event record on a blocking stream has two nodes.
    const bool repeats = node != target && arriving == EdgeKind::kStream &&
                         graph.CallOf(node) == path.steps.back().call;
    if (!passes_along && !repeats && graph.CallOf(node) != kNone) {
      path.steps.push_back({graph.CallOf(node), node == target ? b : graph.OpOf(node), arriving});
    }
  }
  return path;
}

// The first of `to` that is after any of `from`.
std::optional<Index> FirstReached(const OrderGraph& graph, const std::vector<Index>& from,
                                  const std::vector<Index>& to, Certainty certainty) {
  std::vector<Sources> starts(graph.size());
  for (const Index op : from) starts[graph.NodeOfOp(op)] = 1;
  const std::vector<Sources> before = Sweep(graph, starts, certainty);
  for (const Index op : to) {
    if (before[graph.NodeOfOp(op)] != 0) return op;
  }
  return std::nullopt;
}

// Whether the wait comes after one of `earlier` is submitted and holds up one of `later`.
std::optional<OpPair> SeparatedBy(const HostWait& wait, const std::vector<Index>& earlier,
                                  const std::vector<Index>& later) {
  const Pass& pass = *wait.pass;
  if (wait.call == nullptr) return std::nullopt;
  const auto position = static_cast<Index>(wait.call - pass.calls.data());
  // A launch that waits for the device does so before its own kernel starts.
  const Index first_later = wait.device_wide ? position : position + 1;
  const auto submitted_before = [&](Index op) { return pass.ops[op].call < first_later; };
  const auto after_earlier = std::partition_point(earlier.begin(), earlier.end(), submitted_before);
  const auto held_up = std::find_if(
      std::partition_point(later.begin(), later.end(), submitted_before), later.end(),
      [&](Index op) { return pass.calls[pass.ops[op].call].thread == wait.call->thread; });
  if (after_earlier == earlier.begin() || held_up == later.end()) return std::nullopt;
  return OpPair{*std::prev(after_earlier), *held_up};
}

std::optional<Dependence> FindWaitBetween(const Pass& pass, const std::vector<Index>& a,
                                          const std::vector<Index>& b) {
  bool in_doubt = false;
  for (const HostWait& wait : FindWaits(pass)) {
    // A full queue leaves a thousand operations pending, with which later ones can still overlap.
    if (wait.kind == WaitKind::kQueueFull) continue;
    std::optional<OpPair> pair = SeparatedBy(wait, a, b);
    if (!pair) pair = SeparatedBy(wait, b, a);
    if (pair && wait.confirmed) return Dependence{*pair, std::nullopt, wait};
    in_doubt = in_doubt || pair.has_value();
  }
  if (in_doubt) {
    throw CannotJudge("the host took long between the two sides, and may have been waiting");
  }

  return std::nullopt;
}

}  // namespace

std::string WhyOrderIsUnknown(const OrderGraph& graph) {
  const std::vector<bool> all(graph.size(), true);
  return WhyUnknown(graph, all, all, Certainty::kPossible);
}

std::string WhyOrderIsUnknown(const OrderGraph& graph, Index earlier_node, Index later_node) {
  std::vector<bool> before = UpToNode(graph, later_node, Certainty::kPossible);
  const std::vector<bool> before_earlier = UpToNode(graph, earlier_node, Certainty::kGuaranteed);
  for (const Index blind : graph.blind_waits())
    before[blind] = before[blind] || before_earlier[blind];
  return WhyUnknown(graph, FromNode(graph, earlier_node, Certainty::kPossible), before,
                    Certainty::kPossible);
}

std::optional<OrderPath> FindPath(const OrderGraph& graph, OpPair pair) {
  return NearestPath(graph, {pair.a}, pair.b);
}

std::optional<OpPair> FindUnordered(const OrderGraph& graph, const std::vector<Index>& a,
                                    const std::vector<Index>& b) {
  // Whatever follows one call's work also follows the earlier work on its stream.
  const std::vector<Op>& ops = graph.pass().ops;
  std::map<Index, Index> last_call_on_stream;
  for (const Index op : a) last_call_on_stream[ops[op].stream] = ops[op].call;
  std::vector<Index> sources;
  std::copy_if(a.begin(), a.end(), std::back_inserter(sources),
               [&](Index op) { return last_call_on_stream[ops[op].stream] == ops[op].call; });
  return FirstUnordered(graph, sources, [&](std::size_t /*source*/, const auto& visit) {
    std::for_each(b.begin(), b.end(), visit);
  });
}

std::optional<OpPair> FindUnordered(const OrderGraph& graph, const std::vector<OpPair>& pairs) {
  std::vector<Index> sources;
  sources.reserve(pairs.size());
  for (const OpPair& pair : pairs) sources.push_back(pair.a);
  return FirstUnordered(graph, sources,
                        [&](std::size_t source, const auto& visit) { visit(pairs[source].b); });
}

std::optional<Dependence> FindDependence(const OrderGraph& graph, const std::vector<Index>& a,
                                         const std::vector<Index>& b) {
  const auto both_ways = {std::pair(&a, &b), std::pair(&b, &a)};
  for (const auto& [from, to] : both_ways) {
    const std::optional<Index> later = FirstReached(graph, *from, *to, Certainty::kGuaranteed);
    if (const auto path = later ? NearestPath(graph, *from, *later) : std::nullopt) {
      return Dependence{path->pair, path, std::nullopt};
    }
  }
  if (std::optional<Dependence> waited = FindWaitBetween(graph.pass(), a, b)) return waited;
  for (const auto& [from, to] : both_ways) {
    if (const std::optional<Index> later = FirstReached(graph, *from, *to, Certainty::kMayDelay)) {
      ThrowUnknownOrder(graph, {from->front(), *later}, Certainty::kMayDelay, *from);
    }
  }
  std::unordered_map<Index, Index> a_by_call;
  // Within a call, operations with no known node come last.
  for (const Index op : a) a_by_call[graph.pass().ops[op].call] = op;
  for (const Index op : b) {
    const auto shared = a_by_call.find(graph.pass().ops[op].call);
    if (shared != a_by_call.end() && InUnknownPartOfGraph(graph.pass(), {shared->second, op})) {
      ThrowUnknownOrder(graph, {shared->second, op}, Certainty::kMayDelay, a);
    }
  }
  return std::nullopt;
}

}  // namespace gpuexpect::detail
