// The order that CUDA guarantees among the calls of a held pass. It comes from the calls alone:
// timestamps never make an edge.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

enum class EdgeKind : std::uint8_t {
  kStream,     // Both are on one stream.
  kEvent,      // From an event record to a wait for it.
  kLegacy,     // Between the legacy stream and a blocking one.
  kGraph,      // An edge of a graph, or between two launches of one executable graph.
  kHostWait,   // From GPU work to the return of a call that waited for it.
  kHostOrder,  // From such a return to what the same thread does later.
  // The order may hold, through something that the calls do not show:
  kOtherThread,   // One thread waited and another went on later, perhaps told through a lock.
  kRace,          // Two threads were submitting to one stream at the same moment.
  kHostFunction,  // From one to later host code, which it may have told to go on.
  // From a blocking stream to an event wait on the legacy stream. CUDA's documentation promises
  // this order, but the driver drops a wait that has nothing to wait for.
  kLegacyWait,
  // To a programmatic launch, which can start early and then wait inside its own code.
  kInsideKernel,
  // From a stream-ordered free to an allocation, which the pool may make wait for it.
  kAllocator,
};

constexpr bool IsGuaranteed(EdgeKind kind) { return kind < EdgeKind::kOtherThread; }

// A part of a vector.
template <typename Element>
struct Slice {
  const Element* first;
  const Element* last;
  [[nodiscard]] const Element* begin() const { return first; }
  [[nodiscard]] const Element* end() const { return last; }
};

// Nodes are numbered so that every edge goes from a lower to a higher one.
class OrderGraph {
 public:
  struct Edge {
    Index from;
    EdgeKind kind;
  };
  using Edges = Slice<Edge>;

  // Throws CannotJudge if the pass lacks evidence of order. The pass must outlive the graph.
  explicit OrderGraph(const Pass& pass);

  [[nodiscard]] const Pass& pass() const { return *pass_; }
  [[nodiscard]] Index size() const { return SizeOf(calls_); }
  [[nodiscard]] Edges Into(Index node) const {
    return {edges_.data() + first_edge_[node], edges_.data() + first_edge_[node + 1]};
  }
  // The call that a node stands for, or kNone for a node that only joins edges.
  [[nodiscard]] Index CallOf(Index node) const { return calls_[node]; }
  // Where the work that a call enqueued starts and ends. They differ for a graph launch.
  [[nodiscard]] Index FirstNodeOfCall(Index call) const { return call_nodes_[call].first; }
  [[nodiscard]] Index LastNodeOfCall(Index call) const { return call_nodes_[call].second; }
  // For a launch of a graph whose nodes are known.
  [[nodiscard]] Index NodeInGraph(Index call, Index node) const {
    return FirstNodeOfCall(call) + 1 + node;
  }
  // The operations of a batch copy share a node, and so do those of a graph whose nodes are
  // unknown.
  [[nodiscard]] Index NodeOfOp(Index op) const { return op_nodes_[op]; }
  // The first operation at a node, or kNone.
  [[nodiscard]] Index OpOf(Index node) const { return ops_[node]; }
  // The last node of each stream, or kNone.
  [[nodiscard]] const std::vector<Index>& tails() const { return tails_; }
  // Nodes that wait for something CUDA cannot see, and so may follow any work.
  [[nodiscard]] const std::vector<Index>& blind_waits() const { return blind_waits_; }

 private:
  class Builder;

  const Pass* pass_;
  std::vector<Index> calls_;
  std::vector<Index> first_edge_{0};
  std::vector<Edge> edges_;
  std::vector<std::pair<Index, Index>> call_nodes_;
  std::vector<Index> op_nodes_;
  std::vector<Index> ops_;
  std::vector<Index> tails_;
  std::vector<Index> blind_waits_;
};

// Which edges count.
enum class Certainty : std::uint8_t {
  kOnGpu,  // Guaranteed, and not through the host.
  kGuaranteed,
  kPossible,  // What the program may be relying on.
  kMayDelay,  // What may keep two operations from running together.
};

constexpr bool Counts(EdgeKind kind, Certainty certainty) {
  if (certainty == Certainty::kOnGpu) return kind < EdgeKind::kHostWait;
  if (certainty == Certainty::kPossible) return kind != EdgeKind::kAllocator;
  return certainty == Certainty::kMayDelay ? kind != EdgeKind::kInsideKernel : IsGuaranteed(kind);
}

// For each node, whether it is `node` itself or comes after it; or before it.
std::vector<bool> FromNode(const OrderGraph& graph, Index node, Certainty certainty);
std::vector<bool> UpToNode(const OrderGraph& graph, Index node, Certainty certainty);

}  // namespace gpuexpect::detail
