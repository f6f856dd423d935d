// Which passes Record runs.
#pragma once

#include <gpuexpect/record.h>

#include <chrono>
#include <deque>
#include <optional>

#include "record/runner.h"
#include "record/sampling.h"
#include "record/settling.h"
#include "record/wait_search.h"

namespace gpuexpect::detail {

// The passes of one recording, one at a time, so that two recordings can take turns.
class PassSequence {
 public:
  // `plan` and `runner` must outlive it. Throws Error if the plan's options do not go together.
  PassSequence(const RecordPlan& plan, Runner& runner, SteadinessTest is_steady);
  PassSequence(const PassSequence&) = delete;
  PassSequence& operator=(const PassSequence&) = delete;

  // Runs one pass, or for counters and samples a few. Returns false, having run
  // nothing, when the recording is complete.
  bool Step();
  // After that. It has no device.
  Trace Take() { return std::move(trace_); }

 private:
  // Each returns false if it has nothing more to run.
  bool WarmUp();
  bool Hold();
  bool Confirm();
  bool HoldRunsOnEnd();
  bool CheckQueue();
  bool Settle();
  bool Time();
  bool FollowMemory();
  bool FollowDifferences();
  bool SearchForWaits();
  bool Count();
  bool Sample();

  [[nodiscard]] int MoreTimedPasses() const;

  const RecordPlan& plan_;
  Runner& runner_;
  SteadinessTest is_steady_;
  std::deque<bool (PassSequence::*)()> stages_;
  int steps_in_stage_ = 0;

  HoldPlan hold_plan_;
  HeldRun held_;
  std::optional<Settling> settling_;
  int timed_passes_due_ = 0;
  bool timed_again_ = false;
  std::chrono::nanoseconds time_in_timed_passes_{};
  std::optional<std::size_t> period_;  // In runs, if the timed passes differ.
  std::optional<WaitSearch> wait_search_;
  Trace trace_;
};

// Runs the body once, for when another tool holds CUPTI.
void RunWithoutTracing(const RecordPlan& plan, const Body& body);

// For a body whose first run counts.
HoldPlan PlanWithoutWarmup();
// For one that has no second run either.
HoldPlan PlanForOneRun();

}  // namespace gpuexpect::detail
