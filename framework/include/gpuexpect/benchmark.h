// Google Benchmark with the GPU's own times. Link gpuexpect::benchmark. See docs/compare.md.
#pragma once

#include <benchmark/benchmark.h>
#include <gpuexpect/core.h>
#include <gpuexpect/detail/timed_runs.h>

#include <functional>
#include <string>

namespace gpuexpect {

// Where nothing can be recorded, skips the benchmark with the reason and returns true, or under
// GPUEXPECT_REQUIRE_GPU throws Error. Call it before any set-up that uses CUDA.
[[nodiscard]] inline bool SkipWithoutGpu(::benchmark::State& state) {
  const std::string error = detail::WhyNoTimedRuns();
  if (!error.empty()) state.SkipWithError(error.c_str());
  return !error.empty();
}

// Takes the place of the loop over `state`. An iteration is one run of `body`, and its time is how
// long the GPU was busy. Of the options, Warmup and BeforeEach apply. Missing evidence is treated
// as a missing GPU is.
inline void Benchmark(::benchmark::State& state, const Options& options,
                      const std::function<void()>& body) {
  while (state.KeepRunningBatch(state.max_iterations)) {
    const detail::TimedRuns runs = detail::TimeRuns(options, body, state.max_iterations);
    if (!runs.error.empty()) {
      state.SkipWithError(runs.error.c_str());
      return;
    }
    for (const double seconds : runs.gpu_seconds) state.SetIterationTime(seconds);
    for (const auto& [name, value] : runs.counters) state.counters[name] = value;
  }
}

inline void Benchmark(::benchmark::State& state, const std::function<void()>& body) {
  Benchmark(state, Options(), body);
}

}  // namespace gpuexpect

// BENCHMARK with manual time. Its minimum time counts only the GPU's, of which a small kernel takes
// a fiftieth of a pass, so the usual half second would take half a minute.
#define GPU_BENCHMARK(...) \
  BENCHMARK(__VA_ARGS__)->UseManualTime()->Unit(::benchmark::kMicrosecond)->MinTime(0.02)
