#include "report/baseline_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "report/commands_text.h"
#include "report/kernel_text.h"
#include "report/markup.h"
#include "report/phrases.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;

std::string OriginLines(const Origins& origins) {
  constexpr std::size_t kMostShown = 4;
  std::vector<std::string> places;
  for (const Call* origin : origins) {
    const std::string place = PlacePhrase(*origin);
    if (!place.empty() && std::count(places.begin(), places.end(), place) == 0)
      places.push_back(place);
  }
  std::string text;
  for (std::size_t at = 0; at < std::min(kMostShown, places.size()); ++at) {
    text += "\n       " + places[at];
  }
  if (places.size() > kMostShown) {
    text += "\n        and " + Counted(places.size() - kMostShown, "more place");
  }
  return text;
}

std::string StructureLines(const std::vector<StructureChange>& changes) {
  std::string text;
  const StructureChange* previous = nullptr;
  for (const StructureChange& change : changes) {
    if (previous == nullptr || previous->key.first != change.key.first) {
      text += fmt::format("\n  {}", Word(change.key.first));
    }
    previous = &change;
    text += "\n    " + ChangePhrase(change);
  }
  return text;
}

std::string TimingHeading(const BaselineResult& result) {
  const Comparison& comparison = result.comparison;
  std::string text = fmt::format("timing on {}, against {}", OneLine(result.model),
                                 Counted(comparison.processes, "process", "processes"));
  constexpr double kWorthAMention = 0.05;
  if (std::abs(comparison.host_slowdown - 1) >= kWorthAMention) {
    text += fmt::format(". A launch costs {:.2f} times as much here, which the limits allow for",
                        comparison.host_slowdown);
  }
  return text;
}

// Of the kernels' resources and counters, only those that have moved.
std::vector<FigureVerdict> KernelRows(const BaselineResult& result) {
  std::vector<FigureVerdict> rows;
  for (const FigureVerdict& figure : result.comparison.kernels.verdicts) {
    if (figure.finding > Finding::kUnchanged) rows.push_back(figure);
  }
  return rows;
}

std::string KernelHeading(const BaselineResult& result) {
  const std::vector<FigureVerdict>& verdicts = result.comparison.kernels.verdicts;
  std::array<std::size_t, 2> unchanged{};
  for (const FigureVerdict& verdict : verdicts) {
    if (verdict.finding == Finding::kUnchanged)
      ++unchanged.at(verdict.figure && IsCounter(*verdict.figure) ? 1 : 0);
  }
  return verdicts.empty()
             ? ""
             : fmt::format(
                   "\n  kernels on {}: {}{} unchanged", OneLine(result.model),
                   Counted(unchanged[0], "resource"),
                   result.kernels.pass->counted ? " and " + Counted(unchanged[1], "counter") : "");
}

// Why a kernel has regressed, as far as the recording shows, and at which lines.
std::string Diagnosis(const BaselineResult& result, const std::string& kernel,
                      const std::vector<KernelFigure>& figures) {
  const Pass& pass = *result.kernels.pass;
  const std::vector<Index>& ops = result.kernels.launches.at(kernel);
  const Op& first = pass.ops[ops.front()];
  std::string text = fmt::format("\n  {}, launched{}", OneLine(Clipped(kernel)),
                                 PlacePhrase(pass.calls[first.call]));
  const auto& compilers = result.comparison.kernels.earlier_compilers;
  if (compilers.count(kernel) != 0) {
    text += fmt::format("\n    Its compiler changed from {} to {}, which is the likely cause.",
                        OneLine(compilers.at(kernel)), OneLine(first.compiler.str()));
  }
  // A spill or a bad access pattern raises other figures too, so it comes first.
  const auto is_root = [](KernelFigure figure) {
    return figure == KernelFigure::kLocalBytes || figure == KernelFigure::kSectorsPerRequest ||
           figure == KernelFigure::kBankConflicts;
  };
  const auto root = std::find_if(figures.begin(), figures.end(), is_root);
  std::optional<KernelFigure> cause;
  if (!figures.empty()) cause = root != figures.end() ? *root : figures.front();
  if (cause) text += fmt::format("\n    {}", CauseOf(*cause));
  if (pass.sampled) return text + HotLines(pass, ops, cause);
  const bool wants_reason = figures.empty() && !pass.counted;
  return text + fmt::format("\n    To see {}, record with experimental::{}WithSampling().",
                            wants_reason ? "why and where" : "where",
                            wants_reason ? "WithCounters() and " : "");
}

std::string KernelDiagnoses(const BaselineResult& result) {
  std::map<std::string, std::vector<KernelFigure>> regressed;
  for (const FigureVerdict& verdict : result.comparison.kernels.verdicts) {
    if (verdict.finding != Finding::kRegressed) continue;
    std::vector<KernelFigure>& figures = regressed[verdict.kernel];
    if (verdict.figure) figures.push_back(*verdict.figure);
  }
  for (const FigureVerdict& verdict : result.comparison.figures) {
    if (verdict.finding == Finding::kRegressed &&
        result.kernels.launches.count(verdict.kernel) != 0)
      regressed.try_emplace(verdict.kernel);
  }
  std::string text;
  for (const auto& [kernel, figures] : regressed) text += Diagnosis(result, kernel, figures);
  return text;
}

