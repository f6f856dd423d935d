#pragma once

#include <memory>
#include <optional>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

// CUPTI's range profiler in one context, for one launch at a time. CUPTI runs the kernel several
// times, and puts the device's memory back in between. Not thread-safe.
class RangeProfiler {
 public:
  // Throws NoProfiling.
  explicit RangeProfiler(CUcontext context);
  ~RangeProfiler();
  RangeProfiler(const RangeProfiler&) = delete;
  RangeProfiler& operator=(const RangeProfiler&) = delete;

  // Both throw Error. Stop gives nothing unless exactly one kernel ran since Start.
  void Start();
  std::optional<LaunchCounters> Stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuexpect::detail
