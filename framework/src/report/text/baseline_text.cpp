#include "report/text/baseline_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "analysis/blame.h"
#include "report/markup.h"
#include "report/text/changes_text.h"
#include "report/text/commands_text.h"
#include "report/text/kernel_text.h"
#include "report/text/phrases.h"
#include "support/spelling.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Status = BaselineResult::Status;

// Why a kernel has regressed, as far as the recording shows, and at which lines. Empty if it shows
// nothing.
std::string Diagnosis(const BaselineResult& result, const std::string& kernel,
                      const std::vector<KernelFigure>& figures) {
  const Pass& pass = *result.now.kernels.pass;
  const std::vector<Index>& ops = result.now.kernels.launches.at(kernel);
  const Op& first = pass.ops[ops.front()];
  if (first.debug_build) {
    return "\n    It was compiled for a debugger, with nvcc -G, which switches optimisation off. "
           "Compare only builds of one kind.";
  }
  std::string text;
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
  return pass.sampled ? text + HotLines(pass, ops, cause) : text;
}

std::string KernelDiagnoses(const BaselineResult& result) {
  constexpr std::size_t kMostShown = 3;
  const KernelSnapshot& now = result.now.kernels;
  std::vector<std::string> kernels;  // Worst first.
  for (const FigureVerdict* verdict : MovedFigures(result.comparison)) {
    if (verdict->finding == Finding::kRegressed && now.launches.count(verdict->kernel) != 0 &&
        std::count(kernels.begin(), kernels.end(), verdict->kernel) == 0 &&
        kernels.size() < kMostShown)
      kernels.push_back(verdict->kernel);
  }
  std::string text;
  bool wants_reason = false;
  bool wants_lines = false;
  for (const std::string& kernel : kernels) {
    std::vector<KernelFigure> figures;
    bool reshaped = false;
    for (const FigureVerdict& verdict : result.comparison.kernels.verdicts) {
      if (verdict.finding != Finding::kRegressed || verdict.kernel != kernel) continue;
      if (verdict.figure) figures.push_back(*verdict.figure);
      reshaped |= !verdict.figure;
    }
    const Op& first = now.pass->ops[now.launches.at(kernel).front()];
    const std::string diagnosis = Diagnosis(result, kernel, figures);
    wants_lines |= !first.debug_build;
    // CUPTI cannot count a kernel in a graph.
    const bool is_in_graph = now.pass->calls[first.call].action == Action::kGraphLaunch;
    wants_reason |= diagnosis.empty() && !now.pass->counted && !is_in_graph;
    if (diagnosis.empty() && !reshaped) continue;
    text += fmt::format("\n  {}, launched{}{}", OneLine(WithShortTemplates(kernel)),
                        PlacePhrase(OriginOf(*now.pass, first)), diagnosis);
  }
  // Page faults are reason enough for a slow kernel.
  const auto faults = [](const FigureVerdict& verdict) {
    return verdict.memory == MemoryFigure::kGpuPageFaults && verdict.finding == Finding::kRegressed;
  };
  const std::vector<FigureVerdict>& memory = result.comparison.memory;
  if (!wants_lines || now.pass->sampled || std::any_of(memory.begin(), memory.end(), faults))
    return text;
  if (result.now.is_program) return text + "\n  To see where, record with --sample.";
  const char* both = Spelt("experimental::WithCounters() and WithSampling()",
                           "experimental.Options(counters=True, sampling=True)");
  return text + fmt::format("\n  To see {}, record with {}.",
                            wants_reason ? "why and where" : "where",
                            wants_reason ? both : SamplingOption());
}

std::string FigureTable(const Comparison& comparison) {
  std::vector<const FigureVerdict*> figures = MovedFigures(comparison);
  for (const FigureVerdict& figure : comparison.figures) {
    if (figure.finding <= Finding::kUnchanged) figures.push_back(&figure);
  }
  if (figures.empty()) return "";
  std::string table =
      "\n| Figure | Baseline | Now | Change | Limit | Verdict |\n|---|--:|--:|--:|--:|---|\n";
  for (const FigureVerdict* figure : figures) {
    const char* stress = figure->finding == Finding::kRegressed ? "**" : "";
    table += fmt::format("| {0} | {1} | {2}{3}{2} |\n",
                         MarkdownCodeInTable(WithShortTemplates(figure->name)),
                         fmt::join(FigureNumbers(*figure), " | "), stress,
                         HtmlText(FindingPhrase(*figure), "<>&|*`[\\"));
  }
  return table;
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
  if (finding == Finding::kRegressed) return "the recording differs from the baseline " + file;
  if (finding != Finding::kUndecided) return "the recording matches the baseline " + file;
  const auto undecided = [](const FigureVerdict& figure) {
    return figure.finding == Finding::kUndecided;
  };
  const Comparison& comparison = result.comparison;
  const bool in_timing =
      comparison.timing_unchecked || comparison.why_disturbed ||
      std::any_of(comparison.figures.begin(), comparison.figures.end(), undecided);
  return fmt::format("the structure matches the baseline {}, and {} cannot be judged{}", file,
                     in_timing ? "timing" : "some figures",
                     result.passes() ? "" : ", which a strict check does not allow");
}

