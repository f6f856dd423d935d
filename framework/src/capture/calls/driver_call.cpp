#include "capture/calls/driver_call.h"

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>

namespace gpuexpect::detail {
namespace {

template <typename Parameters, typename = void>
constexpr bool kNamesEvent = false;
template <typename Parameters>
constexpr bool kNamesEvent<Parameters, std::void_t<decltype(Parameters::hEvent)>> = true;

template <typename Parameters, typename = void>
constexpr bool kNamesKernel = false;
template <typename Parameters>
constexpr bool kNamesKernel<Parameters, std::void_t<decltype(Parameters::f)>> = true;

// CUPTI's parameter structs name the stream in three ways.
template <typename Parameters>
auto StreamOf(const Parameters& parameters) -> decltype(parameters.hStream) {
  return parameters.hStream;
}
template <typename Parameters>
auto StreamOf(const Parameters& parameters) -> decltype(parameters.stream) {
  return parameters.stream;
}
template <typename Parameters>
auto StreamOf(const Parameters& parameters) -> decltype(parameters.config->hStream) {
  return parameters.config != nullptr ? parameters.config->hStream : nullptr;
}

void ReadLaunchAttributes(const CUlaunchConfig* config, DriverCall& call) {
  if (config == nullptr || config->attrs == nullptr) return;
  for (unsigned at = 0; at < config->numAttrs; ++at) {
    const CUlaunchAttribute& attribute = config->attrs[at];
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      call.programmatic = attribute.value.programmaticStreamSerializationAllowed != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      call.event = attribute.value.programmaticEvent.event;
      call.programmatic_event = true;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      call.event = attribute.value.launchCompletionEvent.event;
    }
  }
}

template <typename Parameters, typename = void>
constexpr bool kNamesPool = false;
template <typename Parameters>
constexpr bool kNamesPool<Parameters, std::void_t<decltype(Parameters::pool)>> = true;

template <typename Parameters, typename... Candidates>
constexpr bool kIsOneOf = (std::is_same_v<Parameters, Candidates> || ...);

template <typename Parameters>
bool OnStream(CUstream stream_zero, DriverCall& call) {
  const auto& parameters = As<Parameters>(call.parameters);
  call.stream = StreamOf(parameters) != nullptr ? StreamOf(parameters) : stream_zero;
  if constexpr (kNamesEvent<Parameters>) call.event = parameters.hEvent;
  if constexpr (kNamesKernel<Parameters>) call.kernel = parameters.f;
  if constexpr (kNamesPool<Parameters>) call.pool = parameters.pool;
  if constexpr (kIsOneOf<Parameters, cuGraphLaunch_params, cuGraphLaunch_ptsz_params,
                         cuGraphUpload_params, cuGraphUpload_ptsz_params>)
    call.graph = WordAt<CUgraphExec>(call.parameters, 0);
  if constexpr (kIsOneOf<Parameters, cuLaunchKernelEx_params, cuLaunchKernelEx_ptsz_params>)
    ReadLaunchAttributes(parameters.config, call);
  return true;
}

// The calls that are newer than the oldest supported Toolkit. A build with that one has neither
// their ids nor their structs, and must still see them in a newer driver. CUPTI never changes an
// id.
struct NewerCall {
  CUpti_CallbackId id;
  CUpti_CallbackId per_thread_id;
  std::size_t stream_position;
  CopyLayout copy = CopyLayout::kNone;
};
constexpr std::array kNewerCalls{
    NewerCall{761, 762, 4},                        // cuMemBatchDecompressAsync
    NewerCall{776, 777, 8, CopyLayout::kBatch},    // cuMemcpyBatchAsync
    NewerCall{778, 779, 4, CopyLayout::k3dBatch},  // cuMemcpy3DBatchAsync
    NewerCall{783, 814, 0},                        // cuStreamBeginCaptureToCig
    NewerCall{784, 785, 7},                        // cuMemPrefetchBatchAsync
    NewerCall{789, 790, 4},                        // cuMemDiscardBatchAsync
    NewerCall{791, 792, 7},                        // cuMemDiscardAndPrefetchBatchAsync
    NewerCall{796, 797, 7, CopyLayout::kBatch},    // cuMemcpyBatchAsync_v2
    NewerCall{798, 799, 3, CopyLayout::k3dBatch},  // cuMemcpy3DBatchAsync_v2
    NewerCall{815, 816, 0},                        // cuStreamEndCaptureToCig
    NewerCall{831, 832, 0},                        // cuLaunchHostFunc_v2
    NewerCall{837, 838, 4, CopyLayout::kPlain},    // cuMemcpyWithAttributesAsync
    NewerCall{839, 840, 2, CopyLayout::k3d},       // cuMemcpy3DWithAttributesAsync
    NewerCall{846, 847, 0},                        // cuStreamBeginRecaptureToGraph
};
constexpr CUpti_CallbackId kCtxSynchronizeV2 = 800;

const NewerCall* FindNewerCall(CUpti_CallbackId id) {
  const auto* const found =
      std::find_if(kNewerCalls.begin(), kNewerCalls.end(),
                   [&](const NewerCall& one) { return one.id == id || one.per_thread_id == id; });
  return found != kNewerCalls.end() ? found : nullptr;
}

bool ReadNewerCall(DriverCall& call) {
  if (call.id == kCtxSynchronizeV2) {
    call.context = WordAt<CUcontext>(call.parameters, 0);
    return true;
  }
  const NewerCall* found = FindNewerCall(call.id);
  if (found == nullptr) return false;
  call.stream = WordAt<CUstream>(call.parameters, found->stream_position);
  if (call.stream == nullptr)
    call.stream = call.id == found->id ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
  return true;
}

// Each function that can use a default stream has a second entry point, in which stream 0 is the
// per-thread one.
#define GPUEXPECT_ON_STREAM(function)                           \
  case CUPTI_DRIVER_TRACE_CBID_##function:                      \
    return OnStream<function##_params>(CU_STREAM_LEGACY, call); \
  case CUPTI_DRIVER_TRACE_CBID_##function##_ptsz:               \
    return OnStream<function##_ptsz_params>(CU_STREAM_PER_THREAD, call)

#define GPUEXPECT_BLOCKING(function)              \
  case CUPTI_DRIVER_TRACE_CBID_##function:        \
    call.stream = CU_STREAM_LEGACY;               \
    return true;                                  \
  case CUPTI_DRIVER_TRACE_CBID_##function##_ptds: \
    call.stream = CU_STREAM_PER_THREAD;           \
    return true

// From the call's id and parameters. Returns whether it knows that id.
// NOLINTBEGIN(bugprone-branch-clone): a table, in which many rows are alike.
bool ReadHandles(DriverCall& call) {
  switch (call.id) {
    GPUEXPECT_ON_STREAM(cuLaunchKernel);
    GPUEXPECT_ON_STREAM(cuLaunchKernelEx);
    GPUEXPECT_ON_STREAM(cuLaunchCooperativeKernel);
    GPUEXPECT_ON_STREAM(cuGraphLaunch);
    GPUEXPECT_ON_STREAM(cuLaunchHostFunc);
    GPUEXPECT_ON_STREAM(cuStreamAddCallback);

    GPUEXPECT_ON_STREAM(cuMemcpyAsync);
    GPUEXPECT_ON_STREAM(cuMemcpyHtoDAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpyDtoHAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpyDtoDAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpyHtoAAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpyAtoHAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpy2DAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpy3DAsync_v2);
    GPUEXPECT_ON_STREAM(cuMemcpyPeerAsync);
    GPUEXPECT_ON_STREAM(cuMemcpy3DPeerAsync);
    GPUEXPECT_BLOCKING(cuMemcpy);
    GPUEXPECT_BLOCKING(cuMemcpyHtoD_v2);
    GPUEXPECT_BLOCKING(cuMemcpyDtoH_v2);
    GPUEXPECT_BLOCKING(cuMemcpyDtoD_v2);
    GPUEXPECT_BLOCKING(cuMemcpyDtoA_v2);
    GPUEXPECT_BLOCKING(cuMemcpyAtoD_v2);
    GPUEXPECT_BLOCKING(cuMemcpyHtoA_v2);
    GPUEXPECT_BLOCKING(cuMemcpyAtoH_v2);
    GPUEXPECT_BLOCKING(cuMemcpyAtoA_v2);
    GPUEXPECT_BLOCKING(cuMemcpy2D_v2);
    GPUEXPECT_BLOCKING(cuMemcpy2DUnaligned_v2);
    GPUEXPECT_BLOCKING(cuMemcpy3D_v2);
    GPUEXPECT_BLOCKING(cuMemcpyPeer);
    GPUEXPECT_BLOCKING(cuMemcpy3DPeer);

    GPUEXPECT_ON_STREAM(cuMemsetD8Async);
    GPUEXPECT_ON_STREAM(cuMemsetD16Async);
    GPUEXPECT_ON_STREAM(cuMemsetD32Async);
    GPUEXPECT_ON_STREAM(cuMemsetD2D8Async);
    GPUEXPECT_ON_STREAM(cuMemsetD2D16Async);
    GPUEXPECT_ON_STREAM(cuMemsetD2D32Async);
    GPUEXPECT_BLOCKING(cuMemsetD8_v2);
    GPUEXPECT_BLOCKING(cuMemsetD16_v2);
    GPUEXPECT_BLOCKING(cuMemsetD32_v2);
    GPUEXPECT_BLOCKING(cuMemsetD2D8_v2);
    GPUEXPECT_BLOCKING(cuMemsetD2D16_v2);
    GPUEXPECT_BLOCKING(cuMemsetD2D32_v2);

    GPUEXPECT_ON_STREAM(cuMemAllocAsync);
    GPUEXPECT_ON_STREAM(cuMemAllocFromPoolAsync);
    GPUEXPECT_ON_STREAM(cuMemFreeAsync);
    GPUEXPECT_ON_STREAM(cuMemMapArrayAsync);
    GPUEXPECT_ON_STREAM(cuMemPrefetchAsync);
    GPUEXPECT_ON_STREAM(cuMemPrefetchAsync_v2);
    GPUEXPECT_ON_STREAM(cuStreamAttachMemAsync);
    GPUEXPECT_ON_STREAM(cuGraphUpload);
    GPUEXPECT_ON_STREAM(cuGraphicsMapResources);
    GPUEXPECT_ON_STREAM(cuGraphicsUnmapResources);
    GPUEXPECT_ON_STREAM(cuSignalExternalSemaphoresAsync);
    GPUEXPECT_ON_STREAM(cuWaitExternalSemaphoresAsync);

    GPUEXPECT_ON_STREAM(cuStreamWriteValue32);
    GPUEXPECT_ON_STREAM(cuStreamWriteValue32_v2);
    GPUEXPECT_ON_STREAM(cuStreamWriteValue64);
    GPUEXPECT_ON_STREAM(cuStreamWriteValue64_v2);
    GPUEXPECT_ON_STREAM(cuStreamWaitValue32);
    GPUEXPECT_ON_STREAM(cuStreamWaitValue32_v2);
    GPUEXPECT_ON_STREAM(cuStreamWaitValue64);
    GPUEXPECT_ON_STREAM(cuStreamWaitValue64_v2);
    GPUEXPECT_ON_STREAM(cuStreamBatchMemOp);
    GPUEXPECT_ON_STREAM(cuStreamBatchMemOp_v2);

    GPUEXPECT_ON_STREAM(cuEventRecord);
    GPUEXPECT_ON_STREAM(cuEventRecordWithFlags);
    GPUEXPECT_ON_STREAM(cuStreamWaitEvent);
    GPUEXPECT_ON_STREAM(cuStreamSynchronize);
    GPUEXPECT_ON_STREAM(cuStreamQuery);
    GPUEXPECT_ON_STREAM(cuStreamBeginCapture);
    GPUEXPECT_ON_STREAM(cuStreamBeginCapture_v2);
    GPUEXPECT_ON_STREAM(cuStreamBeginCaptureToGraph);
    GPUEXPECT_ON_STREAM(cuStreamEndCapture);

    case CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2:
      call.effect = HandleEffect::kDestroysStream;
      return OnStream<cuStreamDestroy_v2_params>(nullptr, call);
    case CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2:
      call.effect = HandleEffect::kDestroysEvent;
      [[fallthrough]];
    case CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize:
    case CUPTI_DRIVER_TRACE_CBID_cuEventQuery:
      call.event = WordAt<CUevent>(call.parameters, 0);
      return true;
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize:
      return true;
    default:
      return ReadNewerCall(call);
  }
}
// NOLINTEND(bugprone-branch-clone)

}  // namespace

CopyLayout LayoutOfNewerCopy(CUpti_CallbackId id) {
  const NewerCall* found = FindNewerCall(id);
  return found != nullptr ? found->copy : CopyLayout::kNone;
}

DriverCall DecodeDriverCall(CUpti_CallbackId id, const CallFacts& facts, const void* parameters) {
  DriverCall call;
  call.id = id;
  call.parameters = parameters;
  const bool read = (parameters != nullptr || id == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize) &&
                    ReadHandles(call);
  if (read || facts.action == Action::kNone) {
    call.facts = facts;
  } else {
    call.facts.known = false;
  }
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2 || id == CUPTI_DRIVER_TRACE_CBID_cuMemFreeHost ||
      id == CUPTI_DRIVER_TRACE_CBID_cuMemHostUnregister)
    call.freed = WordAt<CUdeviceptr>(parameters, 0);
  return call;
}

}  // namespace gpuexpect::detail
