#include "capture/state/stream_captures.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>

#include "capture/calls/driver_call.h"
#include "capture/calls/stream_table.h"
#include "capture/cuda/driver.h"
#include "capture/host/python_stack.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

struct WatchedCall {
  Name name;
  CallFacts facts;
};

// By id. Any other call has no action here.
const std::vector<WatchedCall>& WatchedCalls() {
  static const auto& kCalls = *new std::vector([] {
    std::vector<WatchedCall> calls(CUPTI_DRIVER_TRACE_CBID_SIZE);
    for (CUpti_CallbackId id = 1; id < calls.size(); ++id) {
      const char* name = nullptr;
      // Looking all of them up would slow the start of every process.
      if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
          StartsWithAny(name, {"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset", "cuStreamBegin",
                               "cuStreamEnd"}))
        calls[id] = {Name(PlainCallName(name)), FactsOf(PlainCallName(name))};
    }
    return calls;
  }());
  return kCalls;
}

std::vector<CUpti_CallbackId> WatchedCallsThat(bool (*do_it)(Action)) {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 0; id < WatchedCalls().size(); ++id) {
    if (do_it(WatchedCalls()[id].facts.action)) ids.push_back(id);
  }
  return ids;
}

struct CaptureFacts {
  bool watched = true;
  std::vector<SeenEscape> escapes;

  void Add(const SeenEscape& escape) {
    if (std::count(escapes.begin(), escapes.end(), escape) == 0) escapes.push_back(escape);
  }
  void Add(const CaptureFacts& part) {
    watched = watched && part.watched;
    for (const SeenEscape& escape : part.escapes) Add(escape);
  }
};

struct OpenCapture {
  std::thread::id thread;
  bool makes_its_graph = false;  // Otherwise it adds to one.
  CaptureFacts facts;
};

struct Captures {
  std::mutex mutex;
  std::map<StreamTable::Key, OpenCapture> open;  // By the stream on which each began.
  std::map<CUgraph, CaptureFacts> graphs;
  std::unordered_map<std::uint64_t, const CaptureSite*> nodes;
  std::atomic<bool> any_open = false;
  std::atomic<bool> any_nodes = false;
  std::atomic<bool> paused = false;
  std::atomic<std::uint64_t> begun = 0;
};

// Never destroyed: CUDA's exit handlers make callbacks.
Captures& TheCaptures() {
  static auto* const kCaptures = new Captures();
  return *kCaptures;
}

// The call in which this thread is enqueueing work. The end of one can go unheard, so it counts
// only until the next capture begins.
struct Enqueueing {
  std::uint64_t captures_begun = 0;
  int depth = 0;
  bool made_node = false;
  std::uint64_t node = 0;
  const char* symbol = nullptr;  // Of a kernel, from whichever callback has it.
};
thread_local Enqueueing enqueueing;

// Without the package, a Python stack takes ten times as long as a launch.
RawStack StackOfCapturedCall() {
  if (HasPythonReader()) return StackInPythonTest(/*matters=*/true);
  return RunsPython() ? RawStack() : CurrentStack();
}

void NoteIfEscaped(const WatchedCall& call, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  Captures& captures = TheCaptures();
  CUstream stream = DecodeDriverCall(id, call.facts, data.functionParams).stream;
  const auto is_its_own = [](const auto& entry) {
    return entry.second.thread == std::this_thread::get_id();
  };
  std::unique_lock lock(captures.mutex);
  if (stream == nullptr || captures.open.count(StreamTable::KeyOf(stream, data.context)) != 0 ||
      std::none_of(captures.open.begin(), captures.open.end(), is_its_own))
    return;
  lock.unlock();
  // A stream joins a capture by waiting for one of its events. The legacy stream cannot.
  if (stream != CU_STREAM_LEGACY && IsCapturing(stream)) return;

  const char* symbol = data.symbolName != nullptr ? data.symbolName : enqueueing.symbol;
  const bool has_symbol = call.facts.action == Action::kLaunch && symbol != nullptr;
  const SeenEscape escape{&CaptureSite::Of(call.name, StackInPythonTest(/*matters=*/true)),
                          &CaptureSite::Of(call.name, CurrentStack()), has_symbol ? symbol : ""};
  lock.lock();
  for (auto& entry : captures.open) {
    if (is_its_own(entry)) entry.second.facts.Add(escape);
  }
}

void OnWorkCall(const WatchedCall& call, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  Captures& captures = TheCaptures();
  if (!captures.any_open || captures.paused) return;
  if (const std::uint64_t begun = captures.begun; enqueueing.captures_begun != begun)
    enqueueing = {begun};
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (enqueueing.depth++ == 0) enqueueing = {captures.begun, 1, false, 0, data.symbolName};
    return;
  }
  if (enqueueing.depth == 0) return;
  --enqueueing.depth;
  if (enqueueing.depth > 0 || As<CUresult>(data.functionReturnValue) != CUDA_SUCCESS) return;
  if (!enqueueing.made_node) return NoteIfEscaped(call, id, data);
  const CaptureSite* site = &CaptureSite::Of(call.name, StackOfCapturedCall());
  const std::scoped_lock lock(captures.mutex);
  captures.nodes[enqueueing.node] = site;
  captures.any_nodes = true;
}

