// A page with no script, which plots each figure's interval.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>

#include "report/comparison.h"
#include "report/html/page_files.h"
#include "report/markup.h"
#include "report/text/comparison_phrases.h"
#include "report/text/phrases.h"
#include "report/view.h"

namespace gpuexpect::detail {
namespace {

// The largest change either way that a test's plots show. A minor figure's may run past it.
double ReachOf(const std::vector<FigureRow>& rows) {
  double reach = 0;
  for (const FigureRow& row : rows) {
    const PairStatistics& figure = row.figure->pairs;
    if (!figure.interval || figure.minor) continue;
    const double least =
        IsHostTime(row.figure->kind.value_or(FigureKind::kSpan)) ? 0 : 2 * figure.threshold;
    reach = std::max({reach, least, -figure.interval->low, figure.interval->high});
  }
  return std::max(0.01, std::ceil(100 * reach) / 100);
}

std::string Plot(const FigureVerdict& verdict, double reach) {
  const PairStatistics& figure = verdict.pairs;
  if (!figure.interval) return "";
  const auto x = [&](double change) { return 50 * (1 + std::clamp(change / reach, -1.0, 1.0)); };
  return fmt::format(
      R"(<svg aria-hidden="true"><rect x="{:.2f}%" width="{:.2f}%" height="18"/>)"
      R"(<line class="zero" x1="50%" x2="50%" y2="18"/>)"
      R"(<line x1="{:.2f}%" x2="{:.2f}%" y1="9" y2="9"/><circle cx="{:.2f}%" cy="9" r="3.5"/></svg>)",
      x(-figure.threshold), x(figure.threshold) - x(-figure.threshold), x(figure.interval->low),
      x(figure.interval->high), x(Loss(verdict)));
}

std::string Table(const TestChange& test) {
  const std::vector<FigureRow> rows = AllRows(test);
  if (rows.empty()) return "";
  const double reach = ReachOf(rows);
  std::string html =
      fmt::format(R"(<table><tr><th>figure<th>{0}<th><svg><text y="14">-{1:g}%</text>)"
                  R"(<text x="50%" y="14" text-anchor="middle">0</text>)"
                  R"(<text x="100%" y="14" text-anchor="end">+{1:g}%</text></svg>)"
                  "\n",
                  fmt::join(kPairColumns, "<th>"), 100 * reach);
  for (const FigureRow& row : rows) {
    const FigureVerdict& figure = *row.figure;
    FigureCells cells = CellsOf(figure);
    cells.verdict = HtmlText(cells.verdict);
    html += fmt::format(R"(<tr class="{}"><td>{}<div class="faint">{}</div><td>{}<td>{})"
                        "\n",
                        figure.pairs.minor || !figure.pairs.any() ? "faint" : Word(figure.finding),
                        HtmlText(row.name), HtmlText(row.lines_under),
                        fmt::join(cells.InOrder(), "<td>"), Plot(figure, reach));
  }
  return html + "</table>";
}

std::string Anchor(const std::string& path, const std::string& label) {
  // In an address, these would end the path or start a scheme.
  return fmt::format(R"( <a href="{}">{}</a>)", HtmlText(PercentEncoded(path, "%#?:\\ \t\r\n")),
                     label);
}

std::string TimelineLinks(const TestChange& test, std::size_t number, const StorePage& store) {
  std::string html;
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const auto& [before, after] = test.records[at].traces;
    for (const auto& [side, trace] : {std::pair("old", before), {"new", after}}) {
      const std::string label = fmt::format("{}{} timeline", RecordPrefix(at), side);
      try {
        const Report report{{ViewOf(*trace, fmt::format("{}, {}", test.name, label))},
                            std::nullopt};
        html += Anchor(
            store(fmt::format("{}.{}.{}.html", number, at + 1, side), HtmlReport(report)), label);
      } catch (const CannotJudge& error) {
        html +=
            fmt::format(R"( <span class="faint">no {}: {}</span>)", label, HtmlText(error.what()));
      }
    }
  }
  return html;
}

}  // namespace

std::string ComparisonHtml(const BuildChange& result, const StorePage& store_timeline) {
  std::string body = fmt::format(
      "<h1>{}</h1>\n<p>OLD is <code>{}</code>, and NEW is <code>{}</code>. In each plot the dot is "
      "the change, the line its 95% interval and the band the threshold. Slower is to the right.\n",
      ComparisonHeadline(result), HtmlText(result.builds.before), HtmlText(result.builds.after));
  for (const std::string& note : ComparisonNotes(result)) body += "<p>" + HtmlText(note) + "\n";
  std::size_t number = 0;
  for (const TestChange& test : result.tests) {
    body += fmt::format(
        R"(<article><h2>{0}: <span class="{1}">{1}</span> <span class="faint">{2}</span>{3}</h2>)"
        "\n<p>{4}</p>{5}",
        HtmlText(TestTitle(result, test)), Word(test.verdict),
        test.pairs > 0 ? Counted(test.pairs, "pair") : "",
        TimelineLinks(test, ++number, store_timeline), HtmlText(CauseOfVerdict(test)), Table(test));
    for (const std::vector<std::string>& texts : {DifferencesOf(test), RemarksOn(test)}) {
      for (const std::string& text : texts) body += "<pre>" + HtmlText(text) + "</pre>\n";
    }
    body += "</article>\n";
  }
  return HtmlHead("gpuexpect compare", std::string(kPageStyle) + kComparisonStyle, Scripts::kNone) +
         body;
}

}  // namespace gpuexpect::detail
