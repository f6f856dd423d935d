#include "capture/state/creation_flags.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <unordered_map>

#include "capture/cuda/cuda_thread.h"

namespace gpuexpect::detail {
namespace {

constexpr std::array<CUpti_CallbackId, 5> kCreatingCalls{
    CUPTI_DRIVER_TRACE_CBID_cuEventCreate, CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2,
    CUPTI_DRIVER_TRACE_CBID_cuStreamCreate, CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority,
    CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2};

struct Flags {
  std::mutex mutex;
  std::unordered_map<CUevent, std::uint32_t> events;
  std::map<CUstream, std::uint32_t> streams;
};

// Never destroyed: CUDA's exit handlers make callbacks.
Flags& TheFlags() {
  static auto* const kFlags = new Flags();
  return *kFlags;
}

}  // namespace

std::vector<CUpti_CallbackId> CreationCalls() {
  return {kCreatingCalls.begin(), kCreatingCalls.end()};
}

void OnCreationCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (std::count(kCreatingCalls.begin(), kCreatingCalls.end(), id) == 0 || OwnCalls::Active())
    return;
  Flags& flags = TheFlags();
  const std::scoped_lock lock(flags.mutex);
  // Another thread can be given a handle before the call that destroys it has returned.
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (id == CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2)
      flags.events.erase(As<cuEventDestroy_v2_params>(data.functionParams).hEvent);
    if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2)
      flags.streams.erase(As<cuStreamDestroy_v2_params>(data.functionParams).hStream);
    return;
  }
  if (As<CUresult>(data.functionReturnValue) != CUDA_SUCCESS) return;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuEventCreate) {
    const auto& call = As<cuEventCreate_params>(data.functionParams);
    flags.events[*call.phEvent] = call.Flags;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate) {
    const auto& call = As<cuStreamCreate_params>(data.functionParams);
    flags.streams[*call.phStream] = call.Flags;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority) {
    const auto& call = As<cuStreamCreateWithPriority_params>(data.functionParams);
    flags.streams[*call.phStream] = call.flags;
  }
}

std::uint32_t FlagsOf(CUevent event) {
  const std::scoped_lock lock(TheFlags().mutex);
  const auto found = TheFlags().events.find(event);
  return found != TheFlags().events.end() ? found->second : kNone;
}

void AddUnusedStreams(Pass& pass) {
  const auto is_legacy = [](const Stream& stream) { return stream.kind == StreamKind::kLegacy; };
  const auto legacy = std::find_if(pass.streams.begin(), pass.streams.end(), is_legacy);
  if (legacy == pass.streams.end()) return;
  const std::scoped_lock lock(TheFlags().mutex);
  for (const auto& [handle, flags] : TheFlags().streams) {
    const Stream stream{
        (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking,
        legacy->context, reinterpret_cast<std::uint64_t>(handle), ""};
    const auto is_it = [&](const Stream& used) { return used.handle == stream.handle; };
    if (std::none_of(pass.streams.begin(), pass.streams.end(), is_it))
      pass.unused_streams.push_back(stream);
  }
}

}  // namespace gpuexpect::detail
