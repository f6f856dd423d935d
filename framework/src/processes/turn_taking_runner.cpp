#include "processes/turn_taking_runner.h"

#include <algorithm>
#include <utility>

#include "processes/turns.h"

namespace gpuexpect::detail {

HeldRun TurnTakingRunner::RunHeld(const HoldPlan& plan) {
  EndTiming();
  return runner_.RunHeld(plan);
}

void TurnTakingRunner::RunTimed(Calibrated calibrated) {
  // The first pass of a turn finds the caches as the other side left them. It is too small a part
  // of the turn to reach the middle half of the samples.
  constexpr int kPassesInATurn = 5;
  if (timed_passes_++ % kPassesInATurn == 0) Say(Says::kTurn);
  runner_.RunTimed(calibrated);
}

void TurnTakingRunner::AddCounters(Pass& held) {
  EndTiming();
  runner_.AddCounters(held);
}

void TurnTakingRunner::AddSamples(Pass& held) {
  EndTiming();
  runner_.AddSamples(held);
}

void TurnTakingRunner::EndTiming() {
  if (std::exchange(timed_passes_, 0) > 0) Say(Says::kTimed);
}

bool HasPassesForOnePair(const Trace& trace, std::size_t /*least_samples*/) {
  constexpr int kPassesIfTheGpuSetsThePace = 20;
  constexpr int kPassesIfTheHostMay = 60;  // Its times scatter far more.
  constexpr Nanos kEnoughTime = 20'000'000;
  int passes = 0;
  Nanos time = 0;
  Nanos host_time = 0;
  for (const Pass& pass : trace.passes) {
    if (pass.kind != PassKind::kTimed) continue;
    ++passes;
    Nanos length = pass.conditions.host_time;
    for (const Op& op : pass.ops) length = std::max(length, op.end);
    time += length;
    host_time += pass.conditions.host_time;
  }
  return time >= kEnoughTime ||
         passes >= (4 * host_time < time ? kPassesIfTheGpuSetsThePace : kPassesIfTheHostMay);
}

}  // namespace gpuexpect::detail
