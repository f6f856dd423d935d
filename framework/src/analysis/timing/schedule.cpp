#include "analysis/timing/schedule.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "trace/dependent_launches.h"

namespace gpuexpect::detail {
namespace {

// Two copy engines hand over with a short gap.
constexpr Nanos kHandOver = 20'000;

// The operations that each operation, or each call, comes after.
class Predecessors {
 public:
  void Add(Index later, Index op) { pairs_.emplace_back(later, op); }
  void Sort() { std::sort(pairs_.begin(), pairs_.end()); }

  // `later` must rise from one call to the next.
  Slice<std::pair<Index, Index>> Of(Index later) {
    while (next_ < pairs_.size() && pairs_[next_].first < later) ++next_;
    const std::size_t first = next_;
    while (next_ < pairs_.size() && pairs_[next_].first == later) ++next_;
    return {pairs_.data() + first, pairs_.data() + next_};
  }

 private:
  std::vector<std::pair<Index, Index>> pairs_;
  std::size_t next_ = 0;
};

class TaskBuilder {
 public:
  TaskBuilder(const Timeline& timeline, Schedule& schedule)
      : pass_(timeline.pass), schedule_(schedule) {
    for (const DirectEdge& edge : schedule.edges) {
      if (edge.to_call != kNone) awaited_.Add(edge.to_call, edge.from);
      // Order through the host is the call's to pass on.
      if (edge.to != kNone && edge.through != EdgeKind::kHostWait) follows_.Add(edge.to, edge.from);
    }
    for (const auto& [primary, dependent] : FindDependentLaunches(pass_)) {
      if (pass_.ops[primary].end <= pass_.ops[dependent].start) follows_.Add(dependent, primary);
    }
    awaited_.Sort();
    follows_.Sort();
    for (const HostWait& wait : timeline.waits)
      seen_waits_.emplace(timeline.CallOf(wait), wait.device_wide);
    // As many as there can be, since growing would hold two copies at once.
    schedule_.tasks.reserve((2 * pass_.calls.size()) + pass_.ops.size());
    schedule_.constraints.reserve((3 * pass_.calls.size()) + (2 * pass_.ops.size()) +
                                  schedule.edges.size());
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
  // Returns its index. The constraints that follow are its own.
  Index Begin(Index call, Index op, Nanos start, Nanos end) {
    schedule_.tasks.push_back({call, op, start, end, 0, SizeOf(schedule_.constraints), 0});
    return SizeOf(schedule_.tasks) - 1;
  }

  void Constrain(Index task, Nanos met, Cause cause) {
    if (task == kNone) return;
    schedule_.constraints.push_back({task, cause, met});
    ++schedule_.tasks.back().constraint_count;
  }

  void After(Index op, Nanos latest, Cause cause = Cause::kOperation) {
    Constrain(schedule_.task_of_op[op], std::min(pass_.ops[op].end, latest), cause);
  }

  [[nodiscard]] Nanos ReadyAt() const { return schedule_.Binding(schedule_.tasks.back())->met; }

  void AddCall(Index index, Index first_op, Index last_op) {
    const Call& call = pass_.calls[index];
    const auto seen_wait = seen_waits_.find(index);
    const auto awaited = awaited_.Of(index);
    const bool waits = seen_wait != seen_waits_.end() || awaited.begin() != awaited.end();

    Index& previous = last_task_of_thread_.try_emplace(call.thread, kNone).first->second;
    const Index entry = Begin(index, kNone, call.start, waits ? call.start : call.end);
    Constrain(std::exchange(previous, entry), call.start, Cause::kProgram);
    const Index finishing_last = finishing_last_;
    for (Index op = first_op; op < last_op; ++op) AddOp(op, entry);
    if (!waits) return;

    previous = Begin(index, kNone, call.start, call.end);
    Constrain(entry, call.start, Cause::kProgram);
    for (const auto& pair : awaited) After(pair.second, call.end);
    if (seen_wait != seen_waits_.end()) {
      // Such a wait is no guarantee, so it counts only where the times agree.
      const Index op = seen_wait->second    ? finishing_last
                       : first_op < last_op ? last_op - 1
                                            : kNone;
      if (op != kNone && pass_.ops[op].end <= call.end + kClockTolerance) After(op, call.end);
    }
    schedule_.tasks.back().start = ReadyAt();
  }

  void AddOp(Index index, Index launch) {
    const Op& op = pass_.ops[index];
    const Index task = Begin(op.call, index, op.start, op.end);
    Constrain(launch, std::min(schedule_.tasks[launch].end, op.start), Cause::kLaunch);
    for (const auto& pair : follows_.Of(index)) After(pair.second, op.start);

    if (op.kind == OperationKind::kCopy) {
      std::multimap<Nanos, Index>& copies = copies_by_end_[op.direction];
      const auto later = copies.upper_bound(op.start + kClockTolerance);
      if (later != copies.begin()) {
        const auto [end, ahead] = *std::prev(later);
        if (op.start - end <= kHandOver && end > ReadyAt() + kHandOver &&
            pass_.ops[ahead].start < op.start)
          After(ahead, op.start, Cause::kCopyQueue);
      }
      copies.emplace_hint(copies.end(), op.end, index);
    }
    schedule_.task_of_op[index] = task;
    if (finishing_last_ == kNone || op.end > pass_.ops[finishing_last_].end)
      finishing_last_ = index;
  }

  const Pass& pass_;
  Schedule& schedule_;
  Predecessors follows_;              // By operation.
  Predecessors awaited_;              // By call.
  std::map<Index, bool> seen_waits_;  // By call: whether it is for the whole device.
  std::map<std::uint32_t, Index> last_task_of_thread_;
  std::map<Direction, std::multimap<Nanos, Index>> copies_by_end_;
  Index finishing_last_ = kNone;  // Of the operations so far.
};

void FindSlack(Schedule& schedule, Nanos end) {
  std::vector<Task>& tasks = schedule.tasks;
  for (Task& task : tasks) task.slack = std::max<Nanos>(0, end - task.end);
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    const Constraint* binding = schedule.Binding(*task);
    for (const Constraint& constraint : schedule.After(*task)) {
      Nanos& slack = tasks[constraint.from].slack;
      slack = std::min(slack, task->slack + binding->met - constraint.met);
    }
  }
}

std::vector<Stretch> WalkBack(const Schedule& schedule, Index last) {
  const std::vector<Task>& tasks = schedule.tasks;
  std::vector<Stretch> path;
  Nanos until = tasks[last].end;
  const auto add = [&](Index task, bool before, Nanos from) {
    if (from < until) path.push_back({task, before, until - from});
    until = std::min(until, from);
  };
  for (Index at = last;;) {
    add(at, /*before=*/false, tasks[at].start);
    const Constraint* binding = schedule.Binding(tasks[at]);
    if (binding == nullptr) break;
    add(at, /*before=*/true, std::min(binding->met, tasks[binding->from].end));
    at = binding->from;
  }
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace

const Constraint* Schedule::Binding(const Task& task) const {
  const Slice<Constraint> after = After(task);
  const Constraint* last =
      std::max_element(after.begin(), after.end(),
                       [](const Constraint& a, const Constraint& b) { return a.met < b.met; });
  return last != after.end() ? last : nullptr;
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
  FindSlack(*this, last->end);
  critical_path = WalkBack(*this, static_cast<Index>(last - tasks.begin()));
}

}  // namespace gpuexpect::detail
