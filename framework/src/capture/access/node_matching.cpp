#include "capture/access/node_matching.h"

#include <algorithm>
#include <set>

namespace gpuexpect::detail {
namespace {

template <typename Visit>
void ForEachEarlier(const GraphNode& node, Visit visit) {
  std::for_each(node.after_end.begin(), node.after_end.end(), visit);
  std::for_each(node.after_start.begin(), node.after_start.end(), visit);
}

bool Follows(const Graph& graph, Index later, Index earlier) {
  std::set<Index> unvisited{later};
  while (!unvisited.empty() && *unvisited.rbegin() > earlier) {
    const Index node = unvisited.extract(*unvisited.rbegin()).value();
    ForEachEarlier(graph.nodes[node], [&](Index other) { unvisited.insert(other); });
  }
  return unvisited.count(earlier) != 0;
}

// `turns` has each node's position among those submitted, counted from 1, or 0.
bool KeepsOrder(const Graph& graph, std::vector<std::size_t> turns) {
  for (Index node = 0; node < SizeOf(graph.nodes); ++node) {
    std::size_t latest = 0;
    ForEachEarlier(graph.nodes[node],
                   [&](Index other) { latest = std::max(latest, turns[other]); });
    if (turns[node] != 0 && turns[node] < latest) return false;
    turns[node] = std::max(turns[node], latest);
  }
  return true;
}

struct Alike {
  std::vector<Index> nodes;
  std::vector<std::size_t> launched;
};

}  // namespace

std::vector<Index> MatchNodes(const Graph& graph, const std::map<Index, NodeLook>& looks,
                              const std::vector<NodeLook>& launched) {
  std::map<NodeLook, Alike> groups;
  for (const auto& [node, look] : looks) groups[look].nodes.push_back(node);
  for (std::size_t at = 0; at < launched.size(); ++at) groups[launched[at]].launched.push_back(at);

  std::vector<Index> matches(launched.size(), kNone);
  std::vector<std::size_t> turns(graph.nodes.size());
  std::vector<std::size_t> told_by_order;
  for (const auto& [look, alike] : groups) {
    const std::vector<Index>& nodes = alike.nodes;
    // Nothing is learnt of these as they are launched, so it does not matter which is which.
    const bool any_will_do =
        look.kind == NodeLook::Kind::kCopy || look.kind == NodeLook::Kind::kHostFunction;
    const auto is_parallel = [&](Index a, Index b) { return !Follows(graph, b, a); };
    if (nodes.size() != alike.launched.size() ||
        (!any_will_do &&
         std::adjacent_find(nodes.begin(), nodes.end(), is_parallel) != nodes.end()))
      continue;
    for (std::size_t at = 0; at < nodes.size(); ++at) {
      matches[alike.launched[at]] = nodes[at];
      if (any_will_do) continue;
      turns[nodes[at]] = alike.launched[at] + 1;
      if (nodes.size() > 1) told_by_order.push_back(alike.launched[at]);
    }
  }
  if (!KeepsOrder(graph, std::move(turns))) {
    for (const std::size_t at : told_by_order) matches[at] = kNone;
  }
  return matches;
}

}  // namespace gpuexpect::detail
