#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "capture/cuda/driver_call.h"
#include "capture/cuda/subscriber.h"
#include "capture/hold/gatekeeper.h"
#include "capture/hold/watchdog.h"
#include "capture/host/call_stacks.h"
#include "capture/known/graphs.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

// What the callbacks of a held pass saw. Times are absolute and threads are system thread ids.
struct HeldCalls {
  Pass pass;  // With its streams, calls and stalls.
  std::unordered_map<std::uint32_t, Index> call_by_correlation;
  std::unordered_map<Index, std::uint32_t> local_bytes_by_call;  // Of the launches that use any.
};

// Follows the body's API calls in a held pass: records each, shuts the streams it names, and keeps
// a watchdog thread running.
class Hold : public ApiObserver {
 public:
  // With `delayed`, only that stream is held, and even a synchronise has to sit out the patience,
  // so that the other streams get ahead. kNone holds nothing.
  Hold(CudaThread& cuda_thread, Nanos patience, std::optional<Index> delayed = std::nullopt);
  ~Hold() override;
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  // Does a context's one-time set-up now, so that it does not count against the first call.
  void Prepare(CUcontext context) { gatekeeper_.ContextNumber(context); }

  // Makes this the hold of a whole program, which shuts gates only while that is kHeld.
  void Switch(Holding holding);

  void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const CUpti_CallbackData& data) override;
  void OnModuleLoaded() override;
  void OnContextDestroyed(CUcontext context) override;

  // Opens every gate for good, and returns when no callback is in progress. Later ones do nothing.
  void End() noexcept;
  // After End.
  HeldCalls Take();
  // What there is so far. One thread at a time may call this or Take.
  HeldCalls Copy();

 private:
  // The outermost call that a thread is in. A runtime call nests driver calls.
  struct OpenCall {
    Index call = kNone;
    int depth = 0;
    int driver_depth = 0;
    CUcontext context = nullptr;
    CUfunction kernel = nullptr;
    bool loaded_module = false;
    bool gated = true;
    std::string gating_error;
    Index last_not_ready = kNone;  // The thread's previous call, if it was such a query.
  };

  OpenCall& ThisThreadsCall();
  void EnterCall(OpenCall& open, const CUpti_CallbackData& data);
  void EnterDriverCall(OpenCall& open, const DriverCall& driver_call, CUcontext context);
  void LeaveCall(OpenCall& open, const CUpti_CallbackData& data);
  Index FoldRepeatedQuery(OpenCall& open);
  void ApplyEffect(const DriverCall& driver_call);
  void Describe(const DriverCall& driver_call, Index stream, Call& call);
  Index EventNumber(CUevent event);
  Index GraphNumber(CUgraphExec executable);
  void Watch();
  [[nodiscard]] bool Gates() const { return holding_.value_or(Holding::kHeld) == Holding::kHeld; }
  HeldCalls WithStacks(std::unique_lock<std::mutex> lock, HeldCalls held);

  const std::optional<Index> delayed_;

  std::shared_mutex callbacks_mutex_;  // Shared by every callback in progress.
  std::atomic<bool> ended_ = false;

  std::mutex mutex_;  // Guards everything below but the thread.
  HeldCalls held_;
  GateLedger ledger_;
  Watchdog watchdog_;
  Gatekeeper gatekeeper_;
  NameTable call_names_{&PlainCallName};
  std::optional<Holding> holding_;  // Only for a program.
  std::map<RawStack, Index> sites_;
  std::vector<Index> site_of_call_;
  std::map<std::uint32_t, OpenCall> open_calls_;  // Each is used only by its own thread.
  std::map<CUevent, Index> live_events_;
  Index event_count_ = 0;
  std::map<std::shared_ptr<const GraphTopology>, Index> graphs_;
  bool watching_ = true;
  std::condition_variable stop_watching_;

  std::thread watcher_;
};

}  // namespace gpuexpect::detail
