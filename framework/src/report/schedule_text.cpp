#include "report/schedule_text.h"

#include <map>

#include "analysis/blame.h"
#include "report/phrases.h"

namespace gpuexpect::detail {

Link LinkFor(EdgeKind kind) {
  switch (kind) {
    case EdgeKind::kEvent:
      return Link::kEvent;
    case EdgeKind::kLegacy:
      return Link::kLegacyStream;
    case EdgeKind::kGraph:
      return Link::kGraph;
    case EdgeKind::kHostWait:
      return Link::kHostWait;
    default:
      return Link::kStream;
  }
}

Operation ToOperation(const Pass& pass, Index index) {
  const Op& op = pass.ops[index];
  const Call& call = pass.calls[op.call];
  const SourceLocation* location = BlameFor(call).site;
  return {op.kind,
          op.name.str(),
          op.shape,
          op.resources,
          op.bytes,
          op.direction,
          op.source,
          op.destination,
          StreamPhrase(pass, op.stream),
          call.name.str(),
          location != nullptr ? *location : SourceLocation{},
          index};
}

std::vector<CriticalStep> ExplainCriticalPath(const Pass& pass, const Schedule& schedule) {
  using Kind = CriticalStep::Kind;
  std::vector<CriticalStep> steps;
  for (const Stretch& stretch : schedule.critical_path) {
    const Task& task = schedule.tasks[stretch.task];
    const Duration time(stretch.time);
    if (task.op != kNone) {
      const std::string op = OpPhrase(pass, task.op);
      steps.push_back(stretch.before ? CriticalStep{Kind::kGpuDelay, time, "GPU delay before " + op}
                                     : CriticalStep{Kind::kOperation, time, op});
    } else {
      const std::string call = CallPhrase(pass.calls[task.call]);
      steps.push_back(stretch.before
                          ? CriticalStep{Kind::kHostCode, time, "host code before " + call}
                          : CriticalStep{Kind::kCall, time, call});
    }
  }
  return steps;
}

std::vector<OperationSchedule> ExplainSchedule(const Pass& pass, const Schedule& schedule,
                                               const std::vector<Index>& ops) {
  std::vector<OperationSchedule> explained;
  std::map<Index, std::size_t> positions;
  for (const Index op : ops) {
    positions[op] = explained.size();
    const Task& task = schedule.tasks[schedule.task_of_op[op]];
    const Nanos submitted = task.after.front().met;
    explained.push_back({ToOperation(pass, op),
                         Duration(0),
                         Duration(task.slack),
                         Duration(task.start - submitted),
                         {},
                         {}});
  }
  const auto find = [&](Index op) {
    const auto found = positions.find(op);
    return found != positions.end() ? &explained[found->second] : nullptr;
  };
  for (const Stretch& stretch : schedule.critical_path) {
    OperationSchedule* entry = find(schedule.tasks[stretch.task].op);
    if (entry != nullptr && !stretch.before) entry->time_on_critical_path += Duration(stretch.time);
  }
  for (const DirectEdge& edge : schedule.edges) {
    if (edge.to == kNone) continue;
    if (OperationSchedule* to = find(edge.to))
      to->incoming.push_back({ToOperation(pass, edge.from), LinkFor(edge.through)});
    if (OperationSchedule* from = find(edge.from))
      from->outgoing.push_back({ToOperation(pass, edge.to), LinkFor(edge.through)});
  }
  return explained;
}

}  // namespace gpuexpect::detail
