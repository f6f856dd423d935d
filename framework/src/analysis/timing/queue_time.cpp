#include "analysis/timing/queue_time.h"

#include <algorithm>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "trace/evidence.h"
#include "trace/select.h"

namespace gpuexpect::detail {

Nanos QueueTime(const Schedule& schedule, Index op) {
  const Task& task = schedule.tasks[schedule.task_of_op[op]];
  Nanos ready = 0;
  for (const Constraint& constraint : schedule.After(task)) {
    // Waiting for a copy engine is queue time too.
    if (constraint.cause != Cause::kCopyQueue) ready = std::max(ready, constraint.met);
  }
  return task.start - ready;
}

QueueWait LongestQueueTime(const Trace& trace, const SelectorSpec& selector) {
  constexpr std::size_t kMostPasses = 15;  // Each takes a schedule of its own.
  Timeline timeline(trace);
  // Work that follows other work unseen would seem to be ready too early.
  RequireToRuleOut(timeline.graph.pass(), Question::kHappensBefore);
  const std::vector<Index> ops = SelectSome(timeline.graph.pass(), selector);
  std::vector<Samples> times(ops.size());
  for (const Pass* timed : TimedPasses(trace)) {
    if (times.front().size() == kMostPasses || !timeline.TakeTimesOf(*timed)) continue;
    const Schedule schedule(timeline);
    for (std::size_t at = 0; at < ops.size(); ++at)
      times[at].push_back(static_cast<double>(QueueTime(schedule, ops[at])));
  }
  QueueWait longest{ops.front()};
  for (std::size_t at = 0; at < ops.size(); ++at) {
    if (const double time = Median(times[at]); time > longest.time) longest = {ops[at], time};
  }
  return longest;
}

}  // namespace gpuexpect::detail