std::string FigureLines(const std::vector<FigureVerdict>& figures) {
  if (figures.empty()) return "";
  // A longer name pushes its own numbers onto the next line, rather than everyone's to the right.
  constexpr std::size_t kWidestName = 48;
  std::size_t width = 0;
  std::size_t number_width = 9;
  for (const FigureVerdict& figure : figures) {
    for (const std::string& number : FigureNumbers(figure))
      number_width = std::max(number_width, number.size());
    if (figure.name.size() <= kWidestName) width = std::max(width, figure.name.size());
  }
  const auto row = [&](const std::string& name, const std::array<std::string, 4>& numbers,
                       const std::string& verdict) {
    const bool fits = name.size() <= kWidestName;
    return fmt::format("{}\n    {:<{}} {:>{}}  {}", fits ? "" : "\n    " + name, fits ? name : "",
                       width, fmt::join(numbers, " "), number_width, OneLine(verdict));
  };
  std::string text = row("figure", {"baseline", "now", "change", "limit"}, "verdict");
  for (const FigureVerdict& figure : figures) {
    text += row(OneLine(Clipped(figure.name)), FigureNumbers(figure), FindingPhrase(figure));
    if (figure.finding == Finding::kRegressed) text += OriginLines(figure.origins);
  }
  return text;
}

std::string FigureTable(const BaselineResult& result) {
  std::vector<FigureVerdict> figures = KernelRows(result);
  figures.insert(figures.end(), result.comparison.figures.begin(), result.comparison.figures.end());
  if (figures.empty()) return "";
  std::string table =
      "\n| Figure | Baseline | Now | Change | Limit | Verdict |\n|---|--:|--:|--:|--:|---|\n";
  for (const FigureVerdict& figure : figures) {
    const char* stress = figure.finding == Finding::kRegressed ? "**" : "";
    table += fmt::format("| {0} | {1} | {2}{3}{2} |\n", MarkdownCodeInTable(Clipped(figure.name)),
                         fmt::join(FigureNumbers(figure), " | "), stress,
                         HtmlText(FindingPhrase(figure), "<>&|*`[\\"));
  }
  return table;
}

std::string Headline(const BaselineResult& result) {
  const std::string file = result.file.string();
  switch (result.status) {
    case Status::kUpdated:
      return fmt::format("updated the baseline {} for {}", file, OneLine(result.model));
    case Status::kUpToDate:
      return fmt::format("the baseline {} is up to date", file);
    case Status::kCollected:
      return fmt::format("{} for the baseline {}",
                         result.candidate ? "collected a candidate" : "there is nothing to collect",
                         file);
    case Status::kMissing:
      return "there is no baseline " + file;
    case Status::kCompared:
      break;
  }
  const Finding finding = result.comparison.finding();
  if (finding == Finding::kRegressed) return "the recording differs from the baseline " + file;
  if (finding != Finding::kUndecided) return "the recording matches the baseline " + file;
  const auto undecided = [](const FigureVerdict& figure) {
    return figure.finding == Finding::kUndecided;
  };
  const Comparison& comparison = result.comparison;
  const bool in_timing =
      comparison.timing_unchecked ||
      std::any_of(comparison.figures.begin(), comparison.figures.end(), undecided);
  return fmt::format("the structure matches the baseline {}, and {} undecided{}", file,
                     in_timing ? "timing is" : "a kernel's figures are",
                     result.passes() ? "" : ", which a strict check does not allow");
}

std::string NextSteps(const BaselineResult& result, std::string_view how) {
  const Comparison& comparison = result.comparison;
  std::string text;
  std::string_view aim;
  if (result.status == Status::kMissing) {
    aim = "create it";
  } else if (result.status == Status::kCompared && comparison.finding() == Finding::kRegressed) {
    aim = "accept the change";
  } else if (result.status == Status::kCompared && result.without_helpers) {
    text =
        "\nThe work of the threads that help the range, such as a backward pass, is unchecked: the "
        "baseline is from a release that left it out.";
    aim = "add it";
  } else if (result.status == Status::kCompared && comparison.timing_unchecked) {
    text = fmt::format("\nTiming is unchecked: the baseline has no measurements for {}.",
                       OneLine(result.model));
    aim = "add them";
  } else if (result.status == Status::kCompared && comparison.finding() == Finding::kImproved) {
    text = comparison.TimingShowsAChange() ? "\nTiming has improved." : "\nA kernel has improved.";
    aim = "keep the gain";
  } else if (result.status == Status::kCompared && comparison.kernels.resources_unchecked) {
    text = fmt::format("\nKernel resources are unchecked: the baseline lacks some for {}.",
                       OneLine(result.model));
    aim = "add them";
  } else if (result.status == Status::kCompared && comparison.ShowsAChange() &&
             !result.gpu_shared) {
    aim = "compare with this run from now on";
  }
  if (result.kernels.why_no_counters)
    text += "\nCounters are unchecked: " + *result.kernels.why_no_counters + ".";
  if (!aim.empty()) {
    text += fmt::format("\nTo {}, {}", aim, how);
  }
  if (result.candidate) {
    text += fmt::format("{}\n  {}", aim.empty() ? "\nTo store it, run" : ", or run",
                        AcceptCommand(*result.candidate));
  }
  if (!result.candidate_error.empty()) text += "\nNo candidate was left: " + result.candidate_error;
  if (result.gpu_shared && (!aim.empty() || result.status != Status::kCompared)) {
    text += "\nThe GPU is shared with another process, so this run's timing is not stored.";
  }
  return text;
}

}  // namespace

