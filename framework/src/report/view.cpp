#include "report/view.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <map>
#include <tuple>

#include "analysis/blame.h"
#include "analysis/timing/inefficiencies.h"
#include "analysis/timing/timing.h"
#include "report/text/advice_text.h"
#include "report/text/causes.h"
#include "report/text/changes_text.h"
#include "report/text/figure_text.h"
#include "report/text/phrases.h"
#include "report/text/wait_text.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/select.h"
#include "trace/words.h"
#include "verdict/compare.h"
#include "verdict/judge.h"
#include "verdict/op_labels.h"

namespace gpuexpect::detail {
namespace {

// The call's position in the detailed pass, whose positions a timeline shares.
Index PositionOf(const Call* call, const Trace& trace) {
  const Pass* pass = FindDetailedPass(trace);
  const bool inside = call != nullptr && pass != nullptr &&
                      !std::less<>()(call, pass->calls.data()) &&
                      std::less<>()(call, pass->calls.data() + pass->calls.size());
  return inside ? static_cast<Index>(call - pass->calls.data()) : kNone;
}

// Adds why, if `step` cannot be judged.
template <typename Step>
bool Try(std::vector<std::string>& caveats, const char* consequence, Step step) {
  try {
    step();
    return true;
  } catch (const CannotJudge& error) {
    caveats.push_back(fmt::format("{}: {}", consequence, error.what()));
    return false;
  }
}

void AddWaits(const Trace& trace, RunView& view) {
  const std::vector<HostWait> waits = UnallowedWaits(trace, {});
  // Explaining is slow, and a loop's waits all say the same.
  std::map<std::tuple<const Stack*, std::string, WaitKind, Index>,
           std::pair<std::size_t, std::size_t>>
      seen;
  for (const HostWait& wait : waits) {
    const Index call = PositionOf(wait.call, trace);
    if (call != kNone) view.waiting_calls.push_back(call);
    const auto [entry, added] =
        seen.try_emplace({call != kNone ? wait.call->stack.get() : nullptr,
                          call != kNone ? wait.call->name.str() : "", wait.kind, wait.stream},
                         view.findings.size(), 0);
    if (added) view.findings.push_back({"", ExplainWait(wait).description, kNone, call});
    auto& [position, count] = entry->second;
    view.findings[position].title = "The host waits " + Times(++count);
  }
  view.facts.emplace_back("Host waits", std::to_string(waits.size()));
  if (WaitsAreInferred(trace)) view.caveats.emplace_back(kWaitsAreInferred);
}

void AddEdges(const std::vector<DirectEdge>& edges, RunView& view) {
  const Pass& pass = view.pass;
  std::copy_if(edges.begin(), edges.end(), std::back_inserter(view.edges),
               [&](const DirectEdge& edge) {
                 const Index later = edge.to != kNone ? pass.ops[edge.to].call : edge.to_call;
                 return later != kNone && !pass.calls[later].out_of_scope &&
                        pass.InScope(pass.ops[edge.from]);
               });
}

void AddSchedule(const Timeline& timeline, RunView& view) {
  const Pass& pass = timeline.pass;
  const Schedule schedule(timeline);
  AddEdges(schedule.edges, view);
  for (const Stretch& stretch : schedule.critical_path) {
    const Task& task = schedule.tasks[stretch.task];
    task.op != kNone ? view.critical_ops.push_back(task.op)
                     : view.critical_calls.push_back(task.call);
  }
  for (const Index task : schedule.task_of_op)
    view.slack.push_back(task != kNone ? schedule.tasks[task].slack : 0);

  const Inefficiencies found =
      FindInefficiencies(timeline, schedule, Select(pass, ParseSelector("copies")),
                         Select(pass, ParseSelector("kernels")));
  for (const auto& [advice, op] : PlacedAdvice(pass, found)) {
    std::string title(Word(advice.kind));
    title.front() = static_cast<char>(std::toupper(title.front()));
    view.findings.push_back({advice.kind <= AdviceKind::kNotCoScheduled ? "Lost overlap" : title,
                             advice.description, op});
  }
}

void AddTiming(const Pass& pass, RunView& view) {
  const std::vector<Index> kernels = Select(pass, ParseSelector("kernels"));
  const BusyTimes busy = MeasureOverlap(pass, Select(pass, ParseSelector("copies")), kernels);
  view.facts.emplace_back("Span", FormatNanos(SpanSamples({&pass}, {}).front()));
  view.facts.emplace_back("Kernels busy", FormatNanos(static_cast<double>(busy.b)));
  view.facts.emplace_back("Copies busy", FormatNanos(static_cast<double>(busy.a)));
  if (const std::optional<double> ratio = busy.Ratio())
    view.facts.emplace_back("Overlap", fmt::format("{:.2f}", *ratio));
}

void AddKernelChanges(const Snapshot& then, const Snapshot& now, Changes& changes) {
  for (const FigureVerdict& figure :
       CompareKernels(then.kernels.kernels, then.structure, now.kernels, {}).verdicts) {
    const bool in_both = figure.baseline.has_value() == figure.now.has_value();
    if (!in_both || figure.finding == Finding::kUnchanged) continue;
    const FigureCells cells = CellsOf(figure);
    changes.figures.push_back({WithShortTemplates(figure.name), cells.baseline, cells.now,
                               cells.change, figure.figure ? cells.verdict : "changed"});
  }
}

void AddTimingChanges(const Snapshot& then, const Snapshot& now, Changes& changes) {
  for (const FigureVerdict& figure :
       JudgeTiming(WorthStoring(then.timing), now.timing, {}, Confirmed::kInFewer)) {
    const FigureCells cells = CellsOf(figure);
    changes.figures.push_back({WithShortTemplates(figure.name), cells.baseline, cells.now,
                               cells.change,
                               figure.baseline && figure.now ? cells.verdict : "only in one run"});
  }
}

// The cause may come from another process, or from a copy of the trace, so it is found by its label
// or its call stack.
Remark MarkChange(const ChangeCause& cause, OpLabels& label, RunView& view) {
  const auto is_origin = [&](const Call& call) {
    return std::any_of(cause.origins.begin(), cause.origins.end(), [&](const Call* origin) {
      return call.stack && origin->stack == call.stack && origin->name.str() == call.name.str();
    });
  };
  Remark remark{cause.sentence, ""};
  const Pass& pass = view.pass;
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    const Op& op = pass.ops[at];
    if (cause.work.empty() ? !is_origin(OriginOf(pass, op)) : label(op) != cause.work) continue;
    view.changed_ops.push_back(at);
    if (remark.op == kNone) remark.op = at;
  }
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    if (!cause.work.empty() || !is_origin(pass.calls[at])) continue;
    view.changed_calls.push_back(at);
    if (remark.call == kNone) remark.call = at;
  }
  return remark;
}

}  // namespace

