#include "analysis/timing/inefficiencies.h"

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

// Nothing shorter than this, or than this share of the span, is worth a mention.
constexpr Nanos kLeastTime = 20'000;
constexpr Nanos kSpanShares = 10;

constexpr double kLowOverlap = 0.5;
constexpr double kLowConcurrency = 0.1;
// Half of what a pinned copy reaches over PCIe 3.0 x16, the slowest link in common use.
constexpr double kLowGigabytesPerSecond = 6;
constexpr std::size_t kMostGaps = 3;

std::optional<QueuedCopy> LongestQueuedCopy(const Schedule& schedule, Nanos least) {
  std::optional<QueuedCopy> longest;
  for (const Task& task : schedule.tasks) {
    const Constraint* binding = schedule.Binding(task);
    if (binding == nullptr || binding->cause != Cause::kCopyQueue) continue;
    Nanos ready = 0;
    for (const Constraint& other : schedule.After(task))
      ready = &other != binding ? std::max(ready, other.met) : ready;
    const Nanos time = task.start - ready;
    // Copies of one size take turns on the link whatever the program does.
    if (time >= least && time > 2 * (task.end - task.start) && (!longest || time > longest->time)) {
      longest = {task.op, schedule.tasks[binding->from].op, time};
    }
  }
  return longest;
}

std::vector<SlowCopies> FindSlowCopies(const Pass& pass, Nanos least) {
  std::vector<SlowCopies> found;
  for (const char* direction : {"copies:h2d", "copies:d2h"}) {
    const std::vector<Index> copies = Select(pass, ParseSelector(direction));
    const Nanos busy = BusyTime(pass, copies);
    if (busy < least) continue;
    SlowCopies slow{copies.front(), copies.size()};
    double bytes = 0;
    Nanos pageable_time = 0;
    for (const Index copy : copies) {
      const Op& op = pass.ops[copy];
      bytes += static_cast<double>(op.bytes);
      if (!op.TouchesPageable()) continue;
      pageable_time += op.end - op.start;
      slow.example = copy;
    }
    slow.mean_bytes = bytes / static_cast<double>(copies.size());
    slow.gigabytes_per_second = bytes / static_cast<double>(busy);
    slow.pageable = pageable_time >= least;
    if (slow.pageable || slow.gigabytes_per_second < kLowGigabytesPerSecond) found.push_back(slow);
  }
  return found;
}

std::optional<LowConcurrency> FindLowConcurrency(const Timeline& timeline, const Schedule& schedule,
                                                 Nanos least) {
  const Pass& pass = timeline.pass;
  std::map<Index, std::vector<Index>> by_stream;
  for (const Index op : Select(pass, ParseSelector("kernels")))
    by_stream[pass.ops[op].stream].push_back(op);
  std::multimap<Nanos, const std::vector<Index>*, std::greater<>> by_busy_time;
  for (const auto& entry : by_stream)
    by_busy_time.emplace(BusyTime(pass, entry.second), &entry.second);
  if (by_busy_time.size() < 2 || std::next(by_busy_time.begin())->first < least)
    return std::nullopt;
  const double concurrency = Median(ConcurrencySamples({&pass}, ParseSelector("kernels")));
  if (concurrency >= kLowConcurrency) return std::nullopt;
  const std::optional<LostOverlap> cause = FindLostOverlap(
      timeline, schedule, *by_busy_time.begin()->second, *std::next(by_busy_time.begin())->second);
  return cause ? std::optional(LowConcurrency{concurrency, *cause}) : std::nullopt;
}

std::vector<IdleGap> FindIdleGaps(const Pass& pass, const Schedule& schedule, Nanos least) {
  std::vector<Index> ops = Select(pass, {});
  std::sort(ops.begin(), ops.end(),
            [&](Index x, Index y) { return pass.ops[x].start < pass.ops[y].start; });
  std::vector<IdleGap> gaps;
  Nanos busy_until = pass.ops[ops.front()].start;
  for (const Index index : ops) {
    const Op& op = pass.ops[index];
    if (const Nanos time = op.start - busy_until; time >= least) {
      const Constraint& binding = *schedule.Binding(schedule.tasks[schedule.task_of_op[index]]);
      IdleGap gap{index, time,
                  binding.cause == Cause::kLaunch && binding.met > busy_until + (time / 2)};
      for (Index call = 0; call <= op.call; ++call) {
        const Nanos covered =
            std::min(pass.calls[call].end, op.start) - std::max(pass.calls[call].start, busy_until);
        if (covered > time / 2) gap.longest_call = call;
      }
      gaps.push_back(gap);
    }
    busy_until = std::max(busy_until, op.end);
  }
  std::stable_sort(gaps.begin(), gaps.end(),
                   [](const IdleGap& x, const IdleGap& y) { return x.time > y.time; });
  gaps.resize(std::min(gaps.size(), kMostGaps));
  return gaps;
}

}  // namespace

Inefficiencies FindInefficiencies(const Timeline& timeline, const Schedule& schedule,
                                  const std::vector<Index>& a, const std::vector<Index>& b) {
  const Pass& pass = timeline.pass;
  const auto span = static_cast<Nanos>(SpanSamples({&pass}, {}).front());
  const Nanos least = std::max(kLeastTime, span / kSpanShares);
  Inefficiencies found;
  const BusyTimes busy = MeasureOverlap(pass, a, b);
  if (std::min(busy.a, busy.b) >= kLeastTime && busy.Ratio() < kLowOverlap) {
    found.lost_overlap = FindLostOverlap(timeline, schedule, a, b);
  }
  if (!found.lost_overlap || found.lost_overlap->kind != AdviceKind::kQueuedBehindCopy) {
    found.queued_copy = LongestQueuedCopy(schedule, least);
  }
  found.slow_copies = FindSlowCopies(pass, least);
  found.low_concurrency = FindLowConcurrency(timeline, schedule, least);
  found.idle_gaps = FindIdleGaps(pass, schedule, least);
  return found;
}

}  // namespace gpuexpect::detail
