#include "capture/cuda/driver_call.h"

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
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      call.event = attribute.value.launchCompletionEvent.event;
    }
  }
}

template <typename Parameters>
DriverCall OnStream(const void* raw, CUstream stream_zero, Action action,
                    HandleEffect effect = HandleEffect::kNone) {
  const auto& parameters = *static_cast<const Parameters*>(raw);
  DriverCall call{action, effect, StreamOf(parameters)};
  if (call.stream == nullptr) call.stream = stream_zero;
  if constexpr (kNamesEvent<Parameters>) call.event = parameters.hEvent;
  if constexpr (std::is_same_v<Parameters, cuGraphLaunch_params>) call.graph = parameters.hGraph;
  if constexpr (std::is_same_v<Parameters, cuGraphLaunch_ptsz_params>)
    call.graph = parameters.hGraphExec;
  if constexpr (kNamesKernel<Parameters>) call.kernel = parameters.f;
  if constexpr (std::is_same_v<Parameters, cuLaunchKernelEx_params> ||
                std::is_same_v<Parameters, cuLaunchKernelEx_ptsz_params>) {
    ReadLaunchAttributes(parameters.config, call);
  }
  return call;
}

template <typename Parameters>
DriverCall OnEvent(const void* raw, Action action, HandleEffect effect = HandleEffect::kNone) {
  return {action, effect, nullptr, static_cast<const Parameters*>(raw)->hEvent};
}

DriverCall Blocking(CUstream default_stream, Action action,
                    HandleEffect effect = HandleEffect::kNone) {
  DriverCall call{action, effect, default_stream};
  call.blocking_form = true;
  return call;
}

}  // namespace

// Each function that can use a default stream has a second entry point, in which stream 0 is the
// per-thread one.
#define GPUEXPECT_ON_STREAM(function, ...)                                         \
  case CUPTI_DRIVER_TRACE_CBID_##function:                                         \
    return OnStream<function##_params>(parameters, CU_STREAM_LEGACY, __VA_ARGS__); \
  case CUPTI_DRIVER_TRACE_CBID_##function##_ptsz:                                  \
    return OnStream<function##_ptsz_params>(parameters, CU_STREAM_PER_THREAD, __VA_ARGS__)

#define GPUEXPECT_BLOCKING(function, ...)           \
  case CUPTI_DRIVER_TRACE_CBID_##function:          \
    return Blocking(CU_STREAM_LEGACY, __VA_ARGS__); \
  case CUPTI_DRIVER_TRACE_CBID_##function##_ptds:   \
    return Blocking(CU_STREAM_PER_THREAD, __VA_ARGS__)

