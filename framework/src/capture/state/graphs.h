// The shape of every executable graph in the process. CUDA cannot be asked for it later, so it is
// read when the graph is instantiated, whether or not a recording is running. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "capture/state/allocations.h"
#include "capture/state/graph_origins.h"
#include "capture/state/node_looks.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct GraphTopology {
  Graph graph;                          // Without events, which each pass numbers for itself.
  std::map<Index, CUevent> events;      // By node.
  std::map<CUgraphNode, Index> nodes;   // Of the graph it was made from. These may be gone by now.
  std::vector<GraphMemoryNode> memory;  // In the order of the graph's nodes.
  bool frees_on_launch = false;         // Those blocks, if the last launch has left them.
  std::map<Index, CUDA_MEMCPY3D> copies;  // By node.
  std::map<Index, NodeLook> looks;        // By node, and only in a process that looks for races.
  std::shared_ptr<const GraphOrigins> origins;  // Null if its capture was not watched.

  // Whether an update can change anything here.
  [[nodiscard]] bool HasParameters() const {
    return !events.empty() || !memory.empty() || !looks.empty();
  }
};

// The driver calls that OnGraphCall needs.
std::vector<CUpti_CallbackId> GraphCalls();
void OnGraphCall(CUpti_CallbackId id, const CUpti_CallbackData& data, bool recording);
void OnGraphNodeCreated(const CUpti_GraphData& data);
void OnGraphNodeCloned(const CUpti_GraphData& data);
void OnGraphNodeDestroyed(const CUpti_GraphData& data);

// Null if the graph was instantiated unseen, or could not be read. An update makes a new topology.
std::shared_ptr<const GraphTopology> FindGraph(CUgraphExec executable);
struct KnownNode {
  Index position = kNone;       // In its graph.
  CUfunction kernel = nullptr;  // As it was when the graph was last read.
  // Of a copy that has been updated. Its records still have the size that it was instantiated with.
  std::optional<std::uint64_t> bytes = std::nullopt;
};
// The node that an activity record names.
KnownNode FindGraphNode(std::uint64_t cupti_id);
// A recording reads its records late, so it needs the nodes of graphs destroyed meanwhile.
void KeepDestroyedGraphs(bool keep);

}  // namespace gpuexpect::detail
