#include "report/text/changes_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/markup.h"
#include "report/text/memory_text.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "support/prefixes.h"
#include "verdict/breakdown.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kUnderARow = "        ";

std::string Shown(const std::string& name) { return OneLine(WithShortTemplates(name)); }

bool IsRatio(const FigureVerdict& figure) {
  return figure.figure ? detail::IsRatio(*figure.figure)
                       : figure.kind && detail::IsRatio(*figure.kind);
}

// How much worse it is, as a share of the baseline. A gain is below zero.
double Loss(const FigureVerdict& figure) {
  if (!figure.baseline || !figure.now || figure.now == figure.baseline) return 0;
  const double change = (*figure.now - *figure.baseline) / *figure.baseline;
  return IsRatio(figure) ? -change : change;
}

std::string PartLine(const GrownPart& part, const char* where) {
  const std::string now = FormatNanos(1000 * part.now);
  const std::string place = part.origins.empty() ? "" : PlacePhrase(*part.origins.front());
  return fmt::format(
      "\n{}{}{} {}{}", kUnderARow, where, Shown(part.key.second),
      part.baseline ? fmt::format("grew from {} to {}", FormatNanos(1000 * *part.baseline), now)
                    : "now takes " + now,
      place.empty() ? "" : "," + place);
}

// The few parts that account for most of what the figure has grown by.
std::string GrowthLines(const FigureVerdict& figure, const Comparison& comparison,
                        const Snapshot* now) {
  constexpr std::size_t kMostShown = 3;
  constexpr double kLeastShare = 0.15;
  const bool is_span = figure.kind == FigureKind::kSpan;
  if (!is_span && figure.kind != FigureKind::kHostTime) return "";
  const double growth = figure.now.value_or(0) - figure.baseline.value_or(0);
  std::string text;
  std::size_t shown = 0;
  for (const GrownPart& part : comparison.grown_parts) {
    if (part.key.first != (is_span ? Breakdown::kCriticalPath : Breakdown::kHostTime) ||
        part.now - part.baseline.value_or(0) < kLeastShare * growth || ++shown > kMostShown) {
      continue;
    }
    text += PartLine(part, is_span ? "on the critical path, " : "");
    if (shown > 1 || now == nullptr || !StartsWith(part.key.second, kQueuePart)) continue;
    if (const std::optional<std::string> cause = WhyQueued(*now->kernels.pass))
      text += fmt::format("\n{}{}", kUnderARow, *cause);
  }
  return text;
}

std::string LinesUnder(const FigureVerdict& figure, const Comparison& comparison,
                       const Snapshot* now) {
  if (figure.finding != Finding::kRegressed) return "";
  if (figure.memory && now != nullptr)
    return MemoryLines(*figure.memory, now->memory.at(*figure.memory), !now->is_cold, kUnderARow);
  return OriginLines(figure.origins) + GrowthLines(figure, comparison, now);
}

std::string Table(std::vector<const FigureVerdict*> figures, const Comparison& comparison,
                  const Snapshot* now) {
  if (figures.empty()) return "";
  constexpr std::size_t kMostRows = 12;
  const std::size_t left_out = figures.size() - std::min(figures.size(), kMostRows);
  figures.resize(figures.size() - left_out);
  // A longer name pushes its own numbers onto the next line, rather than everyone's to the right.
  constexpr std::size_t kWidestName = 48;
  std::size_t width = std::string_view("figure").size();
  std::size_t number_width = 9;
  for (const FigureVerdict* figure : figures) {
    for (const std::string& number : FigureNumbers(*figure))
      number_width = std::max(number_width, number.size());
    if (figure->name.size() <= kWidestName) width = std::max(width, figure->name.size());
  }
  const auto row = [&](const std::string& name, const std::array<std::string, 4>& numbers,
                       const std::string& verdict) {
    const bool fits = name.size() <= width;
    return fmt::format("{}\n    {:<{}} {:>{}}  {}", fits ? "" : "\n    " + name, fits ? name : "",
                       width, fmt::join(numbers, " "), number_width, OneLine(verdict));
  };
  std::string text = row("figure", {"baseline", "now", "change", "limit"}, "verdict");
  for (const FigureVerdict* figure : figures) {
    text += row(Shown(figure->name), FigureNumbers(*figure), FindingPhrase(*figure)) +
            LinesUnder(*figure, comparison, now);
  }
  return left_out == 0 ? text : text + "\n    and " + Counted(left_out, "smaller change");
}

std::string QueueLines(const Comparison& comparison) {
  constexpr double kLeastGrowthUs = 20;
  std::string text;
  for (const GrownPart& part : comparison.grown_parts) {
    if (part.key.first == Breakdown::kQueueTime &&
        part.now > (2 * part.baseline.value_or(0)) + kLeastGrowthUs)
      text += PartLine(part, "the queue time of ");
  }
  return text;
}

// An edge's name has numbers for its streams.
std::string StreamNumberLines(const std::vector<const StructureChange*>& edges, const Pass& pass) {
  std::vector<std::string> meanings;
  for (Index stream = 0; stream < SizeOf(pass.streams); ++stream) {
    const std::string number = fmt::format("stream {} ", stream);
    const auto names_it = [&](const StructureChange* edge) {
      return (edge->key.second + " ").find(number) != std::string::npos;
    };
    if (std::any_of(edges.begin(), edges.end(), names_it))
      meanings.push_back(fmt::format("{} is {}", stream, StreamPhrase(pass, stream)));
  }
  return meanings.empty() ? ""
                          : fmt::format("\n    Those numbers count the streams by first use: {}.",
                                        fmt::join(meanings, ", "));
}

