// What a driver API call does, read from its parameters. The runtime API and closed libraries all
// come down to these calls, so no other parameters are read.
#pragma once

#include <cstdint>

#include "capture/cuda/cupti_api.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// What a call does to the handles it names, beyond its Action.
enum class HandleEffect : std::uint8_t {
  kNone,
  kDestroysStream,
  kDestroysEvent,
  kOrdersContext,  // It orders work across a whole context, which the model leaves unknown.
};

struct DriverCall {
  Action action = Action::kNone;
  HandleEffect effect = HandleEffect::kNone;
  CUstream stream = nullptr;  // A default stream is CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
  CUevent event = nullptr;
  CUcontext context = nullptr;  // If the call names one.
  CUfunction kernel = nullptr;  // May also be a CUkernel.
  CUgraphExec graph = nullptr;
  bool blocking_form = false;
  bool programmatic = false;
};

DriverCall DecodeDriverCall(CUpti_CallbackId id, const void* parameters);

}  // namespace gpuexpect::detail
