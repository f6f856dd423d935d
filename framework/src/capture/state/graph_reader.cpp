#include "capture/state/graph_reader.h"

#include <gpuexpect/errors.h>

#include <set>
#include <utility>
#include <vector>

#include "capture/access_capture.h"
#include "capture/cuda/driver.h"
#include "capture/state/device_code.h"

namespace gpuexpect::detail {
namespace {

struct Edge {
  std::size_t from;
  bool programmatic;
};

// One level of a graph. Nodes are in the order the driver lists them.
struct Level {
  std::vector<CUgraphNode> nodes;
  std::vector<std::vector<Edge>> incoming;
  std::vector<std::vector<std::size_t>> outgoing;
};

Level ReadLevel(CUgraph graph) {
  Level level;
  std::size_t count = 0;
  GPUEXPECT_DRIVER(cuGraphGetNodes, graph, nullptr, &count);
  if (count == 0) return level;
  level.nodes.resize(count);
  level.incoming.resize(count);
  level.outgoing.resize(count);
  GPUEXPECT_DRIVER(cuGraphGetNodes, graph, level.nodes.data(), &count);
  std::map<CUgraphNode, std::size_t> positions;
  for (CUgraphNode node : level.nodes) positions.emplace(node, positions.size());

  GPUEXPECT_DRIVER(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  if (count == 0) return level;
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> data(count);
  GPUEXPECT_DRIVER(cuGraphGetEdges_v2, graph, from.data(), to.data(), data.data(), &count);
  for (std::size_t at = 0; at < count; ++at) {
    const bool programmatic = data[at].type != CU_GRAPH_DEPENDENCY_TYPE_DEFAULT ||
                              data[at].from_port != CU_GRAPH_KERNEL_NODE_PORT_DEFAULT;
    level.incoming[positions.at(to[at])].push_back({positions.at(from[at]), programmatic});
    level.outgoing[positions.at(from[at])].push_back(positions.at(to[at]));
  }
  return level;
}

// Empty if the driver does not say. A node can have a CUkernel in either member.
std::string SymbolOf(const CUDA_KERNEL_NODE_PARAMS& node) {
  const char* symbol = nullptr;
  if (TheDriver().cuFuncGetName(&symbol, node.func) == CUDA_SUCCESS) return symbol;
  CUkernel kernel = node.kern != nullptr ? node.kern : reinterpret_cast<CUkernel>(node.func);
  return TheDriver().cuKernelGetName(&symbol, kernel) == CUDA_SUCCESS ? symbol : "";
}

class Reader {
 public:
  // Adds the graph's nodes after `entry`, and returns the positions of all of them.
  // NOLINTNEXTLINE(misc-no-recursion): as deep as child graphs nest.
  std::vector<Index> AddLevel(CUgraph graph, Index entry) {
    const Level level = ReadLevel(graph);
    std::vector<Index> placed(level.nodes.size(), kNone);
    std::vector<std::size_t> missing(level.nodes.size());
    std::set<std::size_t> ready;
    for (std::size_t at = 0; at < level.nodes.size(); ++at) {
      missing[at] = level.incoming[at].size();
      if (missing[at] == 0) ready.insert(at);
    }
    while (!ready.empty()) {
      const std::size_t at = ready.extract(ready.begin()).value();
      GraphNode node;
      for (const Edge& edge : level.incoming[at]) {
        (edge.programmatic ? node.after_start : node.after_end).push_back(placed[edge.from]);
      }
      if (level.incoming[at].empty() && entry != kNone) node.after_end.push_back(entry);
      placed[at] = AddNode(level.nodes[at], std::move(node));
      for (const std::size_t next : level.outgoing[at]) {
        if (--missing[next] == 0) ready.insert(next);
      }
    }
    return placed;
  }

  ReadGraph read;

 private:
  // If the driver does not say, the kernel's local memory stays unknown.
  void LearnKernelOf(CUgraphNode handle, Index position) {
    try {
      CUDA_KERNEL_NODE_PARAMS kernel{};
      GPUEXPECT_DRIVER(cuGraphKernelNodeGetParams, handle, &kernel);
      read.kernels[position] = kernel.func;
      if (kernels_.insert(kernel.func).second) LearnKernel(kernel.func);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void ReadWork(CUgraphNode handle, CUgraphNodeType type, Index position) {
    std::map<Index, NodeLook>& looks = read.topology.looks;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
      CUDA_KERNEL_NODE_PARAMS kernel{};
      GPUEXPECT_DRIVER(cuGraphKernelNodeGetParams, handle, &kernel);
      looks[position] = {NodeLook::Kind::kKernel,
                         SymbolOf(kernel),
                         {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ}};
    } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
      CUDA_MEMSET_NODE_PARAMS memset{};
      GPUEXPECT_DRIVER(cuGraphMemsetNodeGetParams, handle, &memset);
      looks[position] = {NodeLook::Kind::kMemset, "", {}, memset.dst};
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      looks[position] = {NodeLook::Kind::kCopy};
    } else if (type == CU_GRAPH_NODE_TYPE_HOST) {
      looks[position] = {NodeLook::Kind::kHostFunction};
    }
  }

  // Returns the position of the node that ends when this one does.
  // NOLINTNEXTLINE(misc-no-recursion)
  Index AddNode(CUgraphNode handle, GraphNode node) {
    std::vector<GraphNode>& nodes = read.topology.graph.nodes;
    const Index position = SizeOf(nodes);
    CUgraphNodeType type{};
    GPUEXPECT_DRIVER(cuGraphNodeGetType, handle, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
      LearnKernelOf(handle, position);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      GPUEXPECT_DRIVER(cuGraphMemcpyNodeGetParams, handle, &read.topology.copies[position]);
    } else if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
      node.action = Action::kRecordEvent;
      GPUEXPECT_DRIVER(cuGraphEventRecordNodeGetEvent, handle, &read.topology.events[position]);
    } else if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
      node.action = Action::kWaitEvent;
      GPUEXPECT_DRIVER(cuGraphEventWaitNodeGetEvent, handle, &read.topology.events[position]);
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
      GPUEXPECT_DRIVER(cuGraphMemAllocNodeGetParams, handle, &allocation);
      read.topology.memory.push_back(
          {allocation.dptr, allocation.bytesize, position,
           AllocatorOfPool(allocation.poolProps.allocType, allocation.poolProps.location)});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      read.topology.memory.push_back({0, std::nullopt, position});
      GPUEXPECT_DRIVER(cuGraphMemFreeNodeGetParams, handle, &read.topology.memory.back().address);
    } else if (type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT ||
               type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP) {
      node.action = Action::kWaitValue;
    }
    nodes.push_back(std::move(node));
    if (for_races_) ReadWork(handle, type, position);
    if (std::uint64_t id = 0; !for_races_) {
      GPUEXPECT_CUPTI(cuptiGetGraphNodeId, handle, &id);
      read.nodes_by_cupti_id[id] = position;
    }
    read.topology.nodes[handle] = position;
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) return position;

    CUgraph child = nullptr;
    GPUEXPECT_DRIVER(cuGraphChildGraphNodeGetGraph, handle, &child);
    GraphNode exit;
    exit.after_end = AddLevel(child, position);
    exit.after_end.push_back(position);
    nodes.push_back(std::move(exit));
    return SizeOf(nodes) - 1;
  }

  const bool for_races_ = CapturesAccesses();
  std::set<CUfunction> kernels_;
};

}  // namespace

ReadGraph Read(CUgraph graph, CUcontext context) {
  GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
  Reader reader;
  reader.AddLevel(graph, kNone);
  return std::move(reader.read);
}

}  // namespace gpuexpect::detail
