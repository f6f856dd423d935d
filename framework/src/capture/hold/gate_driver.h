#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "capture/calls/stream_table.h"
#include "capture/cuda/driver.h"
#include "capture/state/registry.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// All that a held pass asks of CUDA. Methods are called from API callbacks on any thread, and throw
// Error if CUDA refuses.
class GateDriver {
 public:
  struct ContextFacts {
    GateResources gates;
    CUcontext parent = nullptr;  // The primary context, if this is a green one.
    std::size_t stack_bytes = 0;
  };
  struct PoolFacts {
    bool may_add_dependencies = true;
    std::uint64_t reserved_bytes = 0;  // What it holds of the driver's memory.
  };

  virtual ~GateDriver() = default;

  // Nothing for a destroyed context, which stays a thread's current one after a device reset.
  virtual std::optional<ContextFacts> Prepare(CUcontext context) = 0;
  // The calling thread's. For a green context, a callback reports its primary context instead.
  virtual CUcontext ThreadsContext() = 0;
  virtual StreamFacts Inspect(CUstream stream, CUcontext current) = 0;
  // Makes the stream wait until the word reaches `gate`.
  virtual void EnqueueGate(CUstream stream, CUcontext context, CUdeviceptr word,
                           std::uint32_t gate) = 0;
  virtual bool IsCapturing(CUstream stream, CUcontext context) = 0;
  // Must not be asked of a stream that is capturing.
  virtual bool IsBusy(CUstream stream, CUcontext context) = 0;
  // Loads a kernel's code as its first launch would. Returns whether that loaded a module, which
  // waits for all the context's work.
  virtual bool Load(CUfunction kernel, CUcontext context) = 0;
  // Bytes a thread, for a kernel that was just launched. CUPTI's kernel records always say zero.
  virtual std::uint32_t LocalBytes(CUfunction kernel, CUcontext context) = 0;
  // The driver raises this limit when a launch needs more local memory than any before.
  virtual std::size_t StackBytes(CUcontext context) = 0;
  virtual MemoryFacts Describe(CUdeviceptr address) = 0;
  // A null pool is the device's current one.
  virtual PoolFacts DescribePool(CUmemoryPool pool, CUcontext context) = 0;
};

}  // namespace gpuexpect::detail
