// The flags that each event and stream was created with. CUDA cannot be asked for an event's, nor
// safely for those of a stream that may be gone, so they are noted whether or not a recording is
// running. Thread-safe.
#pragma once

#include <cstdint>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// The driver calls that OnCreationCall needs.
std::vector<CUpti_CallbackId> CreationCalls();
void OnCreationCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

// kNone if it was created unseen.
std::uint32_t FlagsOf(CUevent event);

// Fills in the pass's `unused_streams`.
void AddUnusedStreams(Pass& pass);

}  // namespace gpuexpect::detail
