#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "capture/cuda/subscriber.h"
#include "capture/host/call_stacks.h"
#include "trace/sighting.h"

namespace gpuexpect::detail {

// Judges each CUDA call by its arguments alone, on every thread, and so never by timing.
class CallWatch : public ApiObserver {
 public:
  using KindOfMemory = MemoryKind (*)(CUdeviceptr);

  CallWatch(AuditOptions options, KindOfMemory kind_of);

  // These two are called by turns, on one thread.
  void Begin();
  std::vector<Sighting> End();

  [[nodiscard]] bool WantsTrivialCalls() const override { return false; }
  [[nodiscard]] bool LastsForGood() const override { return true; }
  void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const CUpti_CallbackData& data) override;
  void OnMemoryChanged(const std::vector<BlockChange>& changes) override;
  void OnModuleLoaded() override {}
  void OnContextDestroyed(CUcontext context) override;

 private:
  struct OpenCall;
  struct Allocation {
    BlockChange block;
    CUcontext context = nullptr;
    Name call;
    std::uint64_t site = 0;
  };
  struct Site {
    RawStack raw;
    std::shared_ptr<const Stack> stack;  // From the first test that needs it.
  };
  // One line can make different calls through a pointer, or copies of different kinds.
  using Key = std::tuple<std::uint64_t, const std::string*, AuditRule, bool /*avoided*/>;

  OpenCall& ThisThreadsCall();
  MemoryKind KindOf(OpenCall& open, CUdeviceptr address) const;
  void ReadDriverCall(OpenCall& open, CUpti_CallbackId id, const CUpti_CallbackData& data) const;
  void Leave(OpenCall& open, const CUpti_CallbackData& data);
  void AddLeaks();

  const AuditOptions options_;
  const KindOfMemory kind_of_;
  // Grows with each call after which an address may be of another kind.
  std::atomic<std::uint64_t> memory_epoch_ = 1;
  std::atomic<std::uint64_t> test_ = 0;  // Differs for each test of a process. 0 between tests.

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Site> sites_;
  std::map<Key, Sighting> sightings_;
  std::map<std::uint64_t, Allocation> allocations_;  // Of this test, by block.
};

}  // namespace gpuexpect::detail