RunView ViewOf(const Trace& trace, std::string name) {
  if (trace.passes.empty()) throw CannotJudge("the recording has no passes");
  const Pass* detailed = FindDetailedPass(trace);
  const Pass& first = detailed != nullptr ? *detailed : trace.passes.front();
  if (first.calls.empty()) {
    RequireEvidence(first, Evidence::kRecords);
    throw CannotJudge("the recording is empty: it has no CUDA call");
  }
  RunView view;
  view.name = std::move(name);
  view.facts = {{"GPU", trace.device.model}, {"Work", WorkPhrase(trace)}};
  for (const Evidence kind : {Evidence::kEnd, Evidence::kRecords, Evidence::kAllOrder}) {
    if (const Gap* gap = FindGap(first, kind))
      view.caveats.push_back("Evidence is missing: " + gap->reason);
  }
  for (const std::string& problem : UnbalancedRanges(first)) view.caveats.push_back(problem);
  Try(view.caveats, "Waits are not shown", [&] { AddWaits(trace, view); });

  if (first.counted || first.sampled) {
    view.kernels = ViewKernels(first, Select(first, ParseSelector("kernels")));
    view.caveats.insert(view.caveats.end(), view.kernels.caveats.begin(),
                        view.kernels.caveats.end());
  }
  view.pass = first;
  const bool has_timeline = Try(view.caveats, "The critical path is not shown", [&] {
    const Timeline timeline(trace);
    view.pass = timeline.pass;
    AddSchedule(timeline, view);
  });
  if (has_timeline || (first.kind == PassKind::kProgram && HasTiming(trace))) {
    Try(view.caveats, "Times are not given", [&] { AddTiming(view.pass, view); });
  } else if (first.kind != PassKind::kTimed) {
    if (first.kind != PassKind::kProgram || !first.sampled)
      view.caveats.emplace_back(
          "The streams were held in this timeline, so it does not show how the work runs by "
          "itself.");
    Try(view.caveats, "Dependencies are not shown",
        [&] { AddEdges(FindDirectEdges(OrderGraph(HeldPass(trace))), view); });
  }
  view.lanes = LanesOf(view.pass);
  return view;
}

RunView ViewOfFailure(const Trace& trace, std::string name, const Comparison& comparison,
                      std::string verdict) {
  RunView view = ViewOf(trace, std::move(name));
  view.verdict = std::move(verdict);
  OpLabels label;
  for (const ChangeCause& cause : CausesOf(comparison))
    view.causes.push_back(MarkChange(cause, label, view));
  return view;
}

Changes ChangesBetween(const Trace& before, const Trace& now) {
  Changes changes;
  if (before.device.model != now.device.model)
    changes.caveats.emplace_back(
        "The runs are from different GPU models, so their times are not compared.");
  Try(changes.caveats, "The runs cannot be compared", [&] {
    for (const Trace* trace : {&before, &now}) RequireEvidence(HeldPass(*trace), Evidence::kEnd);
    const Snapshot then = TakeSnapshot(before);
    const Snapshot snapshot = TakeSnapshot(now);
    for (const StructureChange& change : CompareStructure(then.structure, snapshot).changes) {
      changes.structure.push_back(
          {std::string(Word(change.key.first)), ChangePhrase(change), kNone,
           change.origins.empty() ? kNone : PositionOf(change.origins.front(), now)});
    }
    changes.compared = true;
    if (then.model != snapshot.model) return;
    AddKernelChanges(then, snapshot, changes);
    if (!HasTiming(before) || !HasTiming(now)) {
      changes.caveats.emplace_back("Times are not compared, because a run has none.");
      return;
    }
    AddTimingChanges(then, snapshot, changes);
  });
  return changes;
}

}  // namespace gpuexpect::detail
