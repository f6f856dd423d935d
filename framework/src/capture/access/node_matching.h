// Says which node of a graph each piece of its work belongs to. The Sanitizer API does not, once
// the program has destroyed the graph that it instantiated.
#pragma once

#include <map>
#include <vector>

#include "capture/state/node_looks.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// A node for each of `launched`, which is in the order that the driver submits them, or kNone.
// Nodes that look alike are told apart only if they follow each other in the graph, and if the
// driver has kept to the graph's order throughout.
std::vector<Index> MatchNodes(const Graph& graph, const std::map<Index, NodeLook>& looks,
                              const std::vector<NodeLook>& launched);

}  // namespace gpuexpect::detail
