#include "analysis/direct_edges.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gpuexpect::detail {
namespace {

// An operation directly before a node, with the most notable edge since.
struct Before {
  Index op;
  EdgeKind through;
};
using Frontier = std::vector<Before>;  // By operation.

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
      : graph_(graph),
        pass_(graph.pass()),
        last_call_(pass_.streams.size()),
        host_node_seen_(pass_.streams.size(), kNone) {
    first_before_.reserve(graph.size() + 1);
    const auto elsewhere = [&](const Call& call) {
      return call.action != Action::kNone && call.thread != pass_.calls.front().thread;
    };
    one_thread_ = std::none_of(pass_.calls.begin(), pass_.calls.end(), elsewhere);
  }

  std::vector<DirectEdge> Find() && {
    for (Index node = 0; node < graph_.size(); ++node) {
      Gather(node, /*only_host_waits=*/false);
      if (const Index op = graph_.OpOf(node); op != kNone) {
        AddEdges(op, pass_.ops[op].stream);
        NoteHostNode(node);
        before_.push_back({op, EdgeKind::kStream});
      } else {
        before_.insert(before_.end(), frontier_.begin(), frontier_.end());
        Gather(node, /*only_host_waits=*/true);
        for (const auto& [from, through] : frontier_)
          edges_.push_back({from, kNone, kNone, graph_.CallOf(node), through});
      }
      first_before_.push_back(before_.size());
    }
    for (Index stream = 0; stream < SizeOf(pass_.streams); ++stream) {
      const Index tail = graph_.tails()[stream];
      if (tail == kNone) continue;
      frontier_.assign(before_.data() + first_before_[tail],
                       before_.data() + first_before_[tail + 1]);
      AddEdges(kNone, stream);
    }
    return std::move(edges_);
  }

 private:
  // The stream of a node that simply follows that stream's last one, or kNone.
  [[nodiscard]] Index PlainStreamOf(Index node) const {
    if (graph_.CallOf(node) == kNone) return kNone;
    const Call& call = pass_.calls[graph_.CallOf(node)];
    return one_thread_ && call.action != Action::kGraphLaunch && !call.programmatic ? call.stream
                                                                                    : kNone;
  }

  void NoteHostNode(Index node) {
    const Index stream = PlainStreamOf(node);
    for (const OrderGraph::Edge& edge : graph_.Into(node)) {
      if (stream != kNone && edge.kind == EdgeKind::kHostOrder) host_node_seen_[stream] = edge.from;
    }
  }

  // What the host has waited for comes before all later work. Once an operation has taken that on,
  // it can add no edge to the same stream, and going through it again would cost a step a stream.
  [[nodiscard]] bool AddsNothing(const OrderGraph::Edge& edge, Index node) const {
    if (edge.kind != EdgeKind::kHostOrder) return false;
    const Index stream = PlainStreamOf(node);
    return stream != kNone && Enqueues(pass_.calls[graph_.CallOf(node)].action) &&
           host_node_seen_[stream] == edge.from;
  }

  void Gather(Index node, bool only_host_waits) {
    frontier_.clear();
    for (const OrderGraph::Edge& edge : graph_.Into(node)) {
      if (only_host_waits ? edge.kind != EdgeKind::kHostWait : !IsGuaranteed(edge.kind)) continue;
      if (AddsNothing(edge, node)) continue;
      for (std::size_t at = first_before_[edge.from]; at < first_before_[edge.from + 1]; ++at)
        frontier_.push_back({before_[at].op, MoreNotable(before_[at].through, edge.kind)});
    }
    if (frontier_.size() < 2) return;
    // Order on the GPU says more than the same order through the host, and sorts first.
    std::sort(frontier_.begin(), frontier_.end(), [](const Before& a, const Before& b) {
      return std::pair(a.op, a.through) < std::pair(b.op, b.through);
    });
    for (const Before& one : frontier_)
      last_call_[pass_.ops[one.op].stream] = pass_.ops[one.op].call;
    const auto superseded = [&](const Before& one) {
      return pass_.ops[one.op].call < last_call_[pass_.ops[one.op].stream];
    };
    const auto same_op = [](const Before& a, const Before& b) { return a.op == b.op; };
    frontier_.erase(
        std::unique(frontier_.begin(),
                    std::remove_if(frontier_.begin(), frontier_.end(), superseded), same_op),
        frontier_.end());
  }

  void AddEdges(Index to, Index to_stream) {
    const Index to_call = to != kNone ? pass_.ops[to].call : kNone;
    for (const auto& [from, through] : frontier_) {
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
  bool one_thread_ = false;
  Frontier frontier_;  // Of the node at hand.
  // The frontiers of all nodes so far, end to end, and where each starts.
  std::vector<Before> before_;
  std::vector<std::size_t> first_before_{0};
  std::vector<Index> last_call_;       // By stream, while gathering.
  std::vector<Index> host_node_seen_;  // By stream.
  // By source and target stream: the last edge's source operation and target call.
  std::map<std::pair<Index, Index>, std::pair<Index, Index>> newest_;
  std::vector<DirectEdge> edges_;
};

}  // namespace

std::vector<DirectEdge> FindDirectEdges(const OrderGraph& graph) {
  return EdgeFinder(graph).Find();
}

}  // namespace gpuexpect::detail