std::string Clipped(const std::string& name) {
  constexpr std::size_t kKeptAtEachEnd = 70;
  if (name.size() <= 2 * kKeptAtEachEnd + 5) return name;
  return name.substr(0, kKeptAtEachEnd) + " ... " + name.substr(name.size() - kKeptAtEachEnd);
}

std::array<std::string, 4> FigureNumbers(const FigureVerdict& figure) {
  const std::optional<KernelFigure> of_kernel = figure.figure;
  const bool is_ratio = of_kernel ? IsRatio(*of_kernel) : figure.kind && IsRatio(*figure.kind);
  const auto number = [&](std::optional<double> value) {
    if (!value) return std::string("-");
    if (of_kernel)
      return *value < 1e3 ? fmt::format("{:.4g}", *value) : fmt::format("{:.0f}", *value);
    return fmt::format("{:.{}f}", *value, *value < 10 ? 3 : 1);
  };
  std::string change = "-";
  if (figure.baseline && figure.now && is_ratio) {
    change = fmt::format("{:+.3f}", *figure.now - *figure.baseline);
  } else if (figure.baseline > 0 && figure.now) {
    change = fmt::format("{:+.1f}%", 100 * ((*figure.now / figure.baseline.value_or(1)) - 1));
  }
  return {number(figure.baseline), number(figure.now), change, number(figure.limit)};
}

std::string FindingPhrase(const FigureVerdict& figure) {
  return fmt::format("{}{}{}", Word(figure.finding), figure.reason.empty() ? "" : ": ",
                     figure.reason);
}

std::string ChangePhrase(const StructureChange& change) {
  return fmt::format("{} {}: {} -> {}{}", change.now > change.baseline ? '+' : '-',
                     OneLine(Clipped(change.key.second)), change.baseline, change.now,
                     OriginLines(change.origins));
}

std::string_view VerdictWord(const BaselineResult& result) {
  if (result.status == Status::kMissing) return "missing";
  if (result.status == Status::kUpdated) return "updated";
  if (result.status == Status::kCollected) return "collected";
  return result.comparison.structure.empty() ? Word(result.comparison.finding()) : "changed";
}

std::string BaselineText(const BaselineResult& result, std::string_view how_to_update) {
  const std::vector<FigureVerdict>& timing = result.comparison.figures;
  return Headline(result) + StructureLines(result.comparison.structure) + KernelHeading(result) +
         FigureLines(KernelRows(result)) + (timing.empty() ? "" : "\n  " + TimingHeading(result)) +
         FigureLines(timing) + KernelDiagnoses(result) + NextSteps(result, how_to_update);
}

std::string BaselineMarkdown(const BaselineResult& result, std::string_view title,
                             std::string_view how_to_update) {
  const std::string_view verdict = VerdictWord(result);
  std::string details = Headline(result) + StructureLines(result.comparison.structure);
  if (!result.comparison.figures.empty()) details += "\n" + TimingHeading(result);
  for (const FigureVerdict& figure : result.comparison.figures) {
    const std::string places =
        figure.finding == Finding::kRegressed ? OriginLines(figure.origins) : "";
    if (!places.empty()) details += "\n    " + OneLine(Clipped(figure.name)) + places;
  }
  const std::string body =
      MarkdownBlock(details + KernelDiagnoses(result) + NextSteps(result, how_to_update)) +
      FigureTable(result);
  if (result.passes() && verdict != Word(Finding::kUndecided) &&
      verdict != Word(Finding::kImproved)) {
    return fmt::format("<details><summary><code>{}</code>: {}</summary>\n\n{}\n</details>\n",
                       HtmlText(OneLine(title)), verdict, body);
  }
  return fmt::format("### {} {}: {}\n\n{}",
                     result.passes() ? ":warning:" : ":x:", MarkdownCode(title), verdict, body);
}

}  // namespace gpuexpect::detail
