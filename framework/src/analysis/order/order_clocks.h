// Walks through an order graph once, and says at each node which earlier nodes come before it.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/order/order_graph.h"

namespace gpuexpect::detail {

// The nodes that will be asked about are dealt into chains, in each of which one is guaranteed to
// follow another. There are about as many chains as there is work that can run at once. A node's
// clock has the last node of each chain that comes before it.
class OrderClocks {
 public:
  enum class Order : std::uint8_t { kNone, kPossible, kGuaranteed };

  // The graph must outlive this.
  explicit OrderClocks(const OrderGraph& graph);

  // `node` is not before the present one.
  void AdvanceTo(Index node);
  // Puts the present node in a chain, unless it is in one, and returns that.
  Index Remember();

  // For a node that was remembered. One is guaranteed to be in order with itself.
  [[nodiscard]] Order OrderWith(Index node) const;

 private:
  // Nodes count from 1 here, so that 0 is none.
  struct Tick {
    Index guaranteed = 0;
    Index possible = 0;
  };
  using Clock = std::vector<Tick>;  // By chain.

  void Step();

  const OrderGraph& graph_;
  std::vector<Index> last_uses_;  // The last node that each has an edge to, or itself.
  std::vector<Clock> clocks_;     // Each is dropped after that.
  std::vector<Index> chains_;     // Of the nodes so far.
  std::vector<Index> tails_;      // By chain, counted from 1.
  // The last blind wait that each node may follow, counted from 1.
  std::vector<Index> latest_blind_;
};

}  // namespace gpuexpect::detail
