#include "capture/state/shared_events.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

namespace gpuexpect::detail {
namespace {

constexpr std::array<CUpti_CallbackId, 3> kCalls{CUPTI_DRIVER_TRACE_CBID_cuIpcOpenEventHandle,
                                                 CUPTI_DRIVER_TRACE_CBID_cuIpcGetEventHandle,
                                                 CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2};

struct SharedEvents {
  std::mutex mutex;
  std::set<CUevent> events;
};

// Never destroyed: CUDA's exit handlers make callbacks.
SharedEvents& TheEvents() {
  static auto* const kEvents = new SharedEvents();
  return *kEvents;
}

}  // namespace

std::vector<CUpti_CallbackId> EventCalls() { return {kCalls.begin(), kCalls.end()}; }

void OnEventCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (std::count(kCalls.begin(), kCalls.end(), id) == 0 || data.callbackSite != CUPTI_API_EXIT ||
      As<CUresult>(data.functionReturnValue) != CUDA_SUCCESS) {
    return;
  }
  const std::scoped_lock lock(TheEvents().mutex);
  std::set<CUevent>& events = TheEvents().events;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuIpcOpenEventHandle) {
    events.insert(*As<cuIpcOpenEventHandle_params>(data.functionParams).phEvent);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuIpcGetEventHandle) {
    events.insert(As<cuIpcGetEventHandle_params>(data.functionParams).event);
  } else {
    events.erase(As<cuEventDestroy_v2_params>(data.functionParams).hEvent);
  }
}

bool IsSharedEvent(CUevent event) {
  const std::scoped_lock lock(TheEvents().mutex);
  return TheEvents().events.count(event) != 0;
}

}  // namespace gpuexpect::detail
