// What the making of each stream and event has shown. CUDA cannot be asked for an event's flags,
// nor safely for those of a stream that is capturing or may be gone, so this is kept whether or not
// a recording is running. Thread-safe.
#pragma once

#include <cstdint>
#include <vector>

#include "capture/calls/stream_table.h"
#include "capture/cuda/cupti_api.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// The driver calls that OnStreamOrEventCall needs.
std::vector<CUpti_CallbackId> StreamAndEventCalls();
void OnStreamOrEventCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

struct EventFacts {
  std::uint32_t flags = kNone;  // If it was created unseen.
  bool is_shared = false;       // With another process, through CUDA IPC.
};
EventFacts FactsOfEvent(CUevent event);

// Without its priority. One that was created unseen is of no known kind, and is in `current`.
StreamFacts FactsOfStream(CUstream handle, CUcontext current);

// Fills in the pass's `unused_streams`.
void AddUnusedStreams(Pass& pass);

}  // namespace gpuexpect::detail
