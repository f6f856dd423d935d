#include "record/passes.h"

#include <algorithm>
#include <utility>

#include "analysis/timing/disturbance.h"
#include "analysis/waits/waits.h"
#include "record/deadlock.h"
#include "record/doubt.h"
#include "record/early_work.h"
#include "record/only_recording.h"
#include "record/periods.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/recurring.h"

namespace gpuexpect::detail {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

// The body may take this many times as long as its warm-up did, and still only be slow.
constexpr int kSlowFactor = 4;
constexpr nanoseconds kBasePatience = 100ms;
// Not a round figure, so that a sleep is unlikely to end just as the gates open.
constexpr nanoseconds kPatienceWithoutWarmup = 1007ms;

// With no second pass to check a full launch queue, gates must not fill it.
constexpr std::size_t kGatesAfterEventsInOneRun = 64;

bool FilledTheQueue(const Pass& pass) {
  const std::vector<HostWait> waits = FindWaits(pass);
  return std::any_of(waits.begin(), waits.end(),
                     [](const HostWait& wait) { return wait.kind == WaitKind::kQueueFull; });
}

bool AllocatesInATimedPass(const Trace& trace) {
  const auto allocates = [](const Call& call) { return FactsOf(call).role == Role::kAllocate; };
  return std::any_of(trace.passes.begin(), trace.passes.end(), [&](const Pass& pass) {
    return pass.kind == PassKind::kTimed &&
           std::any_of(pass.calls.begin(), pass.calls.end(), allocates);
  });
}

int WarmupPasses(const RecordPlan& plan) { return plan.cold || plan.once ? 0 : plan.warmup_passes; }

}  // namespace

HoldPlan PlanWithoutWarmup() {
  HoldPlan plan;
  plan.patience = kPatienceWithoutWarmup.count();
  plan.on_deadlock = &EndDeadlockedProcess;
  return plan;
}

HoldPlan PlanForOneRun() {
  HoldPlan plan = PlanWithoutWarmup();
  plan.most_gates_after_events = kGatesAfterEventsInOneRun;
  return plan;
}

PassSequence::PassSequence(const RecordPlan& plan, Runner& runner, SteadinessTest is_steady)
    : plan_(plan),
      runner_(runner),
      is_steady_(std::move(is_steady)),
      // Counters and samples come last, so that nothing they leave behind reaches a timed pass.
      stages_{&PassSequence::WarmUp,
              &PassSequence::Hold,
              &PassSequence::Confirm,
              &PassSequence::HoldRunsOnEnd,
              &PassSequence::CheckQueue,
              &PassSequence::Settle,
              &PassSequence::Time,
              &PassSequence::FollowMemory,
              &PassSequence::FollowDifferences,
              &PassSequence::SearchForWaits,
              &PassSequence::Count,
              &PassSequence::Sample},
      hold_plan_(plan.once ? PlanForOneRun() : PlanWithoutWarmup()) {
  if (plan.once && (plan.counters || plan.sampling))
    throw Error(
        std::string("counters and samples take runs of their own, so they cannot be had with ") +
        Spelt("Once()", "once=True"));
  if (plan.sampling && (plan.cold || plan.warmup_passes == 0))
    throw Error(std::string("code that loads in the held pass cannot be sampled, so ") +
                Spelt("WithSampling", "sampling") + " needs a warm-up");
  trace_.cold = WarmupPasses(plan) == 0;
  trace_.passes.emplace_back();  // For the held pass.
}

bool PassSequence::Step() {
  for (; !stages_.empty(); stages_.pop_front(), steps_in_stage_ = 0) {
    if (!(this->*stages_.front())()) continue;
    ++steps_in_stage_;
    return true;
  }
  return false;
}

bool PassSequence::WarmUp() {
  if (steps_in_stage_ == WarmupPasses(plan_)) return false;
  hold_plan_.patience = (kBasePatience + kSlowFactor * runner_.RunUntraced()).count();
  hold_plan_.warm = true;
  return true;
}

bool PassSequence::Hold() {
  if (steps_in_stage_ > 0) return false;
  HoldPlan plan = hold_plan_;
  plan.hurries = plan.warm;
  plan.traces_paging = trace_.cold;
  held_ = runner_.RunHeld(plan);
  return true;
}

bool PassSequence::Confirm() {
  // A second look at a first run would no longer see its first-use waits.
  const auto plan =
      steps_in_stage_ == 0 && hold_plan_.warm ? PlanToConfirm(hold_plan_, held_) : std::nullopt;
  if (!plan) return false;
  HeldRun second = runner_.RunHeld(*plan);
  MarkRepeatedStalls(held_, second);
  held_ = std::move(second);
  return true;
}

bool PassSequence::HoldRunsOnEnd() {
  // A body that is reset before each run may not be able to run twice without that.
  const auto plan = steps_in_stage_ == 0 && hold_plan_.warm && !plan_.before_each
                        ? PlanForEarlierRunsWork(hold_plan_, held_)
                        : std::nullopt;
  if (!plan) return false;
  AddPollsForEarlierRuns(runner_.RunHeld(*plan), held_);
  return true;
}

