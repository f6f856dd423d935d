// The process's samplers. CUPTI gives samples only for code that was loaded while sampling was
// enabled, and while it is, kernel tracing and the range profiler cannot be switched on. So in a
// process that will sample, each context has an idle sampler whenever no pass needs it gone.
// Thread-safe.
#pragma once

#include <cstdint>
#include <functional>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

// Whether PrepareForSampling has been called.
bool WillSample();

// Samples every context from its start, until FinishProgramSampling. `at_exit` is registered once
// CUPTI has loaded its own libraries, so that it runs before they are torn down.
void SampleWholeProgram(void (*at_exit)());
// The device must be idle.
void FinishProgramSampling(Pass& pass);

// For CUPTI's callbacks.
void SamplingOnContextCreated(CUcontext context);
void SamplingOnContextDestroyed(CUcontext context);
void SamplingOnModuleLoaded();

// Removes the idle samplers while it lives. One may exist at a time.
class SamplingPause {
 public:
  SamplingPause();
  ~SamplingPause();
  SamplingPause(const SamplingPause&) = delete;
  SamplingPause& operator=(const SamplingPause&) = delete;

  // Samples `context` while `run` runs, again and again until `enough` says so of the count so far,
  // and adds the samples or a gap to the pass. `prepare` comes before each run, unsampled. Both
  // leave the device idle.
  static void Sample(CUcontext context, std::uint32_t period, const std::function<void()>& prepare,
                     const std::function<void()>& run,
                     const std::function<bool(std::uint64_t)>& enough, Pass& pass);
};

}  // namespace gpuexpect::detail
