#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// What gates and gpuexpect's own kernels need in one context.
struct GateResources {
  static constexpr std::size_t kWords = 16384;

  std::atomic<std::uint32_t>* words = nullptr;  // Never freed: the context can go at any time.
  CUdeviceptr device_words = 0;
  CUstream private_stream = nullptr;
  // Each is loaded on first use, and is null if that failed.
  std::optional<CUfunction> reference_kernel;
  std::optional<CUfunction> clock_kernel;
  CUfunction stamp_kernel = nullptr;  // With the clock kernel.
  std::optional<CUfunction> eviction_kernel;
  // For the reference copies, once they have been made.
  void* copied_on_host = nullptr;
  CUdeviceptr copied_on_device = 0;
  CUstream download_stream = nullptr;
  CUdevice device = 0;
  CUdeviceptr managed_byte = 0;  // Once page faults have been traced.
  std::uint32_t usual_mhz = 0;   // Of the GPU when it is cool, once that is known.
  bool recovers_fully = true;    // It has come all the way back to that whenever it was given time.
};

// The contexts and streams of this process that outlive a pass. Thread-safe.
class Registry {
 public:
  static Registry& Get();

  void AddContext(CUcontext context);
  void RemoveContext(CUcontext context);
  [[nodiscard]] std::vector<CUcontext> Contexts() const;

  // The context whose streams have the work that is being measured, or null. A framework makes it
  // current only for the length of each call.
  void SetWorkingContext(CUcontext context);
  [[nodiscard]] std::optional<CUdevice> WorkingDevice() const;
  // One on that device: `current` if it is, or else any, since a body may leave all its CUDA calls
  // to other threads. Null if there is no context.
  [[nodiscard]] CUcontext ContextForMeasuring(CUcontext current) const;

  [[nodiscard]] std::optional<GateResources> FindGates(CUcontext context) const;
  void SetGates(CUcontext context, const GateResources& gates);

  void AddStream(StreamId id, const Stream& stream);
  // A destroyed stream keeps the name it had, since its records may still be unread.
  void StreamDestroyed(std::uint64_t handle);
  // While no recording needs them, destroyed streams are dropped at once.
  void KeepDestroyedStreams(bool keep);
  // A stream never seen before has only its context filled in.
  [[nodiscard]] Stream FindStream(StreamId id) const;

 private:
  struct KnownStream {
    Stream stream;
    bool destroyed = false;
  };

  mutable std::mutex mutex_;
  std::map<CUcontext, std::optional<GateResources>> contexts_;
  std::map<StreamId, KnownStream> streams_;
  std::map<std::uint64_t, StreamId> live_handles_;
  bool keep_destroyed_ = false;
  std::optional<CUdevice> working_device_;
};

// ContextForMeasuring, with the calling thread's.
CUcontext BodyContext();

}  // namespace gpuexpect::detail