bool PassSequence::CheckQueue() {
  if (steps_in_stage_ > 0 || plan_.once) return false;
  Settling& settling = settling_.emplace(held_, hold_plan_);
  if (!FilledTheQueue(held_.pass)) return false;
  HoldPlan plan = hold_plan_;
  plan.kind = PassKind::kQueueCheck;
  plan.only_gates = held_.useful_gates;
  HeldRun check = runner_.RunHeld(plan);
  trace_.passes.push_back(check.pass);
  // If it was only tracing and gates that filled it, no wait needed the work that made room.
  if (!FilledTheQueue(check.pass)) settling.ContinueFrom(plan, std::move(check));
  return true;
}

bool PassSequence::Settle() {
  if (steps_in_stage_ == 0) {
    // Later runs cannot show what only a first run waits for.
    if (trace_.cold) AddGapForEarlyWork(held_, settling_ ? OwnWork::kExcused : OwnWork::kCounts);
    if (settling_ && !WhyMissing(held_.pass, Evidence::kWaits))
      settling_->AddStreams(StreamsWithEarlyWork(held_, OwnWork::kCounts));
  }
  if (const std::optional<HoldPlan> plan = settling_ ? settling_->Next() : std::nullopt;
      plan && settling_) {
    settling_->Add(runner_.RunHeld(*plan));
    return true;
  }
  trace_.passes.front() = std::move(held_.pass);
  return false;
}

int PassSequence::MoreTimedPasses() const {
  if (plan_.once) return 0;
  const auto done = static_cast<int>(PassesOfKind(trace_, PassKind::kTimed).size());
  return plan_.timed_passes ? *plan_.timed_passes - done
                            : MorePasses(trace_, time_in_timed_passes_, is_steady_);
}

bool PassSequence::Time() {
  const auto start = std::chrono::steady_clock::now();
  if (timed_passes_due_ == 0) timed_passes_due_ = MoreTimedPasses();
  if (timed_passes_due_ == 0) return false;
  runner_.RunTimed(Calibrated::kYes);
  if (--timed_passes_due_ == 0) {
    for (Pass& pass : runner_.TakeTimed()) trace_.passes.push_back(std::move(pass));
  }
  time_in_timed_passes_ += std::chrono::steady_clock::now() - start;
  if (timed_passes_due_ > 0 || timed_again_) return true;
  const Passes timed = PassesOfKind(trace_, PassKind::kTimed);
  if (WhyDisturbed(timed)) {
    trace_.passes.resize(trace_.passes.size() - timed.size());
    time_in_timed_passes_ = {};
    timed_again_ = true;
  }
  return true;
}

bool PassSequence::FollowMemory() {
  // A cold recording is asked about its first run.
  if (trace_.cold) return false;
  if (steps_in_stage_ == 0) {
    period_ = RunsToMeetEveryDifference(PassesOfKind(trace_, PassKind::kTimed));
    if (!period_ && trace_.passes.front().memory.empty() && !held_.has_managed_memory &&
        !AllocatesInATimedPass(trace_))
      return false;
  } else {
    // A pool can grow once by chance, when a free on another stream comes late.
    const std::vector<MemoryChange>& changes = trace_.passes.back().memory;
    const auto grew = [](const MemoryChange& change) { return change.pool_growth > 0; };
    if (steps_in_stage_ > 1 || std::none_of(changes.begin(), changes.end(), grew)) return false;
    trace_.passes.pop_back();
  }
  HoldPlan plan = hold_plan_;
  plan.kind = PassKind::kMemory;
  plan.traces_paging = true;
  trace_.passes.push_back(runner_.RunHeld(plan).pass);
  return true;
}

bool PassSequence::FollowDifferences() {
  if (!period_) return false;
  const Passes followed = PassesOfKind(trace_, PassKind::kMemory);
  // If a whole period is regular, the timed passes only saw caches fill.
  if (followed.size() == 2 * *period_ ||
      (followed.size() == *period_ && !RunsToMeetEveryDifference(followed)))
    return false;
  HoldPlan plan = hold_plan_;
  plan.kind = PassKind::kMemory;
  trace_.passes.push_back(runner_.RunHeld(plan).pass);
  return true;
}

bool PassSequence::SearchForWaits() {
  if (trace_.cold || FindPass(trace_, PassKind::kTimed) == nullptr) return false;
  WaitSearch& search =
      wait_search_ ? *wait_search_ : wait_search_.emplace(trace_, held_.sites, hold_plan_);
  const std::optional<HoldPlan> plan = search.Next();
  if (!plan) return false;
  if (std::optional<Pass> pass = search.Add(runner_.RunHeld(*plan)))
    trace_.passes.push_back(std::move(*pass));
  return true;
}

bool PassSequence::Count() {
  if (steps_in_stage_ > 0 || !plan_.counters) return false;
  runner_.AddCounters(trace_.passes.front());
  return true;
}

bool PassSequence::Sample() {
  if (steps_in_stage_ > 0 || !plan_.sampling) return false;
  runner_.AddSamples(trace_.passes.front());
  return true;
}

void RunWithoutTracing(const RecordPlan& plan, const Body& body) {
  const OnlyRecording only_recording;
  BodyRunner([&body] { body.run(body.callable); }, plan).RunUntraced();
}

}  // namespace gpuexpect::detail
