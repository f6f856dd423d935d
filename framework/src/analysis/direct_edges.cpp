#include "analysis/direct_edges.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gpuexpect::detail {
namespace {

// The operations directly before a node, each with the most notable edge since.
using Frontier = std::map<Index, EdgeKind>;

EdgeKind MoreNotable(EdgeKind a, EdgeKind b) {
  const auto rank = [](EdgeKind kind) {
    if (kind == EdgeKind::kStream || kind == EdgeKind::kHostOrder) return 0;
    return kind == EdgeKind::kGraph ? 1 : 1 + static_cast<int>(kind);
  };
  return rank(b) > rank(a) ? b : a;
}

class EdgeFinder {
 public:
  explicit EdgeFinder(const OrderGraph& graph)
      : graph_(graph), pass_(graph.pass()), frontiers_(graph.size()) {}

  std::vector<DirectEdge> Find() && {
    for (Index node = 0; node < graph_.size(); ++node) {
      Frontier frontier = Gather(node, /*only_host_waits=*/false);
      if (const Index op = graph_.OpOf(node); op != kNone) {
        AddEdges(frontier, op, pass_.ops[op].stream);
        frontier = {{op, EdgeKind::kStream}};
      } else {
        for (const auto& [from, through] : Gather(node, /*only_host_waits=*/true)) {
          edges_.push_back({from, kNone, kNone, graph_.CallOf(node), through});
        }
      }
      frontiers_[node] = std::move(frontier);
    }
    for (Index stream = 0; stream < SizeOf(pass_.streams); ++stream) {
      if (const Index tail = graph_.tails()[stream]; tail != kNone)
        AddEdges(frontiers_[tail], kNone, stream);
    }
    return std::move(edges_);
  }

 private:
  [[nodiscard]] Frontier Gather(Index node, bool only_host_waits) const {
    Frontier frontier;
    std::map<Index, Index> last_call;  // By stream.
    for (const OrderGraph::Edge& edge : graph_.Into(node)) {
      if (only_host_waits ? edge.kind != EdgeKind::kHostWait : !IsGuaranteed(edge.kind)) continue;
      for (const auto& [op, through] : frontiers_[edge.from]) {
        // Order on the GPU says more than the same order through the host.
        const EdgeKind kind = MoreNotable(through, edge.kind);
        EdgeKind& known = frontier.try_emplace(op, kind).first->second;
        known = std::min(known, kind);
        Index& last = last_call[pass_.ops[op].stream];
        last = std::max(last, pass_.ops[op].call);
      }
    }
    for (auto entry = frontier.begin(); entry != frontier.end();) {
      const Op& op = pass_.ops[entry->first];
      entry = op.call < last_call[op.stream] ? frontier.erase(entry) : std::next(entry);
    }
    return frontier;
  }

  void AddEdges(const Frontier& frontier, Index to, Index to_stream) {
    const Index to_call = to != kNone ? pass_.ops[to].call : kNone;
    for (const auto& [from, through] : frontier) {
      const Index from_stream = pass_.ops[from].stream;
      if (from_stream != to_stream) {
        // Each root of one graph launch has the same edges.
        const auto [newest, first] = newest_.try_emplace({from_stream, to_stream}, from, to_call);
        const auto [known_from, known_call] = newest->second;
        if (!first && known_from >= from && known_call != to_call) continue;
        newest->second = {std::max(known_from, from), to_call};
      } else if (to == kNone) {
        continue;
      }
      edges_.push_back({from, to, to_stream, kNone, through});
    }
  }

  const OrderGraph& graph_;
  const Pass& pass_;
  std::vector<Frontier> frontiers_;
  // By source and target stream: the last edge's source operation and target call.
  std::map<std::pair<Index, Index>, std::pair<Index, Index>> newest_;
  std::vector<DirectEdge> edges_;
};

}  // namespace

std::vector<DirectEdge> FindDirectEdges(const OrderGraph& graph) {
  return EdgeFinder(graph).Find();
}

}  // namespace gpuexpect::detail
