// The events that this process shares with another through CUDA IPC, whether or not a recording is
// running when it does so. Thread-safe.
#pragma once

#include <vector>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

// The driver calls that OnEventCall needs.
std::vector<CUpti_CallbackId> EventCalls();
void OnEventCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

bool IsSharedEvent(CUevent event);

}  // namespace gpuexpect::detail
