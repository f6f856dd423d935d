#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/order.h"

namespace gpuexpect::detail {
namespace {

std::vector<Index> OpOfEachNode(const OrderGraph& graph) {
  const Pass& pass = graph.pass();
  // A graph launch has many operations, in an order that varies. The least name stands for it.
  std::vector<Index> op_at(graph.size(), kNone);
  for (Index op = 0; op < SizeOf(pass.ops); ++op) {
    Index& chosen = op_at[graph.NodeOfOp(op)];
    const auto rank = [&](Index one) {
      const Op& work = pass.ops[one];
      return std::tie(work.kind, work.name.str(), work.direction);
    };
    if (chosen == kNone || rank(op) < rank(chosen)) chosen = op;
  }
  return op_at;
}

}  // namespace

std::vector<CrossStreamEdge> FindCrossStreamEdges(const OrderGraph& graph) {
  const Pass& pass = graph.pass();
  const std::vector<Index> op_at = OpOfEachNode(graph);
  std::vector<CrossStreamEdge> edges;
  std::map<std::pair<Index, Index>, Index> newest_source;  // By source and target stream.
  using Frontier = std::map<Index, Index>;  // By stream, the last operation directly before a node.
  const auto add_edges = [&](const Frontier& frontier, Index to, Index to_stream) {
    for (const auto& [stream, from] : frontier) {
      if (stream == to_stream) continue;
      const auto [newest, first] = newest_source.try_emplace({stream, to_stream}, from);
      if (!first && newest->second >= from) continue;
      newest->second = from;
      edges.push_back({from, to, to_stream});
    }
  };

  std::vector<Frontier> frontiers(graph.size());  // Empty for the nodes of operations.
  for (Index node = 0; node < graph.size(); ++node) {
    Frontier frontier;
    const auto note = [&](Index op) {
      Index& last = frontier.try_emplace(pass.ops[op].stream, op).first->second;
      last = std::max(last, op);
    };
    for (const OrderGraph::Edge& edge : graph.Into(node)) {
      if (!IsGuaranteed(edge.kind)) continue;
      if (op_at[edge.from] != kNone) note(op_at[edge.from]);
      for (const auto& entry : frontiers[edge.from]) note(entry.second);
    }
    if (op_at[node] != kNone) {
      add_edges(frontier, op_at[node], pass.ops[op_at[node]].stream);
    } else {
      frontiers[node] = std::move(frontier);
    }
  }
  for (Index stream = 0; stream < SizeOf(pass.streams); ++stream) {
    if (graph.tails()[stream] != kNone) add_edges(frontiers[graph.tails()[stream]], kNone, stream);
  }
  return edges;
}

}  // namespace gpuexpect::detail
