#include "report/text/baseline_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "report/markup.h"
#include "report/text/causes.h"
#include "report/text/changes_text.h"
#include "report/text/commands_text.h"
#include "report/text/figure_text.h"
#include "report/text/phrases.h"
#include "support/spelling.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;

std::string FigureTable(const Comparison& comparison) {
  std::vector<FigureRow> rows;
  for (const FigureVerdict* figure : MovedFigures(comparison))
    rows.push_back({ShortName(figure->name), figure, ""});
  for (const FigureVerdict& figure : comparison.figures) {
    if (figure.finding <= Finding::kUnchanged)
      rows.push_back({ShortName(figure.name), &figure, ""});
  }
  return rows.empty() ? "" : "\n" + MarkdownTable(kBaselineColumns, rows);
}

// For a comparison that is undecided.
std::string WhyNotJudged(const Comparison& comparison, const std::string& model) {
  if (comparison.why_disturbed) return "timing cannot be judged: " + *comparison.why_disturbed;
  if (comparison.timing_unchecked)
    return "timing cannot be judged: the baseline has no measurements for " + model;
  if (comparison.resources_unknown)
    return "kernel resources cannot be judged: the baseline has none for the architecture of " +
           model;
  std::vector<std::string> names;
  names.reserve(comparison.structure.recording_lacks.size());
  for (const Section section : comparison.structure.recording_lacks)
    names.emplace_back(Word(section));
  if (!names.empty()) return Listed(names) + " cannot be judged: the recording does not know them";
  const std::vector<const FigureVerdict*> figures = MovedFigures(comparison);
  const FigureVerdict& first = *figures.front();
  const auto alike = std::count_if(figures.begin() + 1, figures.end(), [&](const auto* other) {
    return other->finding == first.finding && other->reason == first.reason;
  });
  names.push_back(ShortName(first.name));
  if (alike > 0) names.push_back(Counted(static_cast<std::size_t>(alike), "other figure"));
  return Listed(names) + " cannot be judged: " + OneLine(first.reason);
}

std::string Headline(const BaselineResult& result) {
  const std::string file = result.file.string();
  switch (result.status) {
    case Status::kUpdated:
      return fmt::format("updated the baseline {} for {}", file, OneLine(result.now.model));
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
  if (finding == Finding::kRegressed) {
    const std::vector<ChangeCause> causes = CausesOf(result.comparison);
    return fmt::format("{}The recording differs from the baseline {}",
                       causes.empty() ? "" : causes.front().sentence + "\n", file);
  }
  if (finding != Finding::kUndecided) return "the recording matches the baseline " + file;
  return fmt::format("{}{}The rest matches the baseline {}",
                     WhyNotJudged(result.comparison, OneLine(result.now.model)),
                     result.passes() ? ". " : "\nA strict check fails for that. ", file);
}

std::string Totals(const BaselineResult& result) {
  std::string text = FigureCounts(result.comparison);
  if (text.empty()) return text;
  text += ", on " + OneLine(result.now.model);
  if (const std::size_t processes = result.comparison.processes; processes > 0)
    text += fmt::format(", against {}{}", Counted(processes, "process", "processes"),
                        processes < kProcesses ? " (wider limits)" : "");
  if (const std::size_t allowed = result.comparison.structure.allowed.size(); allowed > 0)
    text += fmt::format(", and {} of structure allowed", Counted(allowed, "change"));
  if (result.measurements > 1)
    text += fmt::format(". It was measured in {} processes", result.measurements);
  return text;
}

// The figures that moved most. One for the kernel's resources is kept, since only the code can have
// changed those.
std::string Notes(const Comparison& comparison) {
  constexpr std::size_t kMostShown = 2;
  std::vector<const FigureVerdict*> figures = MovedFigures(comparison);
  if (!figures.empty())
    std::stable_partition(figures.begin() + 1, figures.end(),
                          [](const auto* one) { return !one->kind; });
  figures.resize(std::min(figures.size(), kMostShown));
  std::string text;
  std::vector<std::string> renames = PairPhrases(comparison);
  renames.resize(std::min(renames.size(), kMostShown));
  for (const std::string& rename : renames) text += fmt::format("\nNote: {}.", rename);
  if (const std::size_t more = comparison.renames.size() - renames.size(); more > 0)
    text += fmt::format("\nThe same goes for {}.", Counted(more, "other kernel"));
  for (const FigureVerdict* figure : figures) {
    if (!figure->baseline || !figure->now) continue;
    const FigureCells cells = CellsOf(*figure);
    text +=
        fmt::format("\nNote: {} went from {} to {}{}, {}.", ShortName(figure->name), cells.baseline,
                    cells.now, cells.change == "-" ? "" : " (" + cells.change + ")", cells.verdict);
  }
  return text;
}

bool LacksNewerChecks(const Comparison& comparison) {
  return comparison.kernels.resources_unchecked || comparison.memory_unchecked ||
         comparison.figures_unchecked || !comparison.structure.baseline_lacks.empty();
}

// Empty if the first line says it, or if it does not matter.
std::string DisturbanceLine(const BaselineResult& result, bool is_worth_storing) {
  const Comparison& comparison = result.comparison;
  const bool compared = result.status == Status::kCompared;
  if (comparison.why_disturbed && compared) {
    if (comparison.finding() != Finding::kRegressed) return "";
    return fmt::format("\nNo time is compared, because {}.", *comparison.why_disturbed);
  }
  if (!result.why_not_stored || (compared && !is_worth_storing)) return "";
  return fmt::format("\nThis run's timing is not stored, because {}.", *result.why_not_stored);
}

std::string NextSteps(const BaselineResult& result, Front front) {
  const Comparison& comparison = result.comparison;
  const bool compared = result.status == Status::kCompared;
  std::string text;
  std::string_view aim;
  if (result.status == Status::kMissing) {
    aim = "create it";
  } else if (compared && comparison.finding() == Finding::kRegressed) {
    text = FittingOptions(comparison, front);
    aim = "accept the change";
  } else if (compared && result.without_helpers) {
    text =
        "\nThe work of the threads that help the range, such as a backward pass, is unchecked: the "
        "baseline leaves it out.";
    aim = "add it";
  } else if (compared && (comparison.timing_unchecked || comparison.resources_unknown)) {
    aim = "add what it lacks";
  } else if (compared && comparison.finding() == Finding::kImproved) {
    const FigureVerdict& gain = *MovedFigures(comparison).front();
    text = gain.memory ? "\nMemory use has improved."
                       : (gain.kind ? "\nTiming has improved." : "\nA kernel has improved.");
    aim = "keep the gain";
  } else if (compared && LacksNewerChecks(comparison)) {
    aim = "add newer checks to it";
  } else if (compared && comparison.ShowsAChange() && !result.why_not_stored) {
    aim = "compare with this run from now on";
  }
  if (result.now.kernels.why_no_counters)
    text += "\nCounters are unchecked: " + *result.now.kernels.why_no_counters + ".";
  if (!aim.empty()) {
    text += fmt::format("\nTo {}, {}", aim,
                        front == Front::kTest ? std::string("run the test with ") + UpdateOption()
                                              : "add --update");
  }
  if (result.candidate) {
    text += fmt::format("{}\n  {}", aim.empty() ? "\nTo store it, run" : ", or run",
                        AcceptCommand(*result.candidate));
  }
  if (!result.candidate_error.empty()) text += "\nNo candidate was left: " + result.candidate_error;
  return text + DisturbanceLine(result, !aim.empty());
}

// Sentences that each follow a line break, as one further line.
std::string AsOneLine(std::string lines) {
  for (std::size_t at = 0; (at = lines.find('\n', at + 1)) != std::string::npos;)
    lines.replace(at, lines.find_first_not_of(' ', at + 1) - at, " ");
  return lines;
}

}  // namespace

