#include "analysis/schedule.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

namespace gpuexpect::detail {
namespace {

// Two copy engines hand over with a short gap.
constexpr Nanos kHandOver = 20'000;

class TaskBuilder {
 public:
  TaskBuilder(const Timeline& timeline, Schedule& schedule)
      : pass_(timeline.pass), schedule_(schedule) {
    for (const DirectEdge& edge : schedule.edges) {
      if (edge.to_call != kNone) awaited_.emplace(edge.to_call, edge.from);
      // Order through the host is the call's to pass on.
      if (edge.to != kNone && edge.through != EdgeKind::kHostWait)
        follows_.emplace(edge.to, edge.from);
    }
    for (const HostWait& wait : timeline.waits)
      seen_waits_.emplace(timeline.CallOf(wait), wait.device_wide);
  }

  void Build() {
    schedule_.task_of_op.assign(pass_.ops.size(), kNone);
    Index op = 0;
    for (Index call = 0; call < SizeOf(pass_.calls); ++call) {
      const Index first_op = op;
      while (op < SizeOf(pass_.ops) && pass_.ops[op].call == call) ++op;
      if (!pass_.calls[call].out_of_scope) AddCall(call, first_op, op);
    }
  }

 private:
  Index Add(Task task) {
    schedule_.tasks.push_back(std::move(task));
    return SizeOf(schedule_.tasks) - 1;
  }

  void After(Index op, Nanos latest, Cause cause, Task& task) const {
    const Index from = schedule_.task_of_op[op];
    if (from != kNone) task.after.push_back({from, std::min(pass_.ops[op].end, latest), cause});
  }

  void AddCall(Index index, Index first_op, Index last_op) {
    const Call& call = pass_.calls[index];
    const auto seen_wait = seen_waits_.find(index);
    const bool waits = seen_wait != seen_waits_.end() || awaited_.count(index) != 0;
    Task entry{index, kNone, call.start, waits ? call.start : call.end, {}};
    Index& previous = last_task_of_thread_.try_emplace(call.thread, kNone).first->second;
    if (previous != kNone) entry.after.push_back({previous, call.start, Cause::kProgram});
    previous = Add(std::move(entry));

    const Index finishing_last = finishing_last_;
    for (Index op = first_op; op < last_op; ++op) AddOp(op, previous);
    if (!waits) return;

    Task exit{index, kNone, call.start, call.end, {{previous, call.start, Cause::kProgram}}};
    const auto [first, last] = awaited_.equal_range(index);
    for (auto awaited = first; awaited != last; ++awaited)
      After(awaited->second, call.end, Cause::kOperation, exit);
    if (seen_wait != seen_waits_.end()) {
      // Such a wait is no guarantee, so it counts only where the times agree.
      const Index op = seen_wait->second    ? finishing_last
                       : first_op < last_op ? last_op - 1
                                            : kNone;
      if (op != kNone && pass_.ops[op].end <= call.end + kClockTolerance)
        After(op, call.end, Cause::kOperation, exit);
    }
    exit.start = exit.Binding()->met;
    previous = Add(std::move(exit));
  }

  void AddOp(Index index, Index launch) {
    const Op& op = pass_.ops[index];
    Task task{op.call,
              index,
              op.start,
              op.end,
              {{launch, std::min(schedule_.tasks[launch].end, op.start), Cause::kLaunch}}};
    const auto [first, last] = follows_.equal_range(index);
    for (auto earlier = first; earlier != last; ++earlier)
      After(earlier->second, op.start, Cause::kOperation, task);
    if (op.kind == OperationKind::kCopy) {
      std::multimap<Nanos, Index>& copies = copies_by_end_[op.direction];
      const auto later = copies.upper_bound(op.start + kClockTolerance);
      if (later != copies.begin()) {
        const auto [end, ahead] = *std::prev(later);
        if (op.start - end <= kHandOver && end > task.Binding()->met + kHandOver &&
            pass_.ops[ahead].start < op.start) {
          After(ahead, op.start, Cause::kCopyQueue, task);
        }
      }
      copies.emplace(op.end, index);
    }
    schedule_.task_of_op[index] = Add(std::move(task));
    if (finishing_last_ == kNone || op.end > pass_.ops[finishing_last_].end)
      finishing_last_ = index;
  }

  const Pass& pass_;
  Schedule& schedule_;
  std::multimap<Index, Index> follows_;  // By operation.
  std::multimap<Index, Index> awaited_;  // By call.
  std::map<Index, bool> seen_waits_;     // By call: whether it is for the whole device.
  std::map<std::uint32_t, Index> last_task_of_thread_;
  std::map<Direction, std::multimap<Nanos, Index>> copies_by_end_;
  Index finishing_last_ = kNone;  // Of the operations so far.
};

void FindSlack(std::vector<Task>& tasks, Nanos end) {
  for (Task& task : tasks) task.slack = std::max<Nanos>(0, end - task.end);
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    const Constraint* binding = task->Binding();
    for (const Constraint& constraint : task->after) {
      Nanos& slack = tasks[constraint.from].slack;
      slack = std::min(slack, task->slack + binding->met - constraint.met);
    }
  }
}

std::vector<Stretch> WalkBack(const std::vector<Task>& tasks, Index last) {
  std::vector<Stretch> path;
  Nanos until = tasks[last].end;
  const auto add = [&](Index task, bool before, Nanos from) {
    if (from < until) path.push_back({task, before, until - from});
    until = std::min(until, from);
  };
  for (Index at = last;;) {
    add(at, /*before=*/false, tasks[at].start);
    const Constraint* binding = tasks[at].Binding();
    if (binding == nullptr) break;
    add(at, /*before=*/true, std::min(binding->met, tasks[binding->from].end));
    at = binding->from;
  }
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace

const Constraint* Task::Binding() const {
  const auto last =
      std::max_element(after.begin(), after.end(),
                       [](const Constraint& a, const Constraint& b) { return a.met < b.met; });
  return last != after.end() ? &*last : nullptr;
}

Schedule::Schedule(const Timeline& timeline) : edges(FindDirectEdges(timeline.graph)) {
  TaskBuilder(timeline, *this).Build();
  // A thread that submits nothing, such as NCCL's watchdog, does not decide when the run ends.
  std::set<std::uint32_t> submitting;
  for (const Op& op : timeline.pass.ops) submitting.insert(timeline.pass.calls[op.call].thread);
  const auto rank = [&](const Task& task) {
    return std::pair(submitting.count(timeline.pass.calls[task.call].thread), task.end);
  };
  const auto last = std::max_element(
      tasks.begin(), tasks.end(), [&](const Task& a, const Task& b) { return rank(a) < rank(b); });
  FindSlack(tasks, last->end);
  critical_path = WalkBack(tasks, static_cast<Index>(last - tasks.begin()));
}

}  // namespace gpuexpect::detail
