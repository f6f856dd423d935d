// Turns the API callbacks of CUPTI or the Sanitizer API into the calls that a program made.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <vector>

#include "capture/calls/driver_call.h"
#include "capture/calls/stream_table.h"
#include "capture/state/allocations.h"

namespace gpuexpect::detail {

// There is one of each, which is never destroyed.
struct CudaFunction {
  Name name;
  const CallFacts* facts = nullptr;
  bool is_trivial = false;  // As IsTrivialCall says, or the plumbing of a launch.
};

// The driver calls, by id, that make or change a handle. What those show cannot be asked for later,
// so the tables in state/ must hear of them whether or not a tracker does.
const std::vector<bool>& HandleCalls();
// Tells those tables of a driver call's callback. Returns the memory that the call has changed.
std::vector<BlockChange> NoteHandles(CUpti_CallbackId id, const CUpti_CallbackData& data,
                                     bool is_tracked);

// Follows each thread's calls, and the stream captures that are open. The hold, the audit, the race
// finder and the counters derive from it. A runtime call has driver calls nested in it, and the
// *call* of a program is the outermost one. Every method runs on the thread that makes the CUDA
// call, and never for gpuexpect's own calls.
class CallTracker {
 public:
  CallTracker();
  virtual ~CallTracker() = default;
  CallTracker(const CallTracker&) = delete;
  CallTracker& operator=(const CallTracker&) = delete;

  // If not, it may still hear of some.
  [[nodiscard]] virtual bool WantsTrivialCalls() const { return true; }
  // Whether it is never destroyed, so that a callback need not keep it alive.
  [[nodiscard]] virtual bool LastsForGood() const { return false; }

  // Before callbacks begin to come, and again after each time that another tracker had them. It
  // forgets the calls and captures that were open.
  virtual void Restart();
  void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);
  virtual void OnModuleLoaded() {}
  virtual void OnStreamCreated(CUstream /*stream*/) {}
  virtual void OnContextDestroyed(CUcontext context) = 0;

  // From the start of a call that begins one, on any thread, to the end of the call that ends it.
  [[nodiscard]] bool HasOpenCapture() const { return has_open_capture_; }

 protected:
  // These come in the order in which they stand. A call has any number of the middle three.
  virtual void OnCallBegins(const CudaFunction& /*call*/, std::uint32_t /*correlation*/) {}
  virtual void OnNestedCallBegins(const CudaFunction& /*nested*/, std::uint32_t /*correlation*/) {}
  // For the call itself if it is the driver's, but not for one inside another driver call. There
  // the thread may hold the driver's locks.
  virtual void OnDriverCallBegins(const CudaFunction& /*call*/, const DriverCall& /*driver*/) {}
  virtual void OnDriverCallEnds(const CudaFunction& /*call*/, const DriverCall& /*driver*/,
                                Outcome /*outcome*/, const std::vector<BlockChange>& /*memory*/) {}
  // The outcome means nothing for the few calls that return no status. Those have no action.
  virtual void OnCallEnds(const CudaFunction& /*call*/, Outcome /*outcome*/) {}

 private:
  struct Nesting;

  Nesting& ThisThreadsNesting();
  void Enter(Nesting& thread, const CudaFunction& function, CUpti_CallbackId id,
             const CUpti_CallbackData& data, bool is_drivers);
  void Leave(Nesting& thread, const CUpti_CallbackData& data, bool is_drivers,
             const std::vector<BlockChange>& memory);
  // Returns whether that changed anything.
  bool SetCapturing(const DriverCall& call, bool is_capturing);

  std::atomic<std::uint64_t> start_;  // No other start of any tracker has this number.
  std::atomic<bool> has_open_capture_ = false;
  std::mutex captures_mutex_;
  std::set<StreamTable::Key> captures_;  // By the stream on which each began.
};

}  // namespace gpuexpect::detail