// NOLINTBEGIN(bugprone-branch-clone): a table, in which many rows are alike.
DriverCall DecodeDriverCall(CUpti_CallbackId id, const void* parameters) {
  switch (id) {
    GPUEXPECT_ON_STREAM(cuLaunchKernel, Action::kLaunch);
    GPUEXPECT_ON_STREAM(cuLaunchKernelEx, Action::kLaunch);
    GPUEXPECT_ON_STREAM(cuLaunchCooperativeKernel, Action::kLaunch);
    GPUEXPECT_ON_STREAM(cuGraphLaunch, Action::kGraphLaunch);

    GPUEXPECT_ON_STREAM(cuMemcpyAsync, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyHtoDAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyDtoHAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyDtoDAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyHtoAAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyAtoHAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpy2DAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpy3DAsync_v2, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpyPeerAsync, Action::kCopy);
    GPUEXPECT_ON_STREAM(cuMemcpy3DPeerAsync, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpy, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyHtoD_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyDtoH_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyDtoD_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyDtoA_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyAtoD_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyHtoA_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyAtoH_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyAtoA_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpy2D_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpy2DUnaligned_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpy3D_v2, Action::kCopy);
    GPUEXPECT_BLOCKING(cuMemcpyPeer, Action::kCopy, HandleEffect::kOrdersContext);
    GPUEXPECT_BLOCKING(cuMemcpy3DPeer, Action::kCopy, HandleEffect::kOrdersContext);

    GPUEXPECT_ON_STREAM(cuMemsetD8Async, Action::kMemset);
    GPUEXPECT_ON_STREAM(cuMemsetD16Async, Action::kMemset);
    GPUEXPECT_ON_STREAM(cuMemsetD32Async, Action::kMemset);
    GPUEXPECT_ON_STREAM(cuMemsetD2D8Async, Action::kMemset);
    GPUEXPECT_ON_STREAM(cuMemsetD2D16Async, Action::kMemset);
    GPUEXPECT_ON_STREAM(cuMemsetD2D32Async, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD8_v2, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD16_v2, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD32_v2, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD2D8_v2, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD2D16_v2, Action::kMemset);
    GPUEXPECT_BLOCKING(cuMemsetD2D32_v2, Action::kMemset);

    GPUEXPECT_ON_STREAM(cuLaunchHostFunc, Action::kHostFunction);
    GPUEXPECT_ON_STREAM(cuStreamAddCallback, Action::kHostFunction);

    GPUEXPECT_ON_STREAM(cuMemAllocAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuMemAllocFromPoolAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuMemFreeAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuMemMapArrayAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuMemPrefetchAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuMemPrefetchAsync_v2, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuStreamAttachMemAsync, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuGraphUpload, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuStreamWriteValue32_v2, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuStreamWriteValue64_v2, Action::kStreamWork);
    GPUEXPECT_ON_STREAM(cuSignalExternalSemaphoresAsync, Action::kStreamWork);

    GPUEXPECT_ON_STREAM(cuStreamWaitValue32_v2, Action::kWaitValue);
    GPUEXPECT_ON_STREAM(cuStreamWaitValue64_v2, Action::kWaitValue);
    GPUEXPECT_ON_STREAM(cuStreamBatchMemOp_v2, Action::kWaitValue);
    GPUEXPECT_ON_STREAM(cuWaitExternalSemaphoresAsync, Action::kWaitValue);

    GPUEXPECT_ON_STREAM(cuEventRecord, Action::kRecordEvent);
    GPUEXPECT_ON_STREAM(cuEventRecordWithFlags, Action::kRecordEvent);
    GPUEXPECT_ON_STREAM(cuStreamWaitEvent, Action::kWaitEvent);
    GPUEXPECT_ON_STREAM(cuStreamSynchronize, Action::kSyncStream);
    GPUEXPECT_ON_STREAM(cuStreamQuery, Action::kQueryStream);
    GPUEXPECT_ON_STREAM(cuStreamEndCapture, Action::kEndCapture);
    GPUEXPECT_ON_STREAM(cuStreamBeginCapture_v2, Action::kBeginCapture);
    GPUEXPECT_ON_STREAM(cuStreamBeginCaptureToGraph, Action::kBeginCapture);

    case CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2:
      return OnStream<cuStreamDestroy_v2_params>(parameters, nullptr, Action::kNone,
                                                 HandleEffect::kDestroysStream);
    case CUPTI_DRIVER_TRACE_CBID_cuEventDestroy_v2:
      return OnEvent<cuEventDestroy_v2_params>(parameters, Action::kNone,
                                               HandleEffect::kDestroysEvent);
    case CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize:
      return OnEvent<cuEventSynchronize_params>(parameters, Action::kSyncEvent);
    case CUPTI_DRIVER_TRACE_CBID_cuEventQuery:
      return OnEvent<cuEventQuery_params>(parameters, Action::kQueryEvent);
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize:
      return {Action::kSyncDevice};

#if CUPTI_API_VERSION >= 23
    case CUPTI_DRIVER_TRACE_CBID_cuCtxRecordEvent:
    case CUPTI_DRIVER_TRACE_CBID_cuCtxWaitEvent:
#endif
    case CUPTI_DRIVER_TRACE_CBID_cuGreenCtxRecordEvent:
    case CUPTI_DRIVER_TRACE_CBID_cuGreenCtxWaitEvent:
      return {Action::kNone, HandleEffect::kOrdersContext};

#if CUPTI_API_VERSION >= 26
      GPUEXPECT_ON_STREAM(cuMemcpyBatchAsync, Action::kCopy);
      GPUEXPECT_ON_STREAM(cuMemcpy3DBatchAsync, Action::kCopy);
      GPUEXPECT_ON_STREAM(cuMemBatchDecompressAsync, Action::kStreamWork);
#endif
#if CUPTI_API_VERSION >= 130000
      GPUEXPECT_ON_STREAM(cuMemcpyBatchAsync_v2, Action::kCopy);
      GPUEXPECT_ON_STREAM(cuMemcpy3DBatchAsync_v2, Action::kCopy);
      GPUEXPECT_ON_STREAM(cuMemPrefetchBatchAsync, Action::kStreamWork);
      GPUEXPECT_ON_STREAM(cuMemDiscardBatchAsync, Action::kStreamWork);
      GPUEXPECT_ON_STREAM(cuMemDiscardAndPrefetchBatchAsync, Action::kStreamWork);
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2:
      return {Action::kSyncDevice, HandleEffect::kNone, nullptr, nullptr,
              static_cast<const cuCtxSynchronize_v2_params*>(parameters)->ctx};
#endif
    default:
      return {};
  }
}
// NOLINTEND(bugprone-branch-clone)

}  // namespace gpuexpect::detail
