// Questions about order. Operations are indices into the graph's pass, ascending.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/order/order_graph.h"
#include "analysis/waits/waits.h"

namespace gpuexpect::detail {

struct OpPair {
  Index a = kNone;
  Index b = kNone;
};

// One call on a path, with the edge that leads to it. The first step's edge means nothing.
struct PathStep {
  Index call = kNone;
  Index op = kNone;
  EdgeKind edge = EdgeKind::kStream;
};

// Why `pair.a` is guaranteed to end before `pair.b` starts.
struct OrderPath {
  OpPair pair;
  std::vector<PathStep> steps;  // From a's call to b's, without those that only pass order along.
};

std::optional<OrderPath> FindPath(const OrderGraph& graph, OpPair pair);

// A pair that is certainly not ordered from a to b, or nothing if all are. Throws CannotJudge if
// the only exceptions are pairs whose order cannot be known.
std::optional<OpPair> FindUnordered(const OrderGraph& graph, const std::vector<Index>& a,
                                    const std::vector<Index>& b);
std::optional<OpPair> FindUnordered(const OrderGraph& graph, const std::vector<OpPair>& pairs);

// What keeps two sets of operations from running together. Exactly one of the two reasons is set.
struct Dependence {
  OpPair pair;  // The earlier operation first, whichever set it is from.
  std::optional<OrderPath> path;
  std::optional<HostWait> wait;
};

// Nothing if they are independent. Throws CannotJudge if that cannot be known.
std::optional<Dependence> FindDependence(const OrderGraph& graph, const std::vector<Index>& a,
                                         const std::vector<Index>& b);

// What to tell the user when an order is possible but not guaranteed.
std::string WhyOrderIsUnknown(const OrderGraph& graph);
std::string WhyOrderIsUnknown(const OrderGraph& graph, Index earlier_node, Index later_node);

}  // namespace gpuexpect::detail
