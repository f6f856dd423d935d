#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <mutex>
#include <vector>

#include "capture/audit/sighting_log.h"
#include "capture/cuda/subscriber.h"

namespace gpuexpect::detail {

// Judges each CUDA call by its arguments alone, on every thread, and so never by timing.
class CallWatch : public ApiObserver {
 public:
  using KindOfMemory = MemoryKind (*)(CUdeviceptr);

  CallWatch(const AuditOptions& options, KindOfMemory kind_of);

  // These two are called by turns, on one thread.
  void Begin();
  std::vector<Sighting> End();

  [[nodiscard]] bool WantsTrivialCalls() const override { return false; }
  [[nodiscard]] bool LastsForGood() const override { return true; }
  void OnObservationStarting() override;
  void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const CUpti_CallbackData& data) override;
  void OnMemoryChanged(const std::vector<BlockChange>& changes) override;
  void OnModuleLoaded() override {}
  void OnContextDestroyed(CUcontext context) override;

 private:
  struct OpenCall;

  OpenCall& ThisThreadsCall();
  void ReadAhead();
  MemoryKind KindOf(OpenCall& open, CUdeviceptr address) const;
  void ReadDriverCall(OpenCall& open, CUpti_CallbackId id, const CUpti_CallbackData& data) const;
  void Leave(OpenCall& open, const CUpti_CallbackData& data);

  RuleSet rules_;
  bool (*const in_static_initializer_)();
  const KindOfMemory kind_of_;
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
