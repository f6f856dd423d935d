#include <algorithm>

#include "analysis/order/order_graph.h"

namespace gpuexpect::detail {

std::vector<bool> FromNode(const OrderGraph& graph, Index node, Certainty certainty) {
  std::vector<bool> after(graph.size());
  after[node] = true;
  if (certainty >= Certainty::kPossible) {
    for (const Index blind : graph.blind_waits()) after[blind] = true;
  }
  for (Index at = 0; at < graph.size(); ++at) {
    for (const OrderGraph::Edge& edge : graph.Into(at)) {
      if (after[edge.from] && Counts(edge.kind, certainty)) after[at] = true;
    }
  }
  return after;
}

std::vector<bool> UpToNode(const OrderGraph& graph, Index node, Certainty certainty) {
  std::vector<bool> before(graph.size());
  before[node] = true;
  for (Index at = node; at > 0; --at) {
    for (const OrderGraph::Edge& edge : graph.Into(at)) {
      if (before[at] && Counts(edge.kind, certainty)) before[edge.from] = true;
    }
  }
  const std::vector<Index>& blind = graph.blind_waits();
  if (certainty >= Certainty::kPossible &&
      std::any_of(blind.begin(), blind.end(), [&](Index one) { return before[one]; })) {
    before.assign(graph.size(), true);
  }
  return before;
}

}  // namespace gpuexpect::detail
