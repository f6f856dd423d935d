#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <thread>

#include "capture/calls/call_log.h"
#include "capture/calls/call_tracker.h"
#include "capture/hold/call_parts.h"
#include "capture/hold/gatekeeper.h"
#include "capture/hold/watchdog.h"

namespace gpuexpect::detail {

// Follows the body's API calls in a held pass: records each, shuts the streams it names, and keeps
// a watchdog thread running. Make it on the thread that runs the body.
class Hold : public CallTracker {
 public:
  // `driver` must live until End has returned.
  Hold(GateDriver& driver, HoldPlan plan);
  ~Hold() override;
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  // Does a context's one-time set-up now, so that it does not count against the first call.
  void Prepare(CUcontext context) { gatekeeper_.ContextNumber(context); }

  // Makes this the hold of a whole program, which shuts gates only while that is kHeld.
  void Switch(Holding holding);

  // For a program that is not held. Calls out of scope are marked, and most are left out.
  void SetInScope(bool in_scope) { in_scope_ = in_scope; }
  [[nodiscard]] bool HasCall(std::uint32_t correlation);
  // What that call has launched, or null.
  CUfunction KernelOf(std::uint32_t correlation);
  CUcontext BusiestContext() { return gatekeeper_.BusiestContext(); }

  [[nodiscard]] bool WantsTrivialCalls() const override { return plan_.keeps_trivial_calls; }
  [[nodiscard]] bool LastsForGood() const override { return plan_.lasts_for_good; }
  void OnModuleLoaded() override;
  void OnStreamCreated(CUstream stream) override;
  void OnContextDestroyed(CUcontext context) override;

  // Opens every gate for good, and returns when no callback is in progress. Later ones do nothing.
  void End() noexcept;
  // After End.
  HeldCalls Take();
  // What there is so far.
  HeldCalls Copy();
  // What is new since the last time, and the calls with these correlation ids. For one thread.
  CallsPart NextPart(const std::vector<std::uint32_t>& correlations);

 private:
  // The call that a thread is in.
  struct OpenCall {
    std::uint32_t thread = 0;
    Index call = kNone;
    SiteKey site = 0;
    bool is_logged = false;
    // Its function, if that is one to leave out and nothing that counts has been nested in it so
    // far.
    const CudaFunction* unlogged = nullptr;
    std::uint32_t correlation = 0;  // Of the innermost call.
    bool in_scope = true;
    CUcontext context = nullptr;
    CUfunction kernel = nullptr;
    GateLedger::Gate gate = 0;  // The last one before its work.
    bool loaded_module = false;
    std::vector<BlockChange> memory;
    CUgraphExec launched_graph = nullptr;
    // If it allocates from a pool: the pool, and what that held before.
    std::optional<std::pair<CUmemoryPool, std::uint64_t>> pool;
    std::optional<std::uint32_t> destroyed_context;
    bool watched = true;
    std::string gating_error;
    Index last_not_ready = kNone;  // The thread's previous call, if it was such a query.
  };

  void OnCallBegins(const CudaFunction& call, std::uint32_t correlation) override;
  void OnNestedCallBegins(const CudaFunction& nested, std::uint32_t correlation) override;
  void OnDriverCallBegins(const CudaFunction& call, const DriverCall& driver) override;
  void OnDriverCallEnds(const CudaFunction& call, const DriverCall& driver, Outcome outcome,
                        const std::vector<BlockChange>& memory) override;
  void OnCallEnds(const CudaFunction& call, Outcome outcome) override;

  OpenCall& ThisThreadsCall();
  void LogIfItCounts(OpenCall& open, const CudaFunction& entered, std::uint32_t correlation);
  void EnterCall(OpenCall& open, const CudaFunction& function);
  void EnterDriverCall(OpenCall& open, DriverCall driver_call);
  void LoadAheadOfLaunch(OpenCall& open, CUfunction kernel, Index stream);
  Expect ExpectationFor(const DriverCall& driver_call);
  void LeaveCall(OpenCall& open, Outcome outcome);
  void AddMemoryChanges(OpenCall& open);

  void ApplyEffect(const OpenCall& open, const DriverCall& driver_call);
  void Watch();
  static bool Gates(std::optional<Holding> holding) {
    return holding.value_or(Holding::kHeld) == Holding::kHeld;
  }
  [[nodiscard]] bool Gates() const { return Gates(holding_); }

  const std::uint64_t serial_;  // No other hold in the process has it.
  GateDriver& driver_;
  const HoldPlan plan_;
  // Under CUDA_LAUNCH_BLOCKING every launch waits, and nothing can be held.
  const bool launches_block_;

  std::shared_mutex callbacks_mutex_;  // Shared by every callback in progress.
  std::atomic<bool> ended_ = false;
  std::atomic<bool> in_scope_ = true;
  // Only for a program or a memory pass. It changes under the pass mutex.
  std::atomic<std::optional<Holding>> holding_{std::nullopt};
  CallParts parts_;

  std::mutex mutex_;  // The pass mutex. It guards everything below but the thread.
  HeldCalls held_;
  CallLog log_;
  GateLedger ledger_;
  Watchdog watchdog_;
  Gatekeeper gatekeeper_;
  std::deque<CUfunction> kernels_;                // By call.
  std::map<std::uint32_t, OpenCall> open_calls_;  // Each is used only by its own thread.
  bool watching_ = true;
  std::condition_variable stop_watching_;
  std::condition_variable watchdog_changed_;

  std::thread watcher_;
};

}  // namespace gpuexpect::detail
