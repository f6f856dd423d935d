#pragma once

#include "record/runner.h"

namespace gpuexpect::detail {

// Under `gpuexpect compare`, gives the GPU to the other side after every few timed passes.
class TurnTakingRunner final : public Runner {
 public:
  // `runner` must outlive it.
  explicit TurnTakingRunner(Runner& runner) : runner_(runner) {}

  std::chrono::nanoseconds RunUntraced() override { return runner_.RunUntraced(); }
  HeldRun RunHeld(const HoldPlan& plan) override;
  void RunTimed(Calibrated calibrated) override;
  std::vector<Pass> TakeTimed() override { return runner_.TakeTimed(); }
  void AddCounters(Pass& held) override;
  void AddSamples(Pass& held) override;

  // Waits for the other side's last timed pass, which whatever comes next could disturb.
  void EndTiming();

 private:
  Runner& runner_;
  int timed_passes_ = 0;
};

// The SteadinessTest of a comparison, which gains more from another pair of processes than from
// many passes in this one.
bool HasPassesForOnePair(const Trace& trace, std::size_t least_samples);

}  // namespace gpuexpect::detail