std::string_view VerdictWord(const BaselineResult& result) {
  if (result.status == Status::kMissing) return "missing";
  if (result.status == Status::kUpdated) return "updated";
  if (result.status == Status::kCollected) return "collected";
  const Comparison& comparison = result.comparison;
  if (!comparison.structure.changes.empty()) return "changed";
  const std::vector<const FigureVerdict*> moved = MovedFigures(comparison);
  const bool is_far = std::any_of(moved.begin(), moved.end(),
                                  [](const FigureVerdict* one) { return HasMovedFar(*one); });
  const Finding finding = comparison.finding();
  return Word(finding == Finding::kUnchanged && is_far ? Finding::kExplained : finding);
}

std::string BaselineText(const BaselineResult& result, Front front, const std::string& notes) {
  const Comparison& comparison = result.comparison;
  const std::string totals = Totals(result);
  if (result.passes() &&
      (result.status == Status::kCompared || comparison.finding() == Finding::kUnchanged)) {
    return Headline(result) + (totals.empty() ? "" : ": " + totals) +
           AsOneLine(Notes(comparison) + NextSteps(result, front)) + notes;
  }
  // With the four that a test adds, for its own place and for the page, these make 25.
  constexpr std::ptrdiff_t kMostLines = 21;
  constexpr std::ptrdiff_t kLeastForChanges = 8;
  const std::string head = Headline(result);
  const std::string tail =
      (totals.empty() ? "" : "\n  " + totals) + NextSteps(result, front) + notes;
  const std::string frame = head + tail + "\n\n";
  const std::ptrdiff_t room = kMostLines - std::count(frame.begin(), frame.end(), '\n');
  const ChangeText changes = ChangeLines(
      comparison, &result.now, static_cast<std::size_t>(std::max(room, kLeastForChanges)));
  return head + changes.lines + tail +
         (changes.leaves_out ? "\nTo see every change, set GPUEXPECT_VERBOSE=1" : "");
}

std::string BaselineMarkdown(const BaselineResult& result, std::string_view title, Front front) {
  const std::string_view verdict = VerdictWord(result);
  const std::string body =
      MarkdownBlock(BaselineText(result, front)) + FigureTable(result.comparison);
  if (result.passes() && verdict != Word(Finding::kUndecided) &&
      verdict != Word(Finding::kImproved)) {
    return fmt::format("<details><summary><code>{}</code>: {}</summary>\n\n{}\n</details>\n",
                       HtmlText(OneLine(title)), verdict, body);
  }
  return fmt::format("### {} {}: {}\n\n{}",
                     result.passes() ? ":warning:" : ":x:", MarkdownCode(title), verdict, body);
}

}  // namespace gpuexpect::detail
