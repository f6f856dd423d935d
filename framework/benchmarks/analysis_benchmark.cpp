// Order, overlap and critical path of a large generated trace, through the public queries.
#include <gpuexpect/core.h>

#include <algorithm>
#include <array>
#include <random>

#include "api/recording_access.h"
#include "measuring.h"

namespace {

namespace ge = gpuexpect;
using namespace gpuexpect::detail;

// Operations go to random streams. One in eight is a copy, one in eight first waits for another
// stream, and the host synchronises after every 10,000.
class Generator {
 public:
  ge::Recording Make(Index operations) && {
    pass_.kind = PassKind::kProgram;
    pass_.collected = EvidenceSet::All();
    pass_.streams.resize(kStreams, {StreamKind::kNonBlocking, 0, 0, ""});
    pass_.calls.reserve(operations * std::size_t{2});
    pass_.ops.reserve(operations);
    for (Index at = 0; at < operations; ++at) {
      const Index stream = Pick(kStreams);
      if (Pick(8) == 0) Follow(stream, Pick(kStreams));
      const bool is_end = at == 0 || at + 1 == operations;
      AddOp(stream,
            is_end ? Name(at == 0 ? "first()" : "last()") : kernels_.at(Pick(kernels_.size())),
            !is_end && Pick(8) == 0);
      if (at % 10'000 == 5'000) Synchronize();
    }
    Trace trace;
    trace.passes.push_back(std::move(pass_));
    return RecordingAccess::FromTrace(std::move(trace));
  }

 private:
  static constexpr Index kStreams = 32;

  Index Pick(std::size_t count) { return static_cast<Index>(random_() % count); }

  Call& AddCall(const Name& name, Action action, Index stream, Index event = kNone) {
    Call& call = pass_.calls.emplace_back();
    call.name = name;
    call.action = action;
    call.stream = stream;
    call.event = event;
    call.stack = stack_;
    call.start = now_;
    call.end = now_ += 3'000;
    return call;
  }

  void Follow(Index stream, Index leader) {
    AddCall(record_, Action::kRecordEvent, leader, leader);
    AddCall(wait_, Action::kWaitEvent, stream, leader);
    free_at_.at(stream) = std::max(free_at_.at(stream), free_at_.at(leader));
  }

  void AddOp(Index stream, const Name& kernel, bool is_copy) {
    AddCall(is_copy ? copy_ : launch_, is_copy ? Action::kCopy : Action::kLaunch, stream);
    Op& op = pass_.ops.emplace_back();
    op.call = SizeOf(pass_.calls) - 1;
    op.stream = stream;
    op.start = std::max(now_, free_at_.at(stream)) + 1'000;
    op.end = free_at_.at(stream) = op.start + 20'000 + Pick(200'000);
    if (is_copy) {
      op.kind = ge::OperationKind::kCopy;
      op.direction = ge::Direction::kHostToDevice;
      op.bytes = 1U << 20U;
    } else {
      op.name = kernel;
    }
  }

  void Synchronize() {
    Call& call = AddCall(synchronize_, Action::kSyncDevice, kNone);
    call.end = now_ = std::max(now_, *std::max_element(free_at_.begin(), free_at_.end()));
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): the same trace in every run.
  Pass pass_;
  Nanos now_ = 0;
  std::array<Nanos, kStreams> free_at_{};
  std::array<Name, 3> kernels_{Name("void lib::scale<float>(float*)"), Name("lib::sum(int*)"),
                               Name("lib::sort(int*)")};
  Name launch_{"cudaLaunchKernel"}, copy_{"cudaMemcpyAsync"}, record_{"cudaEventRecord"},
      wait_{"cudaStreamWaitEvent"}, synchronize_{"cudaDeviceSynchronize"};
  std::shared_ptr<const Stack> stack_ =
      std::make_shared<const Stack>(Stack{{"step.cu", 12, "lib::Step()", "app", 0}});
};

void Analyse(const ge::Recording& run) {
  const ge::Verdict ordered = run.HappensBefore(ge::Kernels("first"), ge::Kernels("last"));
  const double overlap = run.Overlap(ge::Copies(), ge::Kernels());
  if (!ordered || overlap == 0 || run.CriticalPath().empty())
    throw ge::Error("the analysis is wrong");
}

void MillionOperations(benchmark::State& state) {
  constexpr Index kOperations = 1'000'000;
  while (state.KeepRunning()) {
    state.counters["megabytes_with_trace"] =
        PeakMegabytesOf([] { Analyse(Generator().Make(kOperations)); });
    const ge::Recording large = Generator().Make(kOperations);
    const ge::Recording small = Generator().Make(kOperations / 10);
    std::vector<double> large_seconds;
    std::vector<double> small_seconds;
    for (int round = 0; round < 5; ++round) {
      large_seconds.push_back(SecondsOf([&] { Analyse(large); }));
      small_seconds.push_back(SecondsOf([&] { Analyse(small); }));
    }
    state.counters["seconds"] = Median(large_seconds);
    state.counters["over_a_tenth"] = Median(large_seconds) / Median(small_seconds);
  }
}
COMPARISON(MillionOperations);

}  // namespace
