#include "capture/state/graphs.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "capture/access_capture.h"
#include "capture/calls/copy_ends.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/state/graph_reader.h"
#include "capture/state/stream_captures.h"

namespace gpuexpect::detail {
namespace {

struct Executable {
  std::shared_ptr<const GraphTopology> topology;
  std::vector<std::uint64_t> node_ids;
};

struct Graphs {
  std::mutex mutex;
  std::map<CUgraphExec, Executable> live;
  std::unordered_map<std::uint64_t, KnownNode> nodes;  // By the id in activity records.
  std::vector<std::uint64_t> destroyed_node_ids;
  bool keep_destroyed = false;
  Index executables = 0;

  void DropDestroyed() {
    if (keep_destroyed) return;
    for (const std::uint64_t id : std::exchange(destroyed_node_ids, {})) nodes.erase(id);
  }
  void Update(Executable& executable, GraphTopology updated) {
    for (const std::uint64_t id : executable.node_ids) {
      const auto copy = updated.copies.find(nodes[id].position);
      if (copy != updated.copies.end()) nodes[id].bytes = EndsOf(copy->second).Bytes();
    }
    executable.topology = std::make_shared<const GraphTopology>(std::move(updated));
  }
  void Destroy(CUgraphExec executable) {
    if (const auto gone = live.extract(executable)) {
      const std::vector<std::uint64_t>& ids = gone.mapped().node_ids;
      destroyed_node_ids.insert(destroyed_node_ids.end(), ids.begin(), ids.end());
      DropDestroyed();
    }
  }
};

// Never destroyed: CUDA's exit handlers make callbacks.
Graphs& TheGraphs() {
  static auto* const kGraphs = new Graphs();
  return *kGraphs;
}

struct Clone {
  std::uint64_t id = 0;
  std::uint64_t original_id = 0;
  CUgraphNode work = nullptr;  // Set while it exists, if it makes activity records.
  // The id that it had when it was destroyed. The driver replaces a copy within the device by a
  // kernel of its own, whose records have the id of the copy.
  std::optional<std::uint64_t> last_id;
};

// Instantiating clones each node, and activity records name the clone. While this thread is in such
// a call, this has the clones in the order they were made.
thread_local std::optional<std::vector<Clone>> clones;
thread_local CUcontext calling_context = nullptr;
thread_local bool calling_in_recording = false;

// An unreadable graph is one whose order cannot be judged, and must not disturb the program.
std::optional<ReadGraph> TryRead(CUgraph graph) {
  try {
    static CudaThread& reader = *new CudaThread();  // Starting one takes longer than a read.
    return reader.Run([graph, context = calling_context] { return Read(graph, context); });
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Both an instantiation and an update. An update keeps the edges, but can change the events and
// allocations.
void Learn(CUgraphExec handle, CUgraph source, bool is_update, std::uint64_t flags = 0) {
  std::optional<ReadGraph> read = TryRead(source);
  if (read && !CapturesAccesses())
    read->topology.origins = OriginsOfGraph(source, read->nodes_by_cupti_id);
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  const auto known = graphs.live.find(handle);
  if (!is_update || !read) graphs.Destroy(handle);
  if (!read || (is_update && known == graphs.live.end())) return;

  Executable& executable = graphs.live[handle];
  if (is_update) {
    GraphTopology updated = *executable.topology;
    // Pairing up the old and new nodes is the driver's secret, unless they are listed alike.
    const auto same_edges = [](const GraphNode& a, const GraphNode& b) {
      return a.action == b.action && a.after_end == b.after_end && a.after_start == b.after_start;
    };
    const std::vector<GraphNode>& nodes = read->topology.graph.nodes;
    const bool alike = std::equal(nodes.begin(), nodes.end(), updated.graph.nodes.begin(),
                                  updated.graph.nodes.end(), same_edges);
    if (!alike && updated.HasParameters()) return graphs.Destroy(handle);
    if (const auto& origins = read->topology.origins) {
      updated.origins =
          alike ? origins
                : std::make_shared<const GraphOrigins>(GraphOrigins{{}, origins->escapes});
    }
    if (!alike) {
      executable.topology = std::make_shared<const GraphTopology>(std::move(updated));
      return;
    }
    for (const std::uint64_t id : executable.node_ids)
      graphs.nodes[id].kernel = read->kernels[graphs.nodes[id].position];
    updated.events = read->topology.events;
    updated.memory = read->topology.memory;
    updated.copies = read->topology.copies;
    updated.looks = read->topology.looks;
    graphs.Update(executable, std::move(updated));
  } else {
    read->topology.graph.executable = graphs.executables++;
    read->topology.frees_on_launch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
    executable.topology = std::make_shared<const GraphTopology>(std::move(read->topology));
  }
  std::map<std::uint64_t, Index>& positions = read->nodes_by_cupti_id;
  for (const Clone& clone : clones.value_or(std::vector<Clone>())) {
    const auto found = positions.find(clone.original_id);
    if (found == positions.end()) continue;
    positions[clone.id] = found->second;
    // The nodes of a child graph get new ids as they are spliced into their parent.
    std::uint64_t id = 0;
    const KnownNode node{found->second, read->kernels[found->second]};
    if (clone.work != nullptr && cuptiGetGraphNodeId(clone.work, &id) == CUPTI_SUCCESS) {
      graphs.nodes[id] = node;
    } else if (clone.last_id) {
      graphs.nodes.try_emplace(id = *clone.last_id, node);
    } else {
      continue;
    }
    executable.node_ids.push_back(id);
  }
}

// `change` gets a copy of the topology, and the node's position.
template <typename Change>
void ChangeNode(CUgraphExec handle, CUgraphNode node, Change change) {
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  const auto found = graphs.live.find(handle);
  if (found == graphs.live.end()) return;
  GraphTopology updated = *found->second.topology;
  const auto position = updated.nodes.find(node);
  if (position == updated.nodes.end()) return graphs.Destroy(handle);
  change(updated, position->second);
  graphs.Update(found->second, std::move(updated));
}

// Reading an update costs several times the update. It may give only new kernels' local memory and
// the sizes of copies, which a timed pass takes from the held one.
bool IsWorthReading(const GraphTopology& known) {
  const std::scoped_lock lock(TheGraphs().mutex);
  return known.HasParameters() || calling_in_recording ||
         (!known.copies.empty() && !TheGraphs().keep_destroyed);
}

bool IsRecordRunning() {
  const std::scoped_lock lock(TheGraphs().mutex);
  return TheGraphs().keep_destroyed;
}

// For an update that is not read. The nodes keep the lines that they had.
void TakeEscapesOf(CUgraph source, CUgraphExec handle) {
  const std::shared_ptr<const GraphOrigins> latest = OriginsOfGraph(source, {});
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  const auto found = graphs.live.find(handle);
  if (!latest || found == graphs.live.end()) return;
  const GraphTopology& known = *found->second.topology;
  if (known.origins && known.origins->escapes == latest->escapes) return;
  GraphOrigins origins = known.origins ? *known.origins : GraphOrigins();
  origins.escapes = latest->escapes;
  GraphTopology updated = known;
  updated.origins = std::make_shared<const GraphOrigins>(std::move(origins));
  found->second.topology = std::make_shared<const GraphTopology>(std::move(updated));
}

void SetEvent(CUgraphExec handle, CUgraphNode node, CUevent event) {
  ChangeNode(handle, node, [&](GraphTopology& graph, Index at) { graph.events[at] = event; });
}

void SetCopy(CUgraphExec handle, CUgraphNode node, const CUDA_MEMCPY3D& copy) {
  const std::shared_ptr<const GraphTopology> known = FindGraph(handle);
  if (known && (!known->looks.empty() || (known->nodes.count(node) != 0 && IsWorthReading(*known))))
    ChangeNode(handle, node, [&](GraphTopology& graph, Index at) { graph.copies[at] = copy; });
}

void Forget(CUgraphExec handle) {
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  graphs.Destroy(handle);
}

void OnChildChanged(CUgraphExec handle) {
  const std::shared_ptr<const GraphTopology> known = FindGraph(handle);
  if (known && !(known->events.empty() && known->looks.empty())) Forget(handle);
}

template <typename Parameters>
void OnInstantiated(const void* raw) {
  Learn(*As<Parameters>(raw).phGraphExec, As<Parameters>(raw).hGraph, /*is_update=*/false);
}

void OnInstantiatedWithFlags(const void* raw) {
  const auto& call = As<cuGraphInstantiateWithFlags_params>(raw);
  Learn(*call.phGraphExec, call.hGraph, /*is_update=*/false, call.flags);
}

template <typename Parameters>
void OnInstantiatedWithParameters(const void* raw) {
  const auto& call = As<Parameters>(raw);
  Learn(*call.phGraphExec, call.hGraph, /*is_update=*/false, call.instantiateParams->flags);
}

template <typename Parameters>
void OnUpdated(const void* raw) {
  const std::shared_ptr<const GraphTopology> known = FindGraph(As<Parameters>(raw).hGraphExec);
  CUgraph source = As<Parameters>(raw).hGraph;
  if (!known) return;
  const bool was_watched = !IsCaptureWatchPaused() && WasCaptureWatched(source);
  if (IsWorthReading(*known) || (was_watched && IsRecordRunning())) {
    Learn(As<Parameters>(raw).hGraphExec, source, /*is_update=*/true);
  } else if (was_watched) {
    TakeEscapesOf(source, As<Parameters>(raw).hGraphExec);
  }
}

template <typename Parameters>
void OnEventSet(const void* raw) {
  const auto& parameters = As<Parameters>(raw);
  SetEvent(parameters.hGraphExec, parameters.hNode, parameters.event);
}

void OnNodeSet(const void* raw) {
  const auto& [executable, node, changed] = As<cuGraphExecNodeSetParams_params>(raw);
  if (changed->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
    SetEvent(executable, node, changed->eventRecord.event);
  if (changed->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
    SetEvent(executable, node, changed->eventWait.event);
  if (changed->type == CU_GRAPH_NODE_TYPE_GRAPH) OnChildChanged(executable);
  if (changed->type == CU_GRAPH_NODE_TYPE_MEMCPY)
    SetCopy(executable, node, changed->memcpy.copyParams);
}

void OnChildSet(const void* raw) {
  OnChildChanged(As<cuGraphExecChildGraphNodeSetParams_params>(raw).hGraphExec);
}

void OnCopySet(const void* raw) {
  const auto& call = As<cuGraphExecMemcpyNodeSetParams_params>(raw);
  SetCopy(call.hGraphExec, call.hNode, *call.copyParams);
}

void OnDestroyed(const void* raw) { Forget(As<cuGraphExecDestroy_params>(raw).hGraphExec); }

// What to do when each call has succeeded.
const std::map<CUpti_CallbackId, void (*)(const void*)>& Handlers() {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define GPUEXPECT_ON(function, handler)                             \
  {                                                                 \
    CUPTI_DRIVER_TRACE_CBID_##function, &handler<function##_params> \
  }
  static const auto* const kHandlers = new std::map<CUpti_CallbackId, void (*)(const void*)>{
      GPUEXPECT_ON(cuGraphInstantiate, OnInstantiated),
      GPUEXPECT_ON(cuGraphInstantiate_v2, OnInstantiated),
      {CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, &OnInstantiatedWithFlags},
      GPUEXPECT_ON(cuGraphInstantiateWithParams, OnInstantiatedWithParameters),
      GPUEXPECT_ON(cuGraphInstantiateWithParams_ptsz, OnInstantiatedWithParameters),
      GPUEXPECT_ON(cuGraphExecUpdate, OnUpdated),
      GPUEXPECT_ON(cuGraphExecUpdate_v2, OnUpdated),
      GPUEXPECT_ON(cuGraphExecEventRecordNodeSetEvent, OnEventSet),
      GPUEXPECT_ON(cuGraphExecEventWaitNodeSetEvent, OnEventSet),
      {CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams, &OnNodeSet},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams, &OnChildSet},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemcpyNodeSetParams, &OnCopySet},
      {CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy, &OnDestroyed}};
#undef GPUEXPECT_ON
  // NOLINTEND(bugprone-macro-parentheses)
  return *kHandlers;
}

}  // namespace

std::vector<CUpti_CallbackId> GraphCalls() {
  std::vector<CUpti_CallbackId> ids;
  for (const auto& entry : Handlers()) ids.push_back(entry.first);
  return ids;
}

void OnGraphCall(CUpti_CallbackId id, const CUpti_CallbackData& data, bool recording) {
  const auto handler = Handlers().find(id);
  if (handler == Handlers().end()) return;
  if (data.callbackSite == CUPTI_API_ENTER) {
    clones.emplace();
    return;
  }
  calling_context = data.context;
  calling_in_recording = recording;
  if (As<CUresult>(data.functionReturnValue) == CUDA_SUCCESS) handler->second(data.functionParams);
  clones.reset();
}

void OnGraphNodeCreated(const CUpti_GraphData& data) {
  if (std::uint64_t id = 0; FollowsNodes() && cuptiGetGraphNodeId(data.node, &id) == CUPTI_SUCCESS)
    OnNodeCreated(id);
}

void OnGraphNodeCloned(const CUpti_GraphData& data) {
  Clone clone;
  if (data.nodeType == CU_GRAPH_NODE_TYPE_KERNEL || data.nodeType == CU_GRAPH_NODE_TYPE_MEMCPY ||
      data.nodeType == CU_GRAPH_NODE_TYPE_MEMSET) {
    clone.work = data.node;
  }
  if ((!clones && !FollowsNodes()) || cuptiGetGraphNodeId(data.node, &clone.id) != CUPTI_SUCCESS ||
      cuptiGetGraphNodeId(data.originalNode, &clone.original_id) != CUPTI_SUCCESS)
    return;
  if (clones) {
    clones->push_back(clone);
  } else {
    OnNodeCopied(clone.original_id, clone.id);
  }
}

void OnGraphNodeDestroyed(const CUpti_GraphData& data) {
  if (!clones) {
    std::uint64_t id = 0;
    if (FollowsNodes() && cuptiGetGraphNodeId(data.node, &id) == CUPTI_SUCCESS) OnNodeDestroyed(id);
    return;
  }
  for (Clone& clone : *clones) {
    if (clone.work != data.node) continue;
    clone.work = nullptr;
    if (std::uint64_t id = 0; cuptiGetGraphNodeId(data.node, &id) == CUPTI_SUCCESS)
      clone.last_id = id;
  }
}

std::shared_ptr<const GraphTopology> FindGraph(CUgraphExec executable) {
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  const auto found = graphs.live.find(executable);
  return found != graphs.live.end() ? found->second.topology : nullptr;
}

KnownNode FindGraphNode(std::uint64_t cupti_id) {
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  const auto found = graphs.nodes.find(cupti_id);
  return found != graphs.nodes.end() ? found->second : KnownNode();
}

void KeepDestroyedGraphs(bool keep) {
  Graphs& graphs = TheGraphs();
  const std::scoped_lock lock(graphs.mutex);
  graphs.keep_destroyed = keep;
  graphs.DropDestroyed();
}

}  // namespace gpuexpect::detail
