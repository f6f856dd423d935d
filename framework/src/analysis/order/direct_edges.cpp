#include "analysis/order/direct_edges.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostImpliedEdges = 16;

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

// What the host has waited for is before all later work, and has an operation for each stream. So
// with one thread, where each wait covers the earlier ones, a frontier only refers to the last.
class EdgeFinder {
 public:
  EdgeFinder(const OrderGraph& graph, ImpliedEdges implied)
      : graph_(graph),
        implied_(implied),
        pass_(graph.pass()),
        last_wait_(graph.size(), kNone),
        last_call_(pass_.streams.size()),
        wait_taken_on_(pass_.streams.size(), kNone) {
    first_before_.reserve(graph.size() + 1);
    const auto elsewhere = [&](const Call& call) {
      return call.action != Action::kNone && call.thread != pass_.calls.front().thread;
    };
    one_thread_ = std::none_of(pass_.calls.begin(), pass_.calls.end(), elsewhere);
  }

  std::vector<DirectEdge> Find() && {
    for (Index node = 0; node < graph_.size(); ++node) {
      if (const Index op = graph_.OpOf(node); op != kNone) {
        VisitOperation(node, op);
      } else {
        VisitOther(node);
      }
      first_before_.push_back(before_.size());
    }
    for (Index stream = 0; stream < SizeOf(pass_.streams); ++stream) {
      const Index tail = graph_.tails()[stream];
      if (tail == kNone) continue;
      frontier_.clear();
      Take(tail, EdgeKind::kStream);
      Settle(last_wait_[tail]);
      AddEdges(kNone, stream);
    }
    return std::move(edges_);
  }

 private:
  void VisitOperation(Index node, Index index) {
    const Op& op = pass_.ops[index];
    const Call& call = pass_.calls[op.call];
    const Index wait = Gather(node, &IsGuaranteed);
    // A wait adds no edge to an operation that follows another with that wait before it.
    const bool follows_stream = call.action != Action::kGraphLaunch && !call.programmatic;
    Settle(follows_stream && std::exchange(wait_taken_on_[op.stream], wait) == wait ? kNone : wait);
    AddEdges(index, op.stream);
    before_.push_back({index, EdgeKind::kStream});
  }

  void VisitOther(Index node) {
    Settle(Gather(node, [](EdgeKind kind) { return kind == EdgeKind::kHostWait; }));
    for (const auto& [from, through] : frontier_)
      edges_.push_back({from, kNone, kNone, graph_.CallOf(node), through});
    const bool waits = one_thread_ && !frontier_.empty();
    const Index newest_call = waits ? pass_.ops[frontier_.back().op].call : kNone;
    const Index earlier_wait = Gather(node, &IsGuaranteed);
    Settle(waits && !IsImplied(earlier_wait, newest_call) ? earlier_wait : kNone);
    last_wait_[node] = waits ? node : earlier_wait;
    before_.insert(before_.end(), frontier_.begin(), frontier_.end());
  }

  // Whether the operations that `wait` covers can be left out, since they are before those of
  // `call`.
  [[nodiscard]] bool IsImplied(Index wait, Index call) const {
    return implied_ == ImpliedEdges::kLeftOut && wait != kNone && graph_.CallOf(wait) < call &&
           first_before_[wait + 1] - first_before_[wait] > kMostImpliedEdges;
  }

  void Take(Index node, EdgeKind through) {
    if (node == kNone) return;
    for (std::size_t at = first_before_[node]; at < first_before_[node + 1]; ++at)
      frontier_.push_back({before_[at].op, MoreNotable(before_[at].through, through)});
  }

  // Starts the frontier from the node's edges that count, and returns the wait that it leaves out.
  Index Gather(Index node, bool (*counts)(EdgeKind)) {
    frontier_.clear();
    Index latest = kNone;
    for (const OrderGraph::Edge& edge : graph_.Into(node)) {
      if (!counts(edge.kind)) continue;
      const Index wait = last_wait_[edge.from];
      if (wait != edge.from) Take(edge.from, edge.kind);
      if (wait != kNone && (latest == kNone || wait > latest)) latest = wait;
    }
    return latest;
  }

  // Adds what `wait` covers to the frontier, and leaves only the last call of each stream.
  void Settle(Index wait) {
    Take(wait, EdgeKind::kHostWait);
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
  ImpliedEdges implied_;
  const Pass& pass_;
  bool one_thread_ = false;
  Frontier frontier_;  // Of the node at hand.
  // The frontiers of all nodes so far, end to end, and where each starts.
  std::vector<Before> before_;
  std::vector<std::size_t> first_before_{0};
  std::vector<Index> last_wait_;      // By node: the wait that its frontier leaves out, or itself.
  std::vector<Index> last_call_;      // By stream, while settling.
  std::vector<Index> wait_taken_on_;  // By stream.
  // By source and target stream: the last edge's source operation and target call.
  std::map<std::pair<Index, Index>, std::pair<Index, Index>> newest_;
  std::vector<DirectEdge> edges_;
};

}  // namespace

std::vector<DirectEdge> FindDirectEdges(const OrderGraph& graph, ImpliedEdges implied) {
  return EdgeFinder(graph, implied).Find();
}

}  // namespace gpuexpect::detail
