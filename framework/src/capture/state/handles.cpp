#include "capture/state/handles.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <unordered_map>

#include "capture/cuda/cuda_thread.h"

namespace gpuexpect::detail {
namespace {

constexpr std::array<CUpti_CallbackId, 7> kStreamAndEventCalls{
    CUPTI_DRIVER_TRACE_CBID_cuEventCreate,       CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2,
    CUPTI_DRIVER_TRACE_CBID_cuIpcGetEventHandle, CUPTI_DRIVER_TRACE_CBID_cuIpcOpenEventHandle,
    CUPTI_DRIVER_TRACE_CBID_cuStreamCreate,      CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority,
    CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2};

struct Handles {
  std::mutex mutex;
  std::unordered_map<CUevent, EventFacts> events;
  std::map<CUstream, StreamFacts> streams;
};

// Never destroyed: CUDA's exit handlers make callbacks.
Handles& TheHandles() {
  static auto* const kHandles = new Handles();
  return *kHandles;
}

}  // namespace

std::vector<CUpti_CallbackId> StreamAndEventCalls() {
  return {kStreamAndEventCalls.begin(), kStreamAndEventCalls.end()};
}

void OnStreamOrEventCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (std::count(kStreamAndEventCalls.begin(), kStreamAndEventCalls.end(), id) == 0 ||
      OwnCalls::Active())
    return;
  Handles& handles = TheHandles();
  const std::scoped_lock lock(handles.mutex);
  // Another thread can be given a handle before the call that destroys it has returned.
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (id == CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2)
      handles.events.erase(As<cuEventDestroy_v2_params>(data.functionParams).hEvent);
    if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2)
      handles.streams.erase(As<cuStreamDestroy_v2_params>(data.functionParams).hStream);
    return;
  }
  if (As<CUresult>(data.functionReturnValue) != CUDA_SUCCESS) return;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuEventCreate) {
    const auto& call = As<cuEventCreate_params>(data.functionParams);
    handles.events[*call.phEvent] = {call.Flags};
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuIpcGetEventHandle) {
    handles.events[As<cuIpcGetEventHandle_params>(data.functionParams).event].is_shared = true;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuIpcOpenEventHandle) {
    handles.events[*As<cuIpcOpenEventHandle_params>(data.functionParams).phEvent] = {kNone, true};
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate ||
             id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority) {
    const auto& call = As<cuStreamCreate_params>(data.functionParams);  // Both begin in this way.
    const bool is_blocking = (call.Flags & CU_STREAM_NON_BLOCKING) == 0;
    handles.streams[*call.phStream] = {
        is_blocking ? StreamKind::kBlocking : StreamKind::kNonBlocking, data.context};
  }
}

EventFacts FactsOfEvent(CUevent event) {
  const std::scoped_lock lock(TheHandles().mutex);
  const auto found = TheHandles().events.find(event);
  return found != TheHandles().events.end() ? found->second : EventFacts();
}

StreamFacts FactsOfStream(CUstream handle, CUcontext current) {
  if (const std::optional<StreamFacts> facts = FactsOfDefaultStream(handle, current)) return *facts;
  const std::scoped_lock lock(TheHandles().mutex);
  const auto found = TheHandles().streams.find(handle);
  return found != TheHandles().streams.end() ? found->second
                                             : StreamFacts{StreamKind::kUnknown, current};
}

void AddUnusedStreams(Pass& pass) {
  const auto is_legacy = [](const Stream& stream) { return stream.kind == StreamKind::kLegacy; };
  const auto legacy = std::find_if(pass.streams.begin(), pass.streams.end(), is_legacy);
  if (legacy == pass.streams.end()) return;
  const std::scoped_lock lock(TheHandles().mutex);
  for (const auto& [handle, facts] : TheHandles().streams) {
    const Stream stream{facts.kind, legacy->context, reinterpret_cast<std::uint64_t>(handle), ""};
    const auto is_it = [&](const Stream& used) { return used.handle == stream.handle; };
    if (std::none_of(pass.streams.begin(), pass.streams.end(), is_it))
      pass.unused_streams.push_back(stream);
  }
}

}  // namespace gpuexpect::detail
