// The handles that a driver API call names, read from its parameters. The runtime API and closed
// libraries all come down to these calls, so no other parameters are read.
#pragma once

#include <cstdint>
#include <cstring>

#include "capture/cuda/cupti_api.h"
#include "trace/cuda_calls.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// What a call does to the handles it names, beyond its Action.
enum class HandleEffect : std::uint8_t {
  kNone,
  kDestroysStream,
  kDestroysEvent,
};

struct DriverCall {
  // As the table has them, but unknown if the call has an action and its parameters cannot be read.
  CallFacts facts;
  CUpti_CallbackId id = 0;
  const void* parameters = nullptr;
  CUcontext current = nullptr;  // The calling thread's, or for a green one its primary context.
  HandleEffect effect = HandleEffect::kNone;
  CUstream stream = nullptr;  // A default stream is CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
  CUevent event = nullptr;
  CUcontext context = nullptr;   // If the call names one.
  CUfunction kernel = nullptr;   // May also be a CUkernel.
  const char* symbol = nullptr;  // Of that kernel, if the callback has it.
  CUgraphExec graph = nullptr;
  CUmemoryPool pool = nullptr;
  CUdeviceptr freed = 0;  // By a call that is not stream-ordered.
  bool programmatic = false;
  bool programmatic_event = false;
};

DriverCall DecodeDriverCall(CUpti_CallbackId id, const CallFacts& facts, const void* parameters);

// How the parameters begin, for a copy that is newer than the oldest supported Toolkit.
enum class CopyLayout : std::uint8_t { kNone, kPlain, kBatch, k3d, k3dBatch };
CopyLayout LayoutOfNewerCopy(CUpti_CallbackId id);

// A handle or an address, from a struct in which it and all before it take a word each.
template <typename Value>
Value WordAt(const void* parameters, std::size_t position) {
  static_assert(sizeof(void*) == sizeof(CUdeviceptr));
  Value value{};
  std::memcpy(static_cast<void*>(&value),
              static_cast<const char*>(parameters) + (position * sizeof(void*)), sizeof(void*));
  return value;
}

}  // namespace gpuexpect::detail
