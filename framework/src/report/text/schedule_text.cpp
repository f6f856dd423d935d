#include "report/text/schedule_text.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <tuple>

#include "analysis/blame.h"
#include "analysis/timing/queue_time.h"
#include "report/text/phrases.h"
#include "trace/evidence.h"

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
  const SourceLocation* location = BlameFor(OriginOf(pass, op)).site;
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
  steps.reserve(schedule.critical_path.size());
  // A loop's steps all read the same, and finding the line in a stack is slow.
  std::map<std::tuple<const Stack*, const std::string*, Index, Direction, std::uint64_t>,
           std::string>
      phrases;
  const auto phrase_for = [&](const Task& task) -> const std::string& {
    const Op* op = task.op != kNone ? &pass.ops[task.op] : nullptr;
    const Call& call = op != nullptr ? OriginOf(pass, *op) : pass.calls[task.call];
    const bool is_kernel = op != nullptr && op->kind == OperationKind::kKernel;
    std::string& phrase = phrases[{call.stack.get(), &(is_kernel ? op->name : call.name).str(),
                                   op != nullptr ? op->stream : kNone,
                                   op != nullptr ? op->direction : Direction::kUnknown,
                                   op != nullptr ? op->bytes : 0}];
    if (phrase.empty()) phrase = op != nullptr ? OpPhrase(pass, task.op) : CallPhrase(call);
    return phrase;
  };
  for (const Stretch& stretch : schedule.critical_path) {
    const Task& task = schedule.tasks[stretch.task];
    const Duration time(stretch.time);
    if (task.op != kNone) {
      const std::string& op = phrase_for(task);
      steps.push_back(stretch.before ? CriticalStep{Kind::kGpuDelay, time, "GPU delay before " + op}
                                     : CriticalStep{Kind::kOperation, time, op});
    } else {
      const std::string& call = phrase_for(task);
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
  explained.reserve(ops.size());
  std::vector<Index> positions(pass.ops.size(), kNone);
  for (const Index op : ops) {
    positions[op] = SizeOf(explained);
    const Task& task = schedule.tasks[schedule.task_of_op[op]];
    const Nanos submitted = schedule.After(task).begin()->met;
    explained.push_back({ToOperation(pass, op),
                         Duration(0),
                         Duration(task.slack),
                         Duration(task.start - submitted),
                         {},
                         {}});
  }
  const auto find = [&](Index op) {
    return op != kNone && positions[op] != kNone ? &explained[positions[op]] : nullptr;
  };
  for (const Stretch& stretch : schedule.critical_path) {
    OperationSchedule* entry = find(schedule.tasks[stretch.task].op);
    if (entry != nullptr && !stretch.before) entry->time_on_critical_path += Duration(stretch.time);
  }
  const auto operation = [&](Index op) {
    return find(op) != nullptr ? find(op)->operation : ToOperation(pass, op);
  };
  for (const DirectEdge& edge : schedule.edges) {
    if (edge.to == kNone) continue;
    if (OperationSchedule* to = find(edge.to))
      to->incoming.push_back({operation(edge.from), LinkFor(edge.through)});
    if (OperationSchedule* from = find(edge.from))
      from->outgoing.push_back({operation(edge.to), LinkFor(edge.through)});
  }
  return explained;
}

std::string QueueTimeLines(const Trace& trace, const SelectorSpec& selector) {
  const Pass& pass = HeldPass(trace);
  const Index op = LongestQueueTime(trace, selector).op;
  std::string text = "\n    for " + OpPhrase(pass, op);
  if (pass.collected.Contains(Evidence::kPriorities))
    text +=
        fmt::format(", whose stream has priority {}", pass.streams[pass.ops[op].stream].priority);
  if (const std::optional<std::string> cause = WhyQueued(pass)) text += "\n    " + *cause;
  return text;
}

std::optional<std::string> WhyQueued(const Pass& pass) {
  constexpr std::size_t kUsualHardwareQueues = 8;
  std::set<Index> streams;
  for (const Op& op : pass.ops) {
    if (pass.InScope(op)) streams.insert(op.stream);
  }
  if (streams.size() <= kUsualHardwareQueues) return std::nullopt;
  return fmt::format(
      "The work is on {} streams, which share {} hardware queues unless "
      "CUDA_DEVICE_MAX_CONNECTIONS "
      "gives more.",
      streams.size(), kUsualHardwareQueues);
}

}  // namespace gpuexpect::detail
