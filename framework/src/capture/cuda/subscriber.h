// This process's one CUPTI subscription, which lasts until HandBackCupti.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "capture/state/allocations.h"

namespace gpuexpect::detail {

// Called on the thread that makes the CUDA call, never for gpuexpect's own calls.
class ApiObserver {
 public:
  virtual ~ApiObserver() = default;

  // If not, it may still hear of some.
  [[nodiscard]] virtual bool WantsTrivialCalls() const { return true; }
  // Whether it is never destroyed, so that a callback need not keep it alive.
  [[nodiscard]] virtual bool LastsForGood() const { return false; }
  // Before callbacks begin to come, and again after each time that another observer had them.
  virtual void OnObservationStarting() {}
  virtual void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const CUpti_CallbackData& data) = 0;
  // Just before OnApiCall says that the driver call which did it returns.
  virtual void OnMemoryChanged(const std::vector<BlockChange>& /*changes*/) {}
  virtual void OnModuleLoaded() = 0;
  virtual void OnStreamCreated(CUstream /*stream*/) {}
  virtual void OnContextDestroyed(CUcontext context) = 0;
};

// Switches API callbacks on while it lives, or off for a null observer. It takes the place of an
// earlier one, which must outlive it. A callback in progress keeps the observer alive.
class Observation {
 public:
  explicit Observation(std::shared_ptr<ApiObserver> observer);
  ~Observation();
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;

  static bool AnyIsActive();

 private:
  std::shared_ptr<ApiObserver> earlier_;
};

// Counts those that gpuexpect's own calls load too, of which no observer hears.
std::size_t ModulesLoadedByThisThread();

// Set once CUPTI has shut itself down or a callback has thrown. No later recording is complete.
std::optional<std::string> TracingFault();

}  // namespace gpuexpect::detail
