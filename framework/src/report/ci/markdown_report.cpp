#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "report/markup.h"
#include "report/text/phrases.h"
#include "report/view.h"

namespace gpuexpect::detail {
namespace {

// Keeps it short enough for a comment or a job summary.
constexpr std::size_t kMostRows = 20;

std::string AndMore(std::size_t count) {
  return count > kMostRows
             ? fmt::format("\nAnd {} more, which the HTML report has.\n", count - kMostRows)
             : "";
}

std::string Caveats(const std::vector<std::string>& caveats) {
  return caveats.empty() ? "" : "\n" + MarkdownBlock(fmt::format("{}", fmt::join(caveats, "\n")));
}

std::string Findings(const std::vector<Remark>& findings) {
  std::string text = findings.empty() ? "\nNone.\n" : "";
  for (std::size_t at = 0; at < std::min(kMostRows, findings.size()); ++at) {
    text += fmt::format("\n### {}\n\n{}", findings[at].title, MarkdownBlock(findings[at].text));
  }
  return text + AndMore(findings.size());
}

std::string LongestWork(const RunView& run) {
  struct Row {
    Nanos time = 0;
    Nanos on_critical_path = 0;
    std::size_t count = 0;
  };
  std::vector<bool> critical(run.pass.ops.size());
  for (const Index op : run.critical_ops) critical[op] = true;
  OpTitles title;
  std::map<std::string, Row> rows;
  for (Index at = 0; at < SizeOf(run.pass.ops); ++at) {
    const Op& op = run.pass.ops[at];
    if (!run.pass.InScope(op)) continue;
    Row& row = rows[title(op)];
    row.time += op.end - op.start;
    row.on_critical_path += critical[at] ? op.end - op.start : 0;
    ++row.count;
  }
  std::vector<std::pair<std::string, Row>> longest(rows.begin(), rows.end());
  std::stable_sort(longest.begin(), longest.end(),
                   [](const auto& a, const auto& b) { return a.second.time > b.second.time; });
  longest.resize(std::min(kMostRows, longest.size()));
  std::string text = "\n| Operation | Count | Time | On the critical path |\n|---|--:|--:|--:|\n";
  for (const auto& [name, row] : longest) {
    text += fmt::format(
        "| {} | {} | {} | {} |\n", MarkdownCodeInTable(name), row.count,
        FormatNanos(static_cast<double>(row.time)),
        run.slack.empty() ? "not known" : FormatNanos(static_cast<double>(row.on_critical_path)));
  }
  return text + AndMore(rows.size());
}

std::string WhatChanged(const Changes& changes) {
  std::string text = Caveats(changes.caveats);
  std::vector<std::string> lines;
  lines.reserve(changes.structure.size());
  for (const Remark& change : changes.structure) lines.push_back(change.title + " " + change.text);
  if (!lines.empty()) text += "\n" + MarkdownBlock(fmt::format("{}", fmt::join(lines, "\n")));
  if (changes.compared && lines.empty()) text += "\nThe structure is the same.\n";
  if (!changes.figures.empty())
    text += "\n| Figure | Before | Now | Change | Verdict |\n|---|--:|--:|--:|---|\n";
  for (const std::array<std::string, 5>& row : changes.figures) {
    text += fmt::format("| {} | {} |\n", MarkdownCodeInTable(row.front()),
                        fmt::join(row.begin() + 1, row.end(), " | "));
  }
  return text;
}

}  // namespace

std::string MarkdownReport(const Report& report) {
  const RunView& run = report.runs.front();
  std::string text = fmt::format("# {}\n\n", MarkdownCode(run.name));
  for (const auto& [name, value] : run.facts)
    text += fmt::format("- {}: {}\n", name, MarkdownCode(value));
  text += Caveats(run.caveats);
  if (report.changes)
    text += fmt::format("\n## What changed since {}\n{}", MarkdownCode(report.runs.back().name),
                        WhatChanged(*report.changes));
  text += "\n## Findings\n" + Findings(run.findings) + "\n## Work\n" + LongestWork(run);
  std::vector<KernelView> kernels = run.kernels.kernels;
  if (kernels.empty()) return text;
  kernels.resize(std::min(kMostRows, kernels.size()));
  return text + "\n## Inside the kernels\n\n" + MarkdownBlock(KernelsText({{}, kernels})) +
         AndMore(run.kernels.kernels.size());
}

}  // namespace gpuexpect::detail
