#include "report/summary.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/statistics.h"
#include "analysis/timing.h"
#include "analysis/waits.h"
#include "report/phrases.h"
#include "report/wait_text.h"
#include "trace/evidence.h"
#include "trace/json_file.h"
#include "trace/select.h"

namespace gpuexpect::detail {
namespace {

struct KernelRow {
  std::string name;
  std::size_t launches = 0;
  double nanoseconds = 0;
};

// A result, or why there is none.
template <typename Value>
struct Judged {
  std::optional<Value> value;
  std::string why_not;
};

template <typename Compute>
auto Judge(Compute compute) -> Judged<decltype(compute())> {
  try {
    return {compute(), ""};
  } catch (const CannotJudge& error) {
    return {std::nullopt, error.what()};
  }
}

struct Timing {
  std::size_t passes = 0;
  BusyTimes overlap;
  std::optional<double> span;
  std::optional<double> launch_latency;
  std::vector<KernelRow> kernels;  // Longest first.
};

struct Summary {
  std::map<OperationKind, std::size_t> counts;
  Judged<std::vector<Wait>> waits;
  Judged<Timing> timing;
};

// All from the one pass with the median overlap, so that its figures agree with each other.
Timing Measure(const Passes& passes, const SelectorSpec& a, const SelectorSpec& b) {
  std::vector<std::pair<BusyTimes, const Pass*>> measured;
  for (const Pass* pass : passes) {
    measured.emplace_back(MeasureOverlap(*pass, Select(*pass, a), Select(*pass, b)), pass);
  }
  std::stable_sort(measured.begin(), measured.end(), [](const auto& x, const auto& y) {
    return std::pair(x.first.Ratio(), x.first.a + x.first.b) <
           std::pair(y.first.Ratio(), y.first.a + y.first.b);
  });
  const auto& [overlap, typical] = measured[measured.size() / 2];

  Timing timing{passes.size(), overlap, std::nullopt, std::nullopt, {}};
  std::map<std::string_view, KernelRow> rows;
  for (const Op& op : typical->ops) {
    if (op.kind != OperationKind::kKernel) continue;
    KernelRow& row = rows[op.name.str()];
    if (row.launches++ == 0) row.name = ShortKernelName(op.name.str());
    row.nanoseconds += static_cast<double>(op.end - op.start);
  }
  for (const auto& entry : rows) timing.kernels.push_back(entry.second);
  std::stable_sort(
      timing.kernels.begin(), timing.kernels.end(),
      [](const KernelRow& x, const KernelRow& y) { return x.nanoseconds > y.nanoseconds; });
  if (!typical->ops.empty()) timing.span = Median(SpanSamples(passes, {}));
  if (!rows.empty()) {
    timing.launch_latency = Median(LaunchLatencySamples(passes, ParseSelector("kernels")));
  }
  return timing;
}

Summary Summarize(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b) {
  if (trace.passes.empty()) throw CannotJudge("the recording has no passes");
  const Pass& first = trace.passes.front();
  RequireNoGap(first, GapKind::kRecords);
  RequireDisjoint(Select(first, a), a, Select(first, b), b);
  Summary summary;
  for (const Op& op : first.ops) ++summary.counts[op.kind];
  summary.waits = Judge([&] {
    std::vector<Wait> waits;
    for (const HostWait& wait : UnallowedWaits(trace, {})) waits.push_back(ExplainWait(wait));
    return waits;
  });
  summary.timing = Judge([&] { return Measure(TimedPasses(trace), a, b); });
  return summary;
}

std::string TimingText(const Timing& timing, const SelectorSpec& a, const SelectorSpec& b) {
  constexpr std::size_t kMostKernels = 15;
  const auto time = [](Nanos nanos) { return FormatNanos(static_cast<double>(nanos)); };
  std::string text = fmt::format("Timing, over {}\n", Counted(timing.passes, "pass", "passes"));
  if (timing.span) text += fmt::format("  span            {}\n", FormatNanos(*timing.span));
  if (timing.launch_latency) {
    text += fmt::format("  launch latency  {}\n", FormatNanos(*timing.launch_latency));
  }
  const std::optional<double> ratio = timing.overlap.Ratio();
  text += fmt::format("  overlap         {}: {} busy {}, {} busy {}, both {}\n",
                      ratio ? fmt::format("{:.2f}", *ratio) : "none", Describe(a),
                      time(timing.overlap.a), Describe(b), time(timing.overlap.b),
                      time(timing.overlap.both));
  if (!timing.kernels.empty()) text += "\nKernels, with their total time\n";
  for (std::size_t at = 0; at < std::min(kMostKernels, timing.kernels.size()); ++at) {
    const KernelRow& row = timing.kernels[at];
    text +=
        fmt::format("  {:>9}  {:>5} x {}\n", FormatNanos(row.nanoseconds), row.launches, row.name);
  }
  if (timing.kernels.size() > kMostKernels) {
    text += fmt::format("  and {} more\n", timing.kernels.size() - kMostKernels);
  }
  return text;
}

}  // namespace

std::string SummaryText(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b) {
  Summary summary = Summarize(trace, a, b);
  return fmt::format("{} ({}): {}, {}, {}\n\n{}\n\n{}", WorkPhrase(trace), trace.device.model,
                     Counted(summary.counts[OperationKind::kKernel], "kernel"),
                     Counted(summary.counts[OperationKind::kCopy], "copy", "copies"),
                     Counted(summary.counts[OperationKind::kMemset], "memset"),
                     summary.waits.value ? "The host " + WaitsText(*summary.waits.value)
                                         : "Waits cannot be judged: " + summary.waits.why_not,
                     summary.timing.value
                         ? TimingText(*summary.timing.value, a, b)
                         : "Timing cannot be judged: " + summary.timing.why_not + "\n");
}

std::string SummaryJson(const Trace& trace, const SelectorSpec& a, const SelectorSpec& b) {
  using Json = nlohmann::ordered_json;
  Summary summary = Summarize(trace, a, b);
  const auto micros = [](auto nanos) { return static_cast<double>(nanos) / 1000; };
  Json json = {
      {"device", trace.device.model},
      {"counts",
       {{"kernels", summary.counts[OperationKind::kKernel]},
        {"copies", summary.counts[OperationKind::kCopy]},
        {"memsets", summary.counts[OperationKind::kMemset]}}},
      {"overlap", {{"a_us", nullptr}, {"b_us", nullptr}, {"both_us", nullptr}, {"ratio", nullptr}}},
      {"span_us", nullptr},
      {"launch_latency_us", nullptr},
      {"waits", nullptr},
      {"cannot_judge", Json::object()}};
  if (const std::optional<Timing>& timing = summary.timing.value) {
    json["overlap"]["a_us"] = micros(timing->overlap.a);
    json["overlap"]["b_us"] = micros(timing->overlap.b);
    json["overlap"]["both_us"] = micros(timing->overlap.both);
    if (const auto ratio = timing->overlap.Ratio()) json["overlap"]["ratio"] = *ratio;
    if (timing->span) json["span_us"] = micros(*timing->span);
    if (timing->launch_latency) json["launch_latency_us"] = micros(*timing->launch_latency);
  } else {
    json["cannot_judge"]["timing"] = summary.timing.why_not;
  }
  if (summary.waits.value) {
    json["waits"] = Json::array();
    for (const Wait& wait : *summary.waits.value) {
      json["waits"].push_back({{"kind", Word(wait.kind)},
                               {"call", wait.call},
                               {"file", wait.location.file},
                               {"line", wait.location.line},
                               {"cause", wait.cause},
                               {"fix", wait.fix}});
    }
  } else {
    json["cannot_judge"]["waits"] = summary.waits.why_not;
  }
  return JsonText(json, 2) + "\n";
}

}  // namespace gpuexpect::detail
