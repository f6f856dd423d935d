#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <mutex>
#include <vector>

#include "capture/audit/sighting_log.h"
#include "capture/calls/call_tracker.h"

namespace gpuexpect::detail {

// Judges each CUDA call, on every thread, by its arguments. Only a query is judged by its result.
class CallWatch : public CallTracker {
 public:
  // What it asks the driver, inside a callback.
  struct Questions {
    MemoryKind (*kind_of)(CUdeviceptr);
    bool (*is_capturing)(CUstream);
  };

  CallWatch(const AuditOptions& options, Questions ask);

  // These two are called by turns, on one thread.
  void Begin();
  std::vector<Sighting> End();

  [[nodiscard]] bool WantsTrivialCalls() const override { return false; }
  [[nodiscard]] bool LastsForGood() const override { return true; }
  void Restart() override;
  void OnContextDestroyed(CUcontext context) override;

 private:
  struct OpenCall;

  void OnCallBegins(const CudaFunction& call, std::uint32_t correlation) override;
  void OnDriverCallEnds(const CudaFunction& call, const DriverCall& driver, Outcome outcome,
                        const std::vector<BlockChange>& memory) override;
  void OnCallEnds(const CudaFunction& call, Outcome outcome) override;

  OpenCall& ThisThreadsCall();
  void ReadAhead();
  MemoryKind KindOf(OpenCall& open, CUdeviceptr address) const;
  [[nodiscard]] bool IsCaptured(const DriverCall& driver) const;
  void JudgeTransfers(OpenCall& open, const DriverCall& driver) const;
  template <typename CallStack>
  void Add(OpenCall& open, const CallStack& stack, Outcome outcome);

  RuleSet rules_;
  bool (*const in_static_initializer_)();
  const Questions ask_;
  // Grows with each call after which an address may be of another kind.
  std::atomic<std::uint64_t> memory_epoch_ = 1;
  // Differs for each stretch of a test that is watched without a break. 0 between tests.
  std::atomic<std::uint64_t> stretch_ = 0;
  std::atomic<bool> has_had_call_ = false;

  std::mutex mutex_;  // For the rest, and for changing the stretch.
  std::future<LastingFrames> read_ahead_;
  SightingLog log_;
};

}  // namespace gpuexpect::detail
