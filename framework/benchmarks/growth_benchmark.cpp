// How the cost of making a baseline grows with the streams or the threads, when the host
// synchronises after each launch. The PyTorch importer gives every graph replay a stream of its
// own. And how the cost of looking for races grows with the launches.
#include "analysis/races/races.h"
#include "measuring.h"
#include "verdict/baseline/baseline_file.h"
#include "verdict/snapshot.h"

namespace {

using namespace gpuexpect::detail;

enum class Growing : std::uint8_t { kGraphReplays, kStreams, kThreads };

Trace Generate(Growing growing, Index steps) {
  const Name launch(growing == Growing::kGraphReplays ? "cudaGraphLaunch" : "cudaLaunchKernel");
  const Name synchronize(growing == Growing::kThreads ? "cudaStreamSynchronize"
                                                      : "cudaDeviceSynchronize");
  const Name kernel("step()");
  Trace trace;
  Pass& pass = trace.passes.emplace_back();
  pass.kind = PassKind::kProgram;
  pass.collected = EvidenceSet::All();
  pass.streams.resize(growing == Growing::kThreads ? 2 : steps,
                      {StreamKind::kNonBlocking, 0, 0, ""});
  for (Index step = 0; step < steps; ++step) {
    Call call;
    call.name = launch;
    call.action = growing == Growing::kGraphReplays ? Action::kGraphLaunch : Action::kLaunch;
    call.thread = growing == Growing::kThreads ? step : 0;
    call.stream = step % SizeOf(pass.streams);
    call.start = call.end = Nanos{20'000} * step;
    Op& op = pass.ops.emplace_back();
    op.name = kernel;
    op.call = SizeOf(pass.calls);
    op.stream = growing == Growing::kGraphReplays ? 0 : call.stream;
    op.start = call.end + 3'000;
    op.end = op.start + 3'000;
    pass.calls.push_back(call);

    call.name = synchronize;
    call.action = growing == Growing::kThreads ? Action::kSyncStream : Action::kSyncDevice;
    if (growing != Growing::kThreads) call.stream = kNone;
    call.end = op.end + 1'000;
    pass.calls.push_back(call);
  }
  return trace;
}

void TenTimesAsMany(benchmark::State& state, Growing growing) {
  constexpr Index kFew = 5'000;
  const auto snapshot = [&](Index steps) {
    return [=] {
      benchmark::DoNotOptimize(
          JsonText(WriteStructure(TakeSnapshot(Generate(growing, steps)).structure), 2));
    };
  };
  while (state.KeepRunning()) {
    const double few_megabytes = PeakMegabytesOf(snapshot(kFew));
    state.counters["memory_ratio"] = PeakMegabytesOf(snapshot(10 * kFew)) / few_megabytes;
    state.counters["time_ratio"] =
        MedianSeconds(5, snapshot(10 * kFew)) / MedianSeconds(5, snapshot(kFew));
  }
}

void TenTimesTheGraphReplays(benchmark::State& state) {
  TenTimesAsMany(state, Growing::kGraphReplays);
}
void TenTimesTheStreams(benchmark::State& state) { TenTimesAsMany(state, Growing::kStreams); }
void TenTimesTheThreads(benchmark::State& state) { TenTimesAsMany(state, Growing::kThreads); }

// Eight streams that never wait for each other all read one table, and write chunks of one block.
Pass UnorderedLaunches(Index launches) {
  constexpr std::uint64_t kChunk = 4096;
  const Name launch("cudaLaunchKernel");
  const auto table = std::make_shared<const ByteSet>(ByteSet{{0, kChunk}});
  Pass pass;
  pass.kind = PassKind::kRaces;
  pass.collected = EvidenceSet::All();
  pass.streams.resize(8, {StreamKind::kNonBlocking, 0, 0, ""});
  pass.blocks.push_back({kNone, gpuexpect::MemoryKind::kDevice, 0, kChunk * (launches + 1), 0});
  for (Index at = 0; at < launches; ++at) {
    Call& call = pass.calls.emplace_back();
    Op& op = pass.ops.emplace_back();
    call.name = launch;
    call.action = Action::kLaunch;
    call.stream = op.stream = at % SizeOf(pass.streams);
    op.call = at;
    const auto chunk = std::make_shared<const ByteSet>(ByteSet{{kChunk * (at + 1), kChunk}});
    pass.accesses.push_back({at, at, kNone, AccessKind::kRead, Unseen::kNothing, {}, 0, table});
    pass.accesses.push_back({at, at, kNone, AccessKind::kWrite, Unseen::kNothing, {}, 0, chunk});
  }
  return pass;
}

void TenTimesTheLaunchesThatMayRace(benchmark::State& state) {
  const auto seconds_for = [](Index launches) {
    const Pass pass = UnorderedLaunches(launches);
    return MedianSeconds(5, [&] { benchmark::DoNotOptimize(FindRaces(OrderGraph(pass))); });
  };
  while (state.KeepRunning()) {
    const double seconds = state.counters["seconds"] = seconds_for(200'000);
    state.counters["time_ratio"] = seconds / seconds_for(20'000);
  }
}

COMPARISON(TenTimesTheLaunchesThatMayRace);
COMPARISON(TenTimesTheGraphReplays);
COMPARISON(TenTimesTheStreams);
COMPARISON(TenTimesTheThreads);

}  // namespace
