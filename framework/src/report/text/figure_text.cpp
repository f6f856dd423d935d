#include "report/text/figure_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/markup.h"
#include "report/text/memory_text.h"
#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

bool IsARatio(const FigureVerdict& figure) {
  return figure.figure ? IsRatio(*figure.figure) : figure.kind && IsRatio(*figure.kind);
}

// Pairs of processes give one more digit that means something.
std::string NumberCell(const FigureVerdict& figure, std::optional<double> value) {
  constexpr double kLargestCount = 0x1p63;
  if (!value) return "-";
  if (figure.memory)
    return MemoryNumber(*figure.memory,
                        static_cast<std::uint64_t>(std::min(*value, kLargestCount)));
  if (figure.figure)
    return *value < 1e3 ? fmt::format("{:.4g}", *value) : fmt::format("{:.0f}", *value);
  const int digits = figure.pairs.any() && *value < 1e3 ? 2 : 1;
  return fmt::format("{:.{}f}", *value, *value < 10 ? 3 : digits);
}

std::string PercentCell(const FigureVerdict& figure, double share) {
  return fmt::format("{:+.{}f}%", 100 * share, figure.pairs.any() && std::abs(share) < 0.1 ? 2 : 1);
}

std::string VerdictCell(const FigureVerdict& figure) {
  if (figure.finding == Finding::kUnchanged && HasMovedFar(figure)) return "within its limit";
  if (figure.kind && (!figure.baseline || !figure.now) && !figure.reason.empty())
    return figure.reason;
  if (figure.pairs.minor) return "undecided, but too small to matter";
  return std::string(Word(figure.finding)) + (figure.reason.empty() ? "" : ": " + figure.reason);
}

}  // namespace

double Rise(const FigureVerdict& figure) {
  return figure.baseline && figure.now ? *figure.now - *figure.baseline : 0;
}

double Loss(const FigureVerdict& figure) {
  if (Rise(figure) == 0) return 0;
  return (IsARatio(figure) ? -1 : 1) * Rise(figure) / figure.baseline.value_or(0);
}

bool HasMovedFar(const FigureVerdict& figure) {
  constexpr double kFar = 0.1;
  return std::abs(IsARatio(figure) ? Rise(figure) : Loss(figure)) >= kFar;
}

std::vector<const FigureVerdict*> MovedFigures(const Comparison& comparison) {
  std::vector<const FigureVerdict*> figures = comparison.Verdicts();
  const auto still = [](const FigureVerdict* one) { return one->finding <= Finding::kUnchanged; };
  figures.erase(std::remove_if(figures.begin(), figures.end(), still), figures.end());
  const auto rank = [](const FigureVerdict* one) {
    const double size = one->finding == Finding::kImproved ? -Loss(*one) : Loss(*one);
    return std::tuple(one->finding, size, !one->kernel.empty());
  };
  std::stable_sort(figures.begin(), figures.end(),
                   [&](const auto* a, const auto* b) { return rank(a) > rank(b); });
  return figures;
}

std::string FigureCounts(const Comparison& comparison) {
  std::map<Finding, std::size_t> counts;
  for (const FigureVerdict* figure : comparison.Verdicts()) ++counts[figure->finding];
  if (counts.empty()) return "";
  std::string text = Counted(counts[Finding::kUnchanged], "figure") + " within limits";
  for (const Finding finding :
       {Finding::kExplained, Finding::kImproved, Finding::kUndecided, Finding::kIgnored}) {
    if (counts[finding] > 0) text += fmt::format(", {} {}", counts[finding], Word(finding));
  }
  return text;
}

FigureCells CellsOf(const FigureVerdict& figure) {
  FigureCells cells{NumberCell(figure, figure.baseline), NumberCell(figure, figure.now), "-",
                    NumberCell(figure, figure.limit), OneLine(VerdictCell(figure))};
  if (figure.baseline && figure.now && IsARatio(figure)) {
    cells.change = fmt::format("{:+.3f}", Rise(figure));
  } else if (figure.baseline > 0 && figure.now) {
    cells.change = PercentCell(figure, Loss(figure));
  }
  if (const std::optional<Interval>& interval = figure.pairs.interval)
    cells.bound = PercentCell(figure, interval->low) + " to " + PercentCell(figure, interval->high);
  return cells;
}

std::string TextTable(const FigureColumns& columns, const std::vector<FigureRow>& rows) {
  if (rows.empty()) return "";
  // A longer name pushes its own numbers onto the next line, rather than everyone's to the right.
  constexpr std::size_t kWidestName = 48;
  std::size_t name_width = std::string_view("figure").size();
  std::array<std::size_t, 4> widths{};
  for (std::size_t at = 0; at < widths.size(); ++at)
    widths.at(at) = std::max<std::size_t>(9, std::string_view(columns.at(at)).size());
  for (const FigureRow& row : rows) {
    const std::array<std::string, 5> cells = CellsOf(*row.figure).InOrder();
    for (std::size_t at = 0; at < widths.size(); ++at)
      widths.at(at) = std::max(widths.at(at), cells.at(at).size() + 1);
    if (row.name.size() <= kWidestName) name_width = std::max(name_width, row.name.size());
  }
  const auto line = [&](const std::string& name, const auto& cells) {
    const bool fits = name.size() <= name_width;
    std::string text =
        fmt::format("{}\n    {:<{}}", fits ? "" : "\n    " + name, fits ? name : "", name_width);
    for (std::size_t at = 0; at < widths.size(); ++at)
      text += fmt::format(" {:>{}}", cells.at(at), widths.at(at));
    return text + "  " + cells.back();
  };
  std::string text = line("figure", columns);
  for (const FigureRow& row : rows)
    text += line(row.name, CellsOf(*row.figure).InOrder()) + row.lines_under;
  return text;
}

std::string MarkdownTable(const FigureColumns& columns, const std::vector<FigureRow>& rows) {
  if (rows.empty()) return "";
  std::string table =
      fmt::format("| figure | {} |\n|---|--:|--:|--:|--:|---|\n", fmt::join(columns, " | "));
  for (const FigureRow& row : rows) {
    FigureCells cells = CellsOf(*row.figure);
    cells.verdict = HtmlText(cells.verdict, "<>&|*`[\\");
    if (row.figure->finding == Finding::kRegressed) cells.verdict = "**" + cells.verdict + "**";
    table += fmt::format("| {} | {} |\n", MarkdownCodeInTable(row.name),
                         fmt::join(cells.InOrder(), " | "));
  }
  return table;
}

}  // namespace gpuexpect::detail
