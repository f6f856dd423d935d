#include "verdict/breakdown.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "analysis/blame.h"
#include "analysis/timing/queue_time.h"
#include "trace/cuda_calls.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

struct Part {
  Nanos time = 0;
  const Call* origin = nullptr;  // Of its longest piece, in the held pass.
  Nanos longest = 0;
};

class Parts {
 public:
  explicit Parts(const Timeline& timeline) : timeline_(timeline) {}

  // `op` is one of that call's, or kNone.
  void Add(std::string name, Index call, Nanos time, Index op = kNone) {
    Part& part = parts_[std::move(name)];
    part.time += time;
    if (time <= part.longest) return;
    part.longest = time;
    const Pass& held = timeline_.graph.pass();
    part.origin = op != kNone ? &OriginOf(held, held.ops[op]) : &held.calls[call];
  }

  // Only the largest are kept, since a reviewer has to read them.
  void Store(Breakdown breakdown, std::map<PartKey, double>& parts,
             std::map<PartKey, Origins>& origins) const {
    constexpr std::size_t kMostKept = 8;
    constexpr Nanos kShortestKept = 1000;
    const Nanos Part::* size = breakdown == Breakdown::kQueueTime ? &Part::longest : &Part::time;
    std::vector<std::pair<std::string, Part>> sorted(parts_.begin(), parts_.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [&](const auto& a, const auto& b) { return a.second.*size > b.second.*size; });
    sorted.resize(std::min(sorted.size(), kMostKept));
    for (const auto& [name, part] : sorted) {
      if (part.*size < kShortestKept) continue;
      parts[{breakdown, name}] = std::round(static_cast<double>(part.*size) / 100) / 10;
      origins[{breakdown, name}] = {part.origin};
    }
  }

 private:
  const Timeline& timeline_;
  std::map<std::string, Part> parts_;
};

// Host code is named after the next call that does something. One that only reads a setting says
// little, and has no line of Python.
void AddHostCodeBefore(const Pass& pass, Index call, Nanos time, Parts& parts) {
  constexpr Index kMostSkipped = 16;
  Index named = call;
  for (Index at = call; at < std::min(SizeOf(pass.calls), call + kMostSkipped); ++at) {
    const Call& next = pass.calls[at];
    if (next.thread != pass.calls[call].thread || FactsOf(next).OnlyReadsASetting()) continue;
    named = at;
    break;
  }
  parts.Add("host code before " + pass.calls[named].name.str(), named, time);
}

Parts CriticalPath(const Timeline& timeline, const Schedule& schedule, OpLabels& label) {
  Parts parts(timeline);
  for (const Stretch& stretch : schedule.critical_path) {
    const Task& task = schedule.tasks[stretch.task];
    const Call& call = timeline.pass.calls[task.call];
    if (task.op != kNone) {
      parts.Add(std::string(stretch.before ? kQueuePart : "") + label(timeline.pass.ops[task.op]),
                task.call, stretch.time, task.op);
    } else if (stretch.before) {
      AddHostCodeBefore(timeline.pass, task.call, stretch.time, parts);
    } else {
      parts.Add(call.name.str(), task.call, stretch.time);
    }
  }
  return parts;
}

Parts HostTime(const Timeline& timeline) {
  std::set<Index> waiting;
  for (const HostWait& wait : timeline.waits) waiting.insert(timeline.CallOf(wait));
  Parts parts(timeline);
  std::map<std::uint32_t, Nanos> last_ends;  // By thread.
  for (Index at = 0; at < SizeOf(timeline.pass.calls); ++at) {
    const Call& call = timeline.pass.calls[at];
    const Nanos last_end =
        std::exchange(last_ends.try_emplace(call.thread, call.start).first->second, call.end);
    if (call.out_of_scope) continue;
    AddHostCodeBefore(timeline.pass, at, std::max<Nanos>(0, call.start - last_end), parts);
    if (waiting.count(at) == 0) parts.Add(call.name.str(), at, call.end - call.start);
  }
  return parts;
}

Parts QueueTimes(const Timeline& timeline, const Schedule& schedule, OpLabels& label) {
  Parts parts(timeline);
  for (Index at = 0; at < SizeOf(timeline.pass.ops); ++at) {
    const Op& op = timeline.pass.ops[at];
    if (op.kind == OperationKind::kKernel && timeline.pass.InScope(op))
      parts.Add(label(op), op.call, QueueTime(schedule, at), at);
  }
  return parts;
}

}  // namespace

void AddBreakdown(const Trace& trace, std::map<PartKey, double>& parts,
                  std::map<PartKey, Origins>& origins) try {
  const Timeline timeline(trace);
  const Schedule schedule(timeline);
  OpLabels label;
  CriticalPath(timeline, schedule, label).Store(Breakdown::kCriticalPath, parts, origins);
  HostTime(timeline).Store(Breakdown::kHostTime, parts, origins);
  QueueTimes(timeline, schedule, label).Store(Breakdown::kQueueTime, parts, origins);
} catch (const CannotJudge&) {
  return;  // The figures stand without their explanation.
}

}  // namespace gpuexpect::detail
