#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/calls/call_tracker.h"
#include "capture/held_run.h"
#include "capture/hold/gate_driver.h"
#include "capture/hold/gate_ledger.h"

namespace gpuexpect::detail {

// Numbers the streams and contexts of a held pass, and enqueues the gates that its ledger asks for.
// Methods are called from API callbacks on any thread, and throw Error if CUDA refuses.
class Gatekeeper {
 public:
  // `pass_mutex` guards `run` and `ledger`.
  Gatekeeper(GateDriver& driver, const CallTracker& tracker, std::mutex& pass_mutex, HeldRun& run,
             GateLedger& ledger);

  // Nothing for a null or destroyed context.
  std::optional<std::uint32_t> ContextNumber(CUcontext context);
  // The context that a call without a handle of its own acts on.
  CUcontext ActingContext(CUcontext reported, Action action, CUstream stream);
  // Shuts the context's private stream, if that is needed.
  void HoldContext(CUcontext context);

  // `current` says whose default stream a special handle is.
  Index StreamNumber(CUstream handle, CUcontext current, SiteKey site);
  // Shuts the stream, if the action needs that and it is not capturing. Returns its last gate.
  GateLedger::Gate HoldStream(Index stream, Action action);
  // Waits until a stream that is not held is idle. One that takes longer than `limit` probably
  // follows held work, and is not waited for again.
  void LetFinish(Index stream, Nanos limit);

  bool IsCapturing(Index stream);

  // A call is about to put a kernel, a copy, a memset or a graph on the stream. The caller holds
  // the pass mutex.
  void CountOperation(Index stream);
  // The one with the most of those so far, or null.
  CUcontext BusiestContext();

  bool HasLaunched(CUfunction kernel);
  // Returns whether that loaded a module.
  bool LoadKernel(CUfunction kernel, Index stream) {
    return driver_.Load(kernel, Find(stream).context);
  }
  // Bytes a thread, for a kernel that was just launched.
  std::uint32_t LocalMemoryOf(CUfunction kernel, Index stream);
  // Whether the context's local memory per thread has grown since this was last asked.
  bool LocalMemoryGrew(CUcontext context);

  // A stream that the body makes is known by where it was made, since its handle varies.
  void StreamCreated(CUstream handle, SiteKey site);
  // The handle may be handed out again.
  void ForgetStream(CUstream handle);
  // Returns its number, if the pass has met it.
  std::optional<std::uint32_t> ForgetContext(CUcontext context);
  // Gives the streams that still exist their NVTX names.
  void NameStreams();

 private:
  struct Context {
    std::uint32_t number = 0;
    GateDriver::ContextFacts facts;
    std::size_t operations = 0;
  };
  struct HeldStream {
    CUstream handle;
    CUcontext context;
    CUdeviceptr word;
    bool lags = false;
  };

  std::optional<Context> FindOrAddContext(CUcontext context);
  HeldStream Find(Index stream);
  [[nodiscard]] StreamKey KeyOf(CUstream handle, std::uint32_t context, SiteKey site) const;

  GateDriver& driver_;
  const CallTracker& tracker_;
  std::mutex& pass_mutex_;
  HeldRun& run_;
  GateLedger& ledger_;

  // Held from deciding on a gate until it is enqueued, so that no other thread's work gets ahead of
  // it.
  std::mutex gating_mutex_;
  std::atomic<bool> any_green_context_ = false;

  // Guarded by pass_mutex_.
  std::map<CUcontext, Context> contexts_;
  StreamTable table_;
  std::vector<HeldStream> streams_;
  std::map<CUstream, StreamKey> created_streams_;
  std::map<SiteKey, std::uint64_t> streams_created_at_;
  std::map<CUfunction, std::uint32_t> local_bytes_;  // Of every kernel launched so far.
};

}  // namespace gpuexpect::detail
