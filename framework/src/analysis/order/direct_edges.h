#pragma once

#include <vector>

#include "analysis/order/order_graph.h"

namespace gpuexpect::detail {

// Something that follows an operation with no other operation in between. It is one of:
//   another operation, `to`, on `to_stream`;
//   the end of `to_stream`, which has no later operation;
//   the return of `to_call`, which waited for it.
struct DirectEdge {
  Index from = kNone;
  Index to = kNone;
  Index to_stream = kNone;
  Index to_call = kNone;
  EdgeKind through = EdgeKind::kStream;  // The most notable edge on the way.
};

// After a host wait, new work has an edge from the last operation of every stream that the host has
// ever waited for. With hundreds of streams, most of those are implied by a later wait.
enum class ImpliedEdges : bool { kLeftOut, kKept };

// In the order of what they lead to. Leaves out what an earlier edge into the same stream implies.
std::vector<DirectEdge> FindDirectEdges(const OrderGraph& graph,
                                        ImpliedEdges implied = ImpliedEdges::kLeftOut);

}  // namespace gpuexpect::detail
