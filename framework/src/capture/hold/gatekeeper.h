#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "capture/cuda/cuda_thread.h"
#include "capture/hold/gate_ledger.h"
#include "capture/known/registry.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Numbers the streams and contexts of a held pass, and enqueues the gates that its ledger asks for.
// Methods are called from API callbacks on any thread, and throw Error if CUDA refuses.
class Gatekeeper {
 public:
  // `pass_mutex` guards `pass` and `ledger`. It is never held across a CUDA call, so the watchdog
  // can always take it.
  Gatekeeper(CudaThread& cuda_thread, std::mutex& pass_mutex, Pass& pass, GateLedger& ledger);

  // After a device reset, a thread's current context is a destroyed one until it is made again.
  bool IsAlive(CUcontext context);
  // Shuts the context's private stream, if it is open. Returns the context's number.
  std::uint32_t HoldContext(CUcontext context);
  std::uint32_t ContextNumber(CUcontext context);
  // `current` says whose default stream a special handle is.
  Index StreamNumber(CUstream handle, CUcontext current);
  // Shuts the stream, if the action needs that and it is not capturing.
  void HoldStream(Index stream, Action action);

  void CaptureBegins() { any_capture_ = true; }
  bool IsCapturing(Index stream);

  // Bytes a thread, for a kernel that was just launched. CUPTI's kernel records always say zero.
  std::uint32_t LocalMemoryOf(CUfunction kernel, Index stream);
  // Whether the context's local memory per thread has grown since this was last asked.
  bool LocalMemoryGrew(CUcontext context);

  // The handle may be handed out again.
  void ForgetStream(CUstream handle);
  void ForgetContext(CUcontext context);
  // Gives the streams that still exist their NVTX names.
  void NameStreams();

 private:
  struct Context {
    std::uint32_t number = 0;
    GateResources gates;
    std::size_t stack_bytes = 0;
  };
  struct HeldStream {
    CUstream handle;
    CUcontext context;
    CUdeviceptr word;
  };
  // Context and thread are set only for default streams.
  using StreamKey = std::tuple<CUstream, CUcontext, std::uint32_t>;

  Context FindOrAddContext(CUcontext context);
  HeldStream Find(Index stream);
  void Enqueue(const HeldStream& stream, GateLedger::Gate gate);
  template <typename Task>
  auto RunFor(const HeldStream& stream, Task task);

  CudaThread& cuda_thread_;
  std::mutex& pass_mutex_;
  Pass& pass_;
  GateLedger& ledger_;

  // Held from deciding on a gate until it is enqueued, so that no other thread's work gets ahead of
  // it. Taken before pass_mutex_.
  std::mutex gating_mutex_;
  std::atomic<bool> any_capture_ = false;

  // Guarded by pass_mutex_.
  std::map<CUcontext, Context> contexts_;
  std::uint32_t context_count_ = 0;
  std::map<StreamKey, Index> live_streams_;
  std::vector<HeldStream> streams_;
  std::map<CUfunction, std::uint32_t> local_bytes_;
};

}  // namespace gpuexpect::detail
