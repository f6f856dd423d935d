#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "capture/calls/call_tracker.h"
#include "capture/profile/range_profiler.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {

// Has the range profiler count each kernel that the body launches, and nothing else: left on, it
// also counts some copies, and some nodes of a graph, without saying which.
class LaunchCounter : public CallTracker {
 public:
  // Throws NoProfiling.
  explicit LaunchCounter(CUcontext context) : context_(context), profiler_(context) {}

  void OnContextDestroyed(CUcontext context) override;

  // Adds the launches since the last time to the held pass, as `run`. The n-th launch of a kernel
  // goes with that kernel's n-th operation, so one that ran more or less often gets a gap instead.
  void AddTo(Pass& held, Index run);

 private:
  struct Launch {
    Name kernel;
    std::optional<LaunchCounters> counters;
  };

  void OnDriverCallBegins(const CudaFunction& call, const DriverCall& driver) override;
  void OnDriverCallEnds(const CudaFunction& call, const DriverCall& driver, Outcome outcome,
                        const std::vector<BlockChange>& memory) override;

  CUcontext context_;
  std::mutex mutex_;  // Held from a launch's entry to its exit, so that launches take turns.
  std::optional<RangeProfiler> profiler_;
  bool started_ = false;
  NameTable names_{&Demangle};
  std::vector<Launch> launches_;
  std::string problem_;
};

}  // namespace gpuexpect::detail
