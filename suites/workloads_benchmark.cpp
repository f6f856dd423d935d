#include <gpuexpect/benchmark.h>

#include "kernels_under_test/chunked_pipeline.h"
#include "kernels_under_test/reduction.h"

namespace {

namespace ge = gpuexpect;

void Pipeline(benchmark::State& state) {
  if (ge::SkipWithoutGpu(state)) return;
  workloads::ChunkedPipeline pipeline;
  ge::Benchmark(state, [&] { pipeline.Enqueue(); });
}
GPU_BENCHMARK(Pipeline);

void Reduction(benchmark::State& state) {
  if (ge::SkipWithoutGpu(state)) return;
  const workloads::Stream stream("reduction");
  workloads::Reduction reduction(static_cast<std::size_t>(state.range(0)));
  ge::Benchmark(state, [&] { reduction.Enqueue(stream); });
  state.SetBytesProcessed(state.iterations() * state.range(0) *
                          std::int64_t{sizeof(std::uint32_t)});
}
GPU_BENCHMARK(Reduction)->Arg(1000)->Arg(16'000'000);

}  // namespace
