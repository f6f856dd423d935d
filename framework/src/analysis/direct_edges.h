#pragma once

#include <vector>

#include "analysis/order_graph.h"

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

// In the order of what they lead to. Leaves out what an earlier edge into the same stream implies.
std::vector<DirectEdge> FindDirectEdges(const OrderGraph& graph);

}  // namespace gpuexpect::detail
