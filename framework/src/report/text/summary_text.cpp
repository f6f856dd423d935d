#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "report/markup.h"
#include "report/summary.h"
#include "report/text/phrases.h"
#include "report/text/wait_text.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostRows = 10;

std::string Time(Duration time) { return FormatNanos(static_cast<double>(time.count())); }

std::string TimingText(const TimingSummary& timing, const std::array<std::string, 2>& sides) {
  const auto time = [](Nanos nanos) { return FormatNanos(static_cast<double>(nanos)); };
  std::string text = fmt::format("Timing, over {}\n", Counted(timing.passes, "pass", "passes"));
  if (timing.span) text += fmt::format("  span            {}\n", FormatNanos(*timing.span));
  if (timing.launch_latency) {
    text += fmt::format("  launch latency  {}\n", FormatNanos(*timing.launch_latency));
  }
  const std::optional<double> ratio = timing.overlap.Ratio();
  text +=
      fmt::format("  overlap         {}: {} busy {}, {} busy {}, both {}\n",
                  ratio ? fmt::format("{:.2f}", *ratio) : "none", sides[0], time(timing.overlap.a),
                  sides[1], time(timing.overlap.b), time(timing.overlap.both));
  if (!timing.kernels.empty()) text += "\nKernels, with their total time\n";
  for (std::size_t at = 0; at < std::min(kMostRows, timing.kernels.size()); ++at) {
    const KernelRow& row = timing.kernels[at];
    text += fmt::format("  {:>9}  {:>5} x {}\n", FormatNanos(row.nanoseconds), row.launches,
                        ShortKernelName(row.name));
  }
  if (timing.kernels.size() > kMostRows) {
    text += fmt::format("  and {} more\n", timing.kernels.size() - kMostRows);
  }
  return text;
}

std::string CriticalPathText(const std::vector<CriticalStep>& path) {
  std::array<Duration, 4> by_kind{};
  std::map<std::string_view, Duration> by_place;
  for (const CriticalStep& step : path) {
    by_kind.at(static_cast<std::size_t>(step.kind)) += step.time;
    by_place[step.description] += step.time;
  }
  std::string text = fmt::format(
      "\nCritical path: {} of operations, {} of calls, {} of host code, {} of GPU delay\n",
      Time(by_kind[0]), Time(by_kind[1]), Time(by_kind[2]), Time(by_kind[3]));
  std::multimap<Duration, std::string_view, std::greater<>> longest_first;
  for (const auto& [place, time] : by_place) longest_first.emplace(time, place);
  std::size_t rows = 0;
  for (const auto& [time, place] : longest_first) {
    if (rows++ < kMostRows / 2) text += fmt::format("  {:>9}  {}\n", Time(time), place);
  }
  return text;
}

std::string Numbers(const std::vector<Dependency>& dependencies) {
  std::vector<std::size_t> numbers;
  numbers.reserve(dependencies.size());
  for (const Dependency& dependency : dependencies) numbers.push_back(dependency.operation.index);
  return numbers.empty() ? "-" : fmt::format("{}", fmt::join(numbers, ","));
}

// Those with the most time on the critical path and the least slack, in submission order.
std::string OperationsText(std::vector<OperationSchedule> operations) {
  const std::size_t total = operations.size();
  std::stable_sort(operations.begin(), operations.end(), [](const auto& a, const auto& b) {
    return std::pair(b.time_on_critical_path, a.slack) <
           std::pair(a.time_on_critical_path, b.slack);
  });
  operations.resize(std::min(total, kMostRows));
  std::sort(operations.begin(), operations.end(),
            [](const auto& a, const auto& b) { return a.operation.index < b.operation.index; });
  const auto row = [](const auto&... cells) {
    return fmt::format("  {:>5}  {:>9}  {:>9}  {:>9}  {:<9} {:<9} {}\n", cells...);
  };
  std::string text = total > kMostRows
                         ? fmt::format("\nThe {} most critical of {} operations (--json has all)\n",
                                       kMostRows, total)
                         : "\nOperations\n";
  text += row("#", "on path", "slack", "waiting", "after", "before", "");
  for (const OperationSchedule& entry : operations) {
    const Operation& op = entry.operation;
    const std::string what = op.kind == OperationKind::kKernel
                                 ? ShortKernelName(op.name)
                                 : fmt::format("{} of {}", Word(op.kind), FormatBytes(op.bytes));
    text += row(op.index, Time(entry.time_on_critical_path), Time(entry.slack),
                Time(entry.waiting_time), Numbers(entry.incoming), Numbers(entry.outgoing),
                what + " on " + op.stream);
  }
  return text;
}

}  // namespace

std::string SummaryText(const Summary& summary) {
  std::string text = fmt::format("{} ({}): {}, {}, {}\n", summary.work, OneLine(summary.model),
                                 Counted(summary.counts[0], "kernel"),
                                 Counted(summary.counts[1], "copy", "copies"),
                                 Counted(summary.counts[2], "memset"));
  for (const std::string& problem : summary.unbalanced_ranges) text += "Warning: " + problem + "\n";
  for (const auto& problem : {summary.why_incomplete, summary.why_order_is_partial}) {
    if (problem) text += "Warning: " + *problem + "\n";
  }
  text += summary.waits.value
              ? "\nThe host " + WaitsText(*summary.waits.value, summary.waits_inferred) +
                    summary.evidence_line
              : "\nWaits cannot be judged: " + summary.waits.why_not;
  if (!summary.timing.value)
    return text + "\n\nTiming cannot be judged: " + summary.timing.why_not + "\n";
  text += "\n\n" + TimingText(*summary.timing.value, summary.sides);
  const std::optional<Dependencies>& dependencies = summary.dependencies.value;
  if (!dependencies)
    return text + "\nDependencies cannot be judged: " + summary.dependencies.why_not + "\n";
  text += CriticalPathText(dependencies->critical_path) + OperationsText(dependencies->operations);
  if (!dependencies->advice.empty()) text += "\nAdvice\n";
  for (const Advice& advice : dependencies->advice) text += "  " + advice.description + "\n";
  return text;
}

}  // namespace gpuexpect::detail