std::string Totals(const BaselineResult& result) {
  std::string text = FigureCounts(result.comparison);
  if (text.empty()) return text;
  text += " on " + OneLine(result.now.model);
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
  for (const KernelRename& rename : comparison.renames) {
    text += fmt::format("\nNote: {} is now named {}, with the same machine code.",
                        OneLine(WithShortTemplates(rename.before)),
                        OneLine(WithShortTemplates(rename.now)));
  }
  for (const FigureVerdict* figure : figures) {
    const std::array<std::string, 4> numbers = FigureNumbers(*figure);
    text += fmt::format("\nNote: {} went from {} to {}{}, {}.",
                        OneLine(WithShortTemplates(figure->name)), numbers[0], numbers[1],
                        numbers[2] == "-" ? "" : " (" + numbers[2] + ")",
                        OneLine(FindingPhrase(*figure)));
  }
  return text;
}

// What the baseline does not have for this GPU model, as a sentence's subject and verb.
std::string UncheckedParts(const Comparison& comparison) {
  std::vector<std::string> parts;
  if (comparison.kernels.resources_unchecked) parts.emplace_back("kernel resources");
  if (comparison.memory_unchecked) parts.emplace_back("memory figures");
  const std::map<Section, const char*> sections{
      {Section::kPriorities, "stream priorities"},
      {Section::kEvents, "event flags"},
      {Section::kLegacyStream, "uses of the legacy default stream"},
      {Section::kEscapes, "escapes from stream captures"},
      {Section::kProgrammaticEdges, "programmatic edges"},
      {Section::kCountedIn, "the calls of timed passes"}};
  for (const Section section : comparison.structure.baseline_lacks)
    parts.emplace_back(sections.at(section));
  if (comparison.figures_unchecked) parts.emplace_back("the times of copies and of slow runs");
  if (parts.empty()) return "";
  parts.front().front() = static_cast<char>(std::toupper(parts.front().front()));
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : fmt::format("{} and {}", fmt::join(parts, ", "), last);
}

std::string NextSteps(const BaselineResult& result, Front front) {
  const Comparison& comparison = result.comparison;
  const bool compared = result.status == Status::kCompared;
  const std::string model = OneLine(result.now.model);
  const std::optional<std::string> disturbance = result.why_not_stored;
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
  } else if (compared && comparison.timing_unchecked) {
    text = fmt::format("\nTiming is unchecked: the baseline has no measurements for {}.", model);
    aim = "add them";
  } else if (compared && comparison.finding() == Finding::kImproved) {
    const FigureVerdict& gain = *MovedFigures(comparison).front();
    text = gain.memory ? "\nMemory use has improved."
                       : (gain.kind ? "\nTiming has improved." : "\nA kernel has improved.");
    aim = "keep the gain";
  } else if (const std::string parts = UncheckedParts(comparison); compared && !parts.empty()) {
    text = fmt::format("\n{} are unchecked: the baseline lacks some for {}.", parts, model);
    aim = "add them";
  } else if (compared && comparison.ShowsAChange() && !disturbance) {
    aim = "compare with this run from now on";
  }
  for (const Section section : comparison.structure.recording_lacks)
    text +=
        fmt::format("\nThe baseline has {}, and the recording does not know them.", Word(section));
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
  if (comparison.why_disturbed && compared)
    text += fmt::format("\nNo time is compared, because {}.", *comparison.why_disturbed);
  else if (disturbance && (!aim.empty() || !compared))
    text += fmt::format("\nThis run's timing is not stored, because {}.", *disturbance);
  return text;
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
  return result.comparison.structure.changes.empty() ? Word(result.comparison.finding())
                                                     : "changed";
}

std::string BaselineText(const BaselineResult& result, Front front) {
  const Comparison& comparison = result.comparison;
  const std::string totals = Totals(result);
  if (result.passes() &&
      (result.status == Status::kCompared || comparison.finding() == Finding::kUnchanged)) {
    return Headline(result) + (totals.empty() ? "" : ": " + totals) +
           AsOneLine(Notes(comparison) + NextSteps(result, front));
  }
  return Headline(result) + ChangeLines(comparison, &result.now) +
         (totals.empty() ? "" : "\n  " + totals) + KernelDiagnoses(result) +
         NextSteps(result, front);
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
