#include "record/passes.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "analysis/waits.h"
#include "capture/capture.h"
#include "record/history.h"
#include "record/only_recording.h"
#include "record/sampling.h"

namespace gpuexpect::detail {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

// A call may take this many times as long as it did before, and still only be slow.
constexpr int kSlowFactor = 4;
constexpr nanoseconds kBasePatience = 100ms;
constexpr nanoseconds kPatienceWithoutWarmup = 1s;

// A stall with no known cause may be a slow call that happened to end just after the release.
bool IsInDoubt(const HostWait& wait) {
  return !wait.confirmed || wait.kind == WaitKind::kOther || wait.kind == WaitKind::kHostCode;
}

bool IsQueueFull(const HostWait& wait) { return wait.kind == WaitKind::kQueueFull; }

bool HasWait(const Pass& pass, bool (*predicate)(const HostWait&)) {
  const std::vector<HostWait> waits = FindWaits(pass);
  return std::any_of(waits.begin(), waits.end(), predicate);
}

// Equal for stalls at the same place in two passes.
auto PlaceOf(const Pass& pass, const Stall& stall) {
  std::vector<std::uint64_t> offsets;
  if (stall.call != kNone) {
    for (const SourceLocation& frame : *pass.calls[stall.call].stack)
      offsets.push_back(frame.offset);
  }
  return std::pair(stall.place, offsets);
}

void RequireRunsForProfiling(const RecordPlan& plan) {
  if (plan.once && (plan.counters || plan.sampling))
    throw Error("counters and samples take runs of their own, so they cannot be had with Once()");
  if (plan.sampling && (plan.cold || plan.warmup_passes == 0))
    throw Error(
        "code that loads in the held pass cannot be sampled, so WithSampling needs a warm-up");
}

// Gives each stall several times as long as it took. What was only slow now finishes in time.
Pass HoldAgain(Capture& capture, const Pass& first, nanoseconds patience) {
  std::set<decltype(PlaceOf(first, {}))> places;
  for (const Stall& stall : first.stalls) {
    if (stall.place == StallPlace::kBystander) continue;
    places.insert(PlaceOf(first, stall));
    patience = std::max(patience, kSlowFactor * nanoseconds(stall.resumed - stall.start));
  }
  Pass second = capture.RunHeld(PassKind::kHeld, patience);
  for (Stall& stall : second.stalls) stall.repeated = places.count(PlaceOf(second, stall)) != 0;
  return second;
}

}  // namespace

void RunWithoutTracing(const RecordPlan& plan, const Body& body) {
  const OnlyRecording only_recording;
  Capture([&body] { body.run(body.callable); }, plan.before_each).RunUntraced();
}

Trace RunPasses(const RecordPlan& plan, const Body& body) {
  RequireRunsForProfiling(plan);
  const OnlyRecording only_recording;
  const bool body_ran_before = History::Get().AddBody(body.identity);
  Capture capture([&body] { body.run(body.callable); }, plan.before_each);

  nanoseconds patience = kPatienceWithoutWarmup;
  const int warmup_passes = plan.cold || plan.once ? 0 : plan.warmup_passes;
  for (int pass = 0; pass < warmup_passes; ++pass) {
    patience = kBasePatience + kSlowFactor * capture.RunUntraced();
  }

  Pass held = capture.RunHeld(PassKind::kHeld, patience);
  // A second look at a first run would no longer see its first-use waits.
  if (warmup_passes > 0 && HasWait(held, &IsInDoubt)) held = HoldAgain(capture, held, patience);
  const bool kernels_ran_before = History::Get().AddKernels(held);
  if (plan.cold && (body_ran_before || kernels_ran_before)) {
    held.gaps.push_back(
        {GapKind::kCold,
         "this cold run is not the first: an earlier Record in this process ran the "
         "same code. Give the test a process of its own, as ctest does"});
  }

  Trace trace;
  trace.cold = warmup_passes == 0;
  const bool queue_was_full = HasWait(held, &IsQueueFull);
  trace.passes.push_back(std::move(held));
  if (!plan.once) {
    if (queue_was_full) trace.passes.push_back(capture.RunHeld(PassKind::kQueueCheck, patience));
    const auto add_timed_passes = [&](int count) {
      for (Pass& pass : capture.RunTimed(count, Calibrated::kYes))
        trace.passes.push_back(std::move(pass));
    };
    if (plan.timed_passes) {
      add_timed_passes(*plan.timed_passes);
    } else {
      const auto start = std::chrono::steady_clock::now();
      while (const int more = MorePasses(trace, std::chrono::steady_clock::now() - start))
        add_timed_passes(more);
    }
  }
  // Last, so that nothing they leave behind reaches a timed pass.
  if (plan.counters) capture.AddCounters(trace.passes.front());
  if (plan.sampling) capture.AddSamples(trace.passes.front());
  trace.device = CurrentDevice();
  return trace;
}

}  // namespace gpuexpect::detail