std::string StructureLines(const Comparison& comparison, const Snapshot* now) {
  constexpr std::size_t kMostInASection = 12;
  // What makes the host or other work wait comes before what only adds work.
  constexpr std::array kWorstFirst{Section::kEscapes,
                                   Section::kLegacyStream,
                                   Section::kWaits,
                                   Section::kEdges,
                                   Section::kProgrammaticEdges,
                                   Section::kPriorities,
                                   Section::kKernels,
                                   Section::kTransfers,
                                   Section::kBytes,
                                   Section::kEvents,
                                   Section::kCalls,
                                   Section::kQueries,
                                   Section::kOtherSteps};
  std::string text;
  for (const Section section : kWorstFirst) {
    std::vector<const StructureChange*> changes;
    for (const StructureChange& change : comparison.structure.changes) {
      if (change.key.first == section) changes.push_back(&change);
    }
    if (changes.empty()) continue;
    const auto is_worse = [&](const StructureChange* change) {
      return (change->now > change->baseline) !=
             (section == Section::kEdges || section == Section::kProgrammaticEdges);
    };
    std::stable_partition(changes.begin(), changes.end(), is_worse);
    const std::size_t left_out = changes.size() - std::min(changes.size(), kMostInASection);
    changes.resize(changes.size() - left_out);
    text += fmt::format("\n  {}", Word(section));
    for (const StructureChange* change : changes) text += "\n    " + ChangePhrase(*change);
    if (left_out > 0) text += "\n    and " + Counted(left_out, "more change");
    if (section == Section::kPriorities) text += QueueLines(comparison);
    if (section == Section::kEdges && now != nullptr)
      text += StreamNumberLines(changes, *now->kernels.pass);
  }
  return text;
}

}  // namespace

std::array<std::string, 4> FigureNumbers(const FigureVerdict& figure) {
  const auto number = [&](std::optional<double> value) {
    constexpr double kLargestCount = 0x1p63;
    if (!value) return std::string("-");
    if (figure.memory)
      return MemoryNumber(*figure.memory,
                          static_cast<std::uint64_t>(std::min(*value, kLargestCount)));
    if (figure.figure)
      return *value < 1e3 ? fmt::format("{:.4g}", *value) : fmt::format("{:.0f}", *value);
    return fmt::format("{:.{}f}", *value, *value < 10 ? 3 : 1);
  };
  std::string change = "-";
  if (figure.baseline && figure.now && IsRatio(figure)) {
    change = fmt::format("{:+.3f}", *figure.now - *figure.baseline);
  } else if (figure.baseline > 0 && figure.now) {
    change = fmt::format("{:+.1f}%", 100 * Loss(figure));
  }
  return {number(figure.baseline), number(figure.now), change, number(figure.limit)};
}

std::string FindingPhrase(const FigureVerdict& figure) {
  return std::string(Word(figure.finding)) + (figure.reason.empty() ? "" : ": " + figure.reason);
}

std::string ChangePhrase(const StructureChange& change) {
  const bool is_new = change.now > change.baseline;
  const auto sentence = [&](const char* predicate) {
    return fmt::format("{} {} {}{}", is_new ? '+' : '-', Shown(change.key.second), predicate,
                       OriginLines(change.origins));
  };
  if (change.key.first == Section::kLegacyStream)
    return sentence(is_new ? "has moved to the legacy default stream"
                           : "has left the legacy default stream");
  if (change.key.first == Section::kEscapes)
    return sentence(is_new ? "escaped a stream capture, so it ran once and is not in the graph"
                           : "no longer escapes a stream capture");
  return fmt::format("{} {}: {} -> {}{}", is_new ? '+' : '-', Shown(change.key.second),
                     change.baseline, change.now, OriginLines(change.origins));
}

std::string OriginLines(const Origins& origins) {
  constexpr std::size_t kMostShown = 4;
  std::vector<std::string> places;
  for (const Call* origin : origins) {
    const std::string place = PlacePhrase(*origin) + ChainPhrase(*origin);
    if (!place.empty() && std::count(places.begin(), places.end(), place) == 0)
      places.push_back(place);
  }
  std::string text;
  for (std::size_t at = 0; at < std::min(kMostShown, places.size()); ++at)
    text += "\n       " + places[at];
  if (places.size() > kMostShown)
    text +=
        fmt::format("\n{}and {}", kUnderARow, Counted(places.size() - kMostShown, "more place"));
  return text;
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
  std::string text = Counted(counts[Finding::kUnchanged], "figure") + " unchanged";
  for (const Finding finding :
       {Finding::kExplained, Finding::kImproved, Finding::kUndecided, Finding::kIgnored}) {
    if (counts[finding] > 0) text += fmt::format(", {} {}", counts[finding], Word(finding));
  }
  return text;
}

std::string ChangeLines(const Comparison& comparison, const Snapshot* now) {
  const std::vector<const FigureVerdict*> moved = MovedFigures(comparison);
  const std::string structure = StructureLines(comparison, now);
  if (structure.empty()) return Table(moved, comparison, now);
  const auto others = std::find_if(moved.begin(), moved.end(), [](const FigureVerdict* one) {
    return one->finding != Finding::kRegressed;
  });
  return Table({moved.begin(), others}, comparison, now) + structure +
         (others == moved.end() ? "" : "\n  other figures") +
         Table({others, moved.end()}, comparison, now);
}

}  // namespace gpuexpect::detail
