// Random programs on the GPU: no order that gpuexpect claims is contradicted by the timestamps.
#include <iostream>
#include <map>
#include <random>

#include "analysis/order/order_graph.h"
#include "api/recording_access.h"
#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"

namespace {

namespace detail = gpuexpect::detail;
using detail::Index;

struct Tally {
  std::size_t claims = 0;
  std::size_t contradictions = 0;
  std::size_t unordered_and_out_of_turn = 0;  // Shows that the timestamps could have objected.
};

// CUPTI can stamp the end of a graph node a microsecond late, after its successor has started. So
// the graph's kernels also time themselves, and order inside one launch is checked against that.
constexpr std::size_t kGraphNodes = 3;
struct Stamps {
  long long start[kGraphNodes];
  long long end[kGraphNodes];
};
struct StampLog {
  std::size_t launches[kGraphNodes];
  Stamps entries[256];
};

__global__ void timed_spin(std::size_t node, long long nanoseconds, StampLog* log) {
  const long long start = GpuNow();
  Stamps& entry = log->entries[log->launches[node]++];
  while (GpuNow() - start < nanoseconds) {
  }
  entry.start[node] = start;
  entry.end[node] = GpuNow();
}

// With one thread, every pass has the same operations at the same positions. `stamps` ends with the
// graph launches of the recorded passes.
void CheckClaims(const detail::Trace& trace, const std::vector<Stamps>& stamps, Tally& tally) {
  const detail::Pass& held = trace.passes.front();
  const detail::OrderGraph graph(held);
  std::map<Index, std::size_t> launches;  // The position of each graph launch, by call.
  for (const detail::Op& op : held.ops) {
    if (op.node != detail::kNone) launches.emplace(op.call, launches.size());
  }
  const auto in_turn = [&](std::size_t pass, Index a, Index b) {
    const std::vector<detail::Op>& ops = trace.passes[pass].ops;
    if (held.ops[a].call != held.ops[b].call) return ops.at(a).end <= ops.at(b).start;
    const Stamps& launch =
        stamps.at(stamps.size() - ((trace.passes.size() - pass) * launches.size()) +
                  launches.at(held.ops[a].call));
    return launch.end[ops.at(a).node] <= launch.start[ops.at(b).node];
  };
  for (Index a = 0; a < detail::SizeOf(held.ops); ++a) {
    const std::vector<bool> after =
        FromNode(graph, graph.NodeOfOp(a), detail::Certainty::kGuaranteed);
    for (Index b = a + 1; b < detail::SizeOf(held.ops); ++b) {
      const bool claimed = after[graph.NodeOfOp(b)];
      tally.claims += claimed ? 1 : 0;
      for (std::size_t pass = 0; pass < trace.passes.size(); ++pass) {
        if (!in_turn(pass, a, b))
          ++(claimed ? tally.contradictions : tally.unordered_and_out_of_turn);
      }
    }
  }
}

class RandomPrograms : public Scene {
 protected:
  void Step(std::mt19937& random) {
    cudaStream_t stream = streams_[random() % streams_.size()];
    cudaEvent_t event = events_[random() % events_.size()];
    const unsigned choice = random() % 32;
    if (choice < 12) {
      spin<<<1, 1, 0, stream>>>(static_cast<long long>(random() % 80'000));
    } else if (choice < 14) {
      Check(cudaMemcpyAsync(device_.data(), pinned_.data(), pinned_.bytes(), cudaMemcpyDefault,
                            stream));
    } else if (choice < 15) {
      Check(cudaMemsetAsync(device_.data(), 0, device_.bytes(), stream));
    } else if (choice < 21) {
      Check(cudaEventRecord(event, stream));
    } else if (choice < 27) {
      Check(cudaStreamWaitEvent(stream, event));
    } else if (choice < 29) {
      Check(cudaGraphLaunch(graph_.get(), stream));
    } else if (choice < 30) {
      Check(cudaLaunchHostFunc(stream, [](void* /*data*/) {}, nullptr));
    } else {
      Check(choice == 30 ? cudaStreamSynchronize(stream) : cudaEventSynchronize(event));
    }
  }

  Stream blocking_{"blocking", cudaStreamDefault};
  std::vector<cudaStream_t> streams_{a_, b_, c_, blocking_, cudaStreamLegacy, cudaStreamPerThread};
  std::vector<Event> events_{3};
  DeviceArray<StampLog> log_{1};
  ExecutableHandle graph_ = Instantiate(CaptureGraph(a_, [&] {
    timed_spin<<<1, 1, 0, a_>>>(0, 10'000, log_.data());
    Follow(b_, a_);
    timed_spin<<<1, 1, 0, a_>>>(1, 30'000, log_.data());
    timed_spin<<<1, 1, 0, b_>>>(2, 5'000, log_.data());
    Follow(a_, b_);
  }));
};

GPU_TEST_F(RandomPrograms, TimestampsContradictNoClaimedOrder) {
  Tally tally;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    log_.Write({StampLog{}});
    const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(2), [&] {
      std::mt19937 random(seed);
      Busy(a_);
      for (int step = 0; step < 24; ++step) Step(random);
    });
    ASSERT_GT(run.Span().count(), 0);  // Throws if records were lost or the passes differ.
    const StampLog log = log_.Read().front();
    CheckClaims(detail::RecordingAccess::TraceOf(run), {log.entries, log.entries + log.launches[0]},
                tally);
    ASSERT_EQ(tally.contradictions, 0U) << "seed " << seed;
  }
  std::cout << tally.claims << " claims; " << tally.unordered_and_out_of_turn
            << " unordered pairs ran out of turn\n";
  EXPECT_GT(tally.claims, 10'000U);
  EXPECT_GT(tally.unordered_and_out_of_turn, 1'000U);
}

}  // namespace
