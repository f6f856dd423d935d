#include "report/summary.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/timing/statistics.h"
#include "analysis/timing/timing.h"
#include "analysis/waits/waits.h"
#include "report/text/advice_text.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "report/text/wait_text.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

template <typename Compute>
auto Judge(Compute compute) -> Judged<decltype(compute())> {
  try {
    return {compute(), ""};
  } catch (const CannotJudge& error) {
    return {std::nullopt, error.what()};
  }
}

// All from the one pass with the median overlap, so that its figures agree with each other.
TimingSummary Measure(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b) {
  const SelectorSpec kernels = ParseSelector("kernels");
  for (const SelectorSpec* side : {&a, &b}) TimedPasses(trace, side->kind);
  // Only the span needs the work of every kind.
  const bool has_all_work = Judge([&] { return TimedPasses(trace); }).value.has_value();
  const Passes passes =
      has_all_work ? PassesWithSameWork(trace) : PassesWithSameWork(trace, kernels);
  std::vector<std::pair<BusyTimes, const Pass*>> measured;
  for (const Pass* pass : passes) {
    measured.emplace_back(MeasureOverlap(*pass, Select(*pass, a), Select(*pass, b)), pass);
  }
  std::stable_sort(measured.begin(), measured.end(), [](const auto& x, const auto& y) {
    return std::pair(x.first.Ratio(), x.first.a + x.first.b) <
           std::pair(y.first.Ratio(), y.first.a + y.first.b);
  });
  const auto& [overlap, typical] = measured[measured.size() / 2];

  TimingSummary timing{passes.size(), overlap, std::nullopt, std::nullopt, {}};
  std::map<std::string_view, KernelRow> rows;
  for (const Op& op : typical->ops) {
    if (op.kind != OperationKind::kKernel || !typical->InScope(op)) continue;
    KernelRow& row = rows[op.name.str()];
    if (row.launches++ == 0) row.name = op.name.str();
    row.nanoseconds += static_cast<double>(op.end - op.start);
  }
  for (const auto& entry : rows) timing.kernels.push_back(entry.second);
  std::stable_sort(
      timing.kernels.begin(), timing.kernels.end(),
      [](const KernelRow& x, const KernelRow& y) { return x.nanoseconds > y.nanoseconds; });
  if (has_all_work && !Select(*typical, {}).empty()) timing.span = Median(SpanSamples(passes, {}));
  if (!rows.empty() && HasEveryCall(*typical)) {
    timing.launch_latency = Median(LaunchLatencySamples(passes, kernels));
  }
  return timing;
}

}  // namespace

Summary Summarize(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b) {
  if (trace.passes.empty()) throw CannotJudge("the recording has no passes");
  const Pass& first = trace.passes.front();
  RequireEvidence(first, Evidence::kRecords);
  RequireDisjoint(Select(first, a), a, Select(first, b), b);
  Summary summary;
  summary.work = WorkPhrase(trace);
  summary.model = trace.device.model;
  summary.sides = {Describe(a), Describe(b)};
  for (const Op& op : first.ops)
    summary.counts.at(static_cast<std::size_t>(op.kind)) += first.InScope(op) ? 1U : 0U;
  summary.unbalanced_ranges = UnbalancedRanges(first);
  if (const Gap* gap = FindGap(first, Evidence::kEnd)) summary.why_incomplete = gap->reason;
  if (const Gap* gap = FindGap(first, Evidence::kAllOrder))
    summary.why_order_is_partial = gap->reason;
  summary.waits_inferred = WaitsAreInferred(trace);
  summary.evidence_line = EvidenceLine(trace);
  summary.waits = Judge([&] {
    std::vector<Wait> waits;
    for (const HostWait& wait : UnallowedWaits(trace, {})) waits.push_back(ExplainWait(wait));
    return waits;
  });
  summary.timing = Judge([&] { return Measure(trace, a, b); });
  summary.dependencies = Judge([&] {
    const Timeline timeline(trace);
    const Schedule schedule(timeline);
    const Pass& held = timeline.graph.pass();
    return Dependencies{
        ExplainCriticalPath(held, schedule), ExplainSchedule(held, schedule, Select(held, {})),
        ExplainInefficiencies(timeline.pass, FindInefficiencies(timeline, schedule, Select(held, a),
                                                                Select(held, b)))};
  });
  return summary;
}

}  // namespace gpuexpect::detail
