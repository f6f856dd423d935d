#include "analysis/order/order_clocks.h"

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {

OrderClocks::OrderClocks(const OrderGraph& graph)
    : graph_(graph), last_uses_(graph.size()), clocks_(graph.size()), latest_blind_(graph.size()) {
  for (Index node = 0; node < graph.size(); ++node) {
    last_uses_[node] = node;
    for (const OrderGraph::Edge& edge : graph.Into(node)) last_uses_[edge.from] = node;
  }
  for (const Index blind : graph.blind_waits()) latest_blind_[blind] = blind + 1;
}

void OrderClocks::AdvanceTo(Index node) {
  while (SizeOf(chains_) <= node) Step();
}

// Of the chains whose ends it follows, it takes the one that ended last. That is usually its own
// stream's, and leaves the others to more nodes.
Index OrderClocks::Remember() {
  Index& chain = chains_.back();
  if (chain != kNone) return chain;
  Clock& clock = clocks_[chains_.size() - 1];
  for (Index other = 0; other < SizeOf(clock); ++other) {
    if (clock[other].guaranteed == tails_[other] &&
        (chain == kNone || tails_[other] > tails_[chain]))
      chain = other;
  }
  if (chain == kNone) {
    chain = SizeOf(tails_);
    tails_.emplace_back();
    clock.emplace_back();
  }
  tails_[chain] = SizeOf(chains_);
  clock[chain] = {tails_[chain], tails_[chain]};
  return chain;
}

void OrderClocks::Step() {
  const Index node = SizeOf(chains_);
  if (node > 0 && last_uses_[node - 1] == node - 1) Clock().swap(clocks_[node - 1]);
  const bool blind = latest_blind_[node] != 0;
  Clock clock(tails_.size(), {0, blind ? node : 0});
  for (const OrderGraph::Edge& edge : graph_.Into(node)) {
    if (!Counts(edge.kind, Certainty::kPossible)) continue;
    const Clock& earlier = clocks_[edge.from];
    for (std::size_t chain = 0; chain < earlier.size(); ++chain) {
      Tick& tick = clock[chain];
      tick.possible = std::max(tick.possible, earlier[chain].possible);
      if (IsGuaranteed(edge.kind))
        tick.guaranteed = std::max(tick.guaranteed, earlier[chain].guaranteed);
    }
    latest_blind_[node] = std::max(latest_blind_[node], latest_blind_[edge.from]);
  }
  for (const OrderGraph::Edge& edge : graph_.Into(node)) {
    if (last_uses_[edge.from] == node) Clock().swap(clocks_[edge.from]);
  }
  clocks_[node] = std::move(clock);
  chains_.push_back(kNone);
  if (blind) Remember();
}

OrderClocks::Order OrderClocks::OrderWith(Index node) const {
  const Clock& clock = clocks_[chains_.size() - 1];
  if (clock[chains_[node]].guaranteed > node) return Order::kGuaranteed;
  // A blind wait can also be for work that is submitted later.
  const Index blind = latest_blind_[node];
  const bool may_follow = blind != 0 && clock[chains_[blind - 1]].guaranteed < blind;
  return may_follow || clock[chains_[node]].possible > node ? Order::kPossible : Order::kNone;
}

}  // namespace gpuexpect::detail