// A capture that has been invalidated ends although its last call fails.
void OnBeginOrEnd(const WatchedCall& call, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const StreamTable::Key stream = StreamTable::KeyOf(
      DecodeDriverCall(id, call.facts, data.functionParams).stream, data.context);
  const bool succeeded = As<CUresult>(data.functionReturnValue) == CUDA_SUCCESS;
  Captures& captures = TheCaptures();
  const std::scoped_lock lock(captures.mutex);
  if (call.facts.action == Action::kEndCapture) {
    const auto ended = captures.open.extract(stream);
    const bool gives_graph = id == CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture ||
                             id == CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz;
    const CUgraph* graph =
        gives_graph ? As<cuStreamEndCapture_params>(data.functionParams).phGraph : nullptr;
    if (succeeded && graph != nullptr) {
      if (ended && ended.mapped().makes_its_graph) captures.graphs.erase(*graph);
      captures.graphs[*graph].Add(ended ? ended.mapped().facts : CaptureFacts{false, {}});
    }
  } else if (succeeded) {
    const bool adds = id == CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph ||
                      id == CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph_ptsz;
    captures.open[stream] = {std::this_thread::get_id(), !adds, {!captures.paused, {}}};
    ++captures.begun;
  }
  captures.any_open = !captures.open.empty();
}

constexpr std::array<CUpti_CallbackId, 4> kCallsOnWholeGraphs{
    CUPTI_DRIVER_TRACE_CBID_cuGraphCreate, CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy,
    CUPTI_DRIVER_TRACE_CBID_cuGraphClone, CUPTI_DRIVER_TRACE_CBID_cuGraphAddChildGraphNode};

void OnWholeGraph(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const std::scoped_lock lock(TheCaptures().mutex);
  std::map<CUgraph, CaptureFacts>& graphs = TheCaptures().graphs;
  const auto copy = [&](CUgraph from, CUgraph into) {
    if (graphs.count(from) != 0) graphs[into].Add(graphs[from]);
  };
  // Another thread can be given a handle before the call that destroys it has returned.
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy)
      graphs.erase(As<cuGraphDestroy_params>(data.functionParams).hGraph);
    return;
  }
  if (As<CUresult>(data.functionReturnValue) != CUDA_SUCCESS) return;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphCreate) {
    graphs.erase(*As<cuGraphCreate_params>(data.functionParams).phGraph);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphClone) {
    const auto& call = As<cuGraphClone_params>(data.functionParams);
    graphs.erase(*call.phGraphClone);
    copy(call.originalGraph, *call.phGraphClone);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphAddChildGraphNode) {
    const auto& call = As<cuGraphAddChildGraphNode_params>(data.functionParams);
    copy(call.childGraph, call.hGraph);
  }
}

bool BeginsOrEndsCapture(Action action) {
  return action == Action::kBeginCapture || action == Action::kEndCapture;
}

}  // namespace

std::vector<CUpti_CallbackId> CaptureCalls() {
  std::vector<CUpti_CallbackId> ids = WatchedCallsThat(&BeginsOrEndsCapture);
  ids.insert(ids.end(), kCallsOnWholeGraphs.begin(), kCallsOnWholeGraphs.end());
  return ids;
}

std::vector<CUpti_CallbackId> WorkCalls() { return WatchedCallsThat(&MakesOperations); }

bool NeedsWorkCalls() { return TheCaptures().begun > 0 && !TheCaptures().paused; }

bool OnCaptureCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (id >= WatchedCalls().size()) return false;
  const WatchedCall& call = WatchedCalls()[id];
  if (MakesOperations(call.facts.action)) {
    OnWorkCall(call, id, data);
  } else if (BeginsOrEndsCapture(call.facts.action)) {
    const bool is_first = TheCaptures().begun == 0;
    if (data.callbackSite == CUPTI_API_EXIT) OnBeginOrEnd(call, id, data);
    return is_first && TheCaptures().begun > 0;
  } else if (std::count(kCallsOnWholeGraphs.begin(), kCallsOnWholeGraphs.end(), id) != 0) {
    OnWholeGraph(id, data);
  }
  return false;
}

bool FollowsNodes() { return enqueueing.depth > 0 || TheCaptures().any_nodes; }

void OnNodeCreated(std::uint64_t node) {
  enqueueing.made_node = true;
  enqueueing.node = node;
}

void OnNodeCopied(std::uint64_t original, std::uint64_t copy) {
  const std::scoped_lock lock(TheCaptures().mutex);
  auto& nodes = TheCaptures().nodes;
  if (const auto found = nodes.find(original); found != nodes.end())
    nodes.emplace(copy, found->second);
}

void OnNodeDestroyed(std::uint64_t node) {
  Captures& captures = TheCaptures();
  const std::scoped_lock lock(captures.mutex);
  captures.nodes.erase(node);
  captures.any_nodes = !captures.nodes.empty();
}

void PauseCaptureWatch(bool pauses) {
  Captures& captures = TheCaptures();
  const std::scoped_lock lock(captures.mutex);
  captures.paused = pauses;
  for (auto& entry : captures.open) entry.second.facts.watched &= !pauses;
}

bool IsCaptureWatchPaused() { return TheCaptures().paused; }

bool WasCaptureWatched(CUgraph graph) {
  const std::scoped_lock lock(TheCaptures().mutex);
  const auto found = TheCaptures().graphs.find(graph);
  return found != TheCaptures().graphs.end() && found->second.watched;
}

std::shared_ptr<const GraphOrigins> OriginsOfGraph(
    CUgraph graph, const std::map<std::uint64_t, Index>& positions) {
  Captures& captures = TheCaptures();
  const std::scoped_lock lock(captures.mutex);
  auto origins = std::make_shared<GraphOrigins>();
  if (const auto found = captures.graphs.find(graph); found != captures.graphs.end()) {
    if (!found->second.watched) return nullptr;
    origins->escapes = found->second.escapes;
  }
  for (const auto& [id, position] : positions) {
    if (const auto node = captures.nodes.find(id); node != captures.nodes.end())
      origins->sites[position] = node->second;
  }
  return origins;
}

}  // namespace gpuexpect::detail
