// Follows every stream capture in the process, since a graph is usually captured in a warm-up or
// before any recording: which call made each node, and what escaped. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "capture/state/graph_origins.h"

namespace gpuexpect::detail {

// The driver calls that OnCaptureCall needs: those that begin and end a capture or copy a graph,
// and those that enqueue work, which it needs only while NeedsWorkCalls.
std::vector<CUpti_CallbackId> CaptureCalls();
std::vector<CUpti_CallbackId> WorkCalls();
// From the first capture on, other than during a pause.
bool NeedsWorkCalls();
// Returns whether the call has begun the first capture.
bool OnCaptureCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

// These take CUPTI's ids.
void OnNodeCreated(std::uint64_t node);
void OnNodeCopied(std::uint64_t original, std::uint64_t copy);
void OnNodeDestroyed(std::uint64_t node);
// Whether any of those three can matter, since it takes time to ask for an id.
bool FollowsNodes();

// Nothing is known of a capture that is open during a pause.
void PauseCaptureWatch(bool pauses);
bool IsCaptureWatchPaused();

// Whether the graph came from a capture, and all of that was seen.
bool WasCaptureWatched(CUgraph graph);
// Null if it came from any other capture. `positions` has each node by CUPTI's id.
std::shared_ptr<const GraphOrigins> OriginsOfGraph(CUgraph graph,
                                                   const std::map<std::uint64_t, Index>& positions);

}  // namespace gpuexpect::detail
