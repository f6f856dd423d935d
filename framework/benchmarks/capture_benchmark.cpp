// What recording costs, on a GPU. The sides that gpuexpect must not touch are measured first,
// before it attaches to CUPTI.
#include <gpuexpect/benchmark.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <utility>

#include "api/recording_access.h"
#include "bare_client.h"
#include "host_cost.h"
#include "kernels_under_test/chunked_pipeline.h"
#include "launch_loop.h"
#include "measuring.h"
#include "record/runner.h"
#include "verdict/baseline/check.h"

namespace {

namespace ge = gpuexpect;
using ge::detail::Calibrated;

constexpr int kPasses = 100;

// From the first call to the end of the last operation, which needs no tracing to see.
double SpanMicroseconds(workloads::ChunkedPipeline& pipeline) {
  return 1e6 * SecondsOf([&] {
           pipeline.Enqueue();
           workloads::Check(cudaDeviceSynchronize());
         });
}

struct Floors {
  workloads::ChunkedPipeline pipeline;
  double untraced_span_us = 0;
  double bare_pass_ms = 0;

  Floors() {
    std::vector<double> spans(kPasses);
    for (double& span : spans) span = SpanMicroseconds(pipeline);
    untraced_span_us = Median(spans);

    BareTracing::RegisterBuffers();
    bare_pass_ms = 1e3 * MedianSeconds(kPasses, [] {
                     const BareTracing tracing;
                     LaunchLoop(1);
                     WaitForLaunches();
                   });
  }
};
Floors* floors = nullptr;

void RecordAndJudge(const std::filesystem::path& baseline, ge::detail::BaselineMode mode) {
  const ge::Recording run = ge::Record([] { LaunchSpin(100); });
  ge::detail::BaselineRequest request;
  request.file = baseline;
  request.mode = mode;
  benchmark::DoNotOptimize(CheckBaseline(ge::detail::RecordingAccess::TraceOf(run), request));
  if (!run.Waits().empty() || run.KernelTime() + run.LaunchLatency() == ge::Duration())
    throw ge::Error("the recording is wrong");
}

// First, so that it also shows what the first Record of a process costs.
void WholeRecord(benchmark::State& state) {
  const std::filesystem::path baseline =
      std::filesystem::temp_directory_path() / ("gpuexpect-" + std::to_string(getpid()) + ".json");
  while (state.KeepRunning()) {
    state.counters["first_ms"] =
        1e3 * SecondsOf([&] { RecordAndJudge(baseline, ge::detail::BaselineMode::kUpdate); });
    state.counters["ms"] = 1e3 * MedianSeconds(21, [&] {
                             RecordAndJudge(baseline, ge::detail::BaselineMode::kCheck);
                           });
  }
  std::filesystem::remove(baseline);
}
COMPARISON(WholeRecord);

// Switching tracing on, the reference kernel, one launch, flushing, decoding and switching off.
void PassCost(benchmark::State& state) {
  const auto body = [] { LaunchLoop(1); };
  ge::Record(body);
  ge::detail::BodyRunner runner(body, {});
  while (state.KeepRunning()) {
    state.counters["ms"] = 1e3 * MedianSeconds(kPasses, [&] {
                             runner.RunTimed(Calibrated::kYes);
                             runner.TakeTimed();
                           });
    state.counters["bare_ms"] = floors->bare_pass_ms;
  }
}
COMPARISON(PassCost);

void Distortion(benchmark::State& state) {
  while (state.KeepRunning()) {
    std::vector<double> spans;
    ge::Record(ge::Options().Passes(kPasses),
               [&] { spans.push_back(SpanMicroseconds(floors->pipeline)); });
    const double span = Median({spans.end() - kPasses, spans.end()});
    state.counters["span_us"] = span;
    state.counters["over_untraced"] = span / floors->untraced_span_us;
  }
}
COMPARISON(Distortion);

// Each makes a stream and names a range that no other has.
void RecordMany(int first, int last) {
  for (int at = first; at < last; ++at) {
    const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(2), [&] {
      const workloads::Stream stream("made in the body");
      nvtxRangePushA(("step " + std::to_string(at)).c_str());
      LaunchLoop(1);
      nvtxRangePop();
    });
    if (run.Count(ge::Kernels().In("step *")) != 1) throw ge::Error("a recording is wrong");
  }
}

void TwoThousandRecordings(benchmark::State& state) {
  while (state.KeepRunning()) {
    int done = 0;
    for (const int count : {200, 1000, 2000}) {
      RecordMany(std::exchange(done, count), count);
      malloc_trim(0);
      state.counters["megabytes_at_" + std::to_string(count)] = StatusMegabytes("VmRSS");
    }
  }
}
COMPARISON(TwoThousandRecordings);

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 4 && argv[1] == std::string(kServeOption)) return ServeHostCosts(argv[2], argv[3]);
  benchmark::Initialize(&argc, argv);
  setenv("GPUEXPECT_DISABLE", "1", 1);  // While CUDA starts.
  Floors measured;
  unsetenv("GPUEXPECT_DISABLE");
  floors = &measured;
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
