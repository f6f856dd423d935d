#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "report/ci/github.h"
#include "report/code_report.h"
#include "report/markup.h"
#include "report/text/code_phrases.h"
#include "report/text/phrases.h"
#include "support/settings.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostCodeRows = 8;  // In each section.

const CompiledKernel& EitherOf(const KernelPair& pair) {
  return pair.now != nullptr ? *pair.now : *pair.before;
}

std::string NameOfCompiled(const CompiledKernel& kernel) {
  return ShortName(kernel.name + kernel.parameters);
}

std::string ArchitecturesPhrase(const std::set<std::string>& architectures) {
  std::vector<std::string> sorted(architectures.begin(), architectures.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return ComputeCapabilityIn(a) < ComputeCapabilityIn(b);
  });
  return OneLine(Listed(sorted));
}

struct FoldedRow {
  explicit FoldedRow(const std::vector<KernelPair>& pairs) : first(EitherOf(pairs.front())) {
    for (const KernelPair& pair : pairs) {
      names.insert(EitherOf(pair).name + EitherOf(pair).parameters);
      architectures.insert(EitherOf(pair).architecture);
    }
  }

  // "scale<float>", or "scale (3 instances)".
  [[nodiscard]] std::string Name() const {
    if (names.size() == 1) return NameOfCompiled(first);
    return fmt::format("{} ({} instances)", ShortName(TemplateNameOf(first)), names.size());
  }

  // Which of them the counts are of, and where the others are.
  [[nodiscard]] std::string Where() const {
    std::set<std::string> others = architectures;
    others.erase(first.architecture);
    return fmt::format("{}for {}{}", names.size() > 1 ? "in " + NameOfCompiled(first) + " " : "",
                       OneLine(first.architecture),
                       others.empty() ? "" : "; also for " + ArchitecturesPhrase(others));
  }

  const CompiledKernel& first;
  std::set<std::string> names;
  std::set<std::string> architectures;
};

// Two lines.
std::string LossLines(const LossRow& row) {
  const FoldedRow folded(row.pairs);
  const auto& [before, now] = row.pairs.front();
  return fmt::format(
      "{}: {}{}\n    {} {}{}", folded.Name(),
      LossPhrase(row.loss, before->figures, now->figures, ComputeCapabilityIn(now->architecture)),
      AtSourceLine(row.line), CountsOfLoss(row.loss, before->figures, now->figures), folded.Where(),
      before->name == now->name ? "" : ". " + BecamePhrase(before->name, now->name));
}

std::string CostsOfRow(const ChangeRow& row) {
  CodeFigures worst;
  for (const KernelPair& pair : row.pairs) {
    for (const CodeFigure figure : Members<CodeFigure>())
      worst[figure] = std::max(worst[figure], EitherOf(pair).figures[figure]);
  }
  return row.kind == CodeChangeKind::kNew ? CostsPhrase(worst) : "";
}

std::string ChangeLine(const ChangeRow& row) {
  const FoldedRow folded(row.pairs);
  const auto& [before, now] = row.pairs.front();
  std::string what = CostsOfRow(row);
  if (row.kind == CodeChangeKind::kChanged)
    what = DifferencesPhrase(DifferingFigures(before->figures, now->figures), before->figures,
                             now->figures);
  if (row.kind == CodeChangeKind::kRenamed) {
    return BecamePhrase(before->name, now->name) +
           (folded.names.size() > 1
                ? fmt::format(", and so for {}", Counted(folded.names.size() - 1, "other instance"))
                : "");
  }
  return folded.Name() + (what.empty() ? "" : ": " + what);
}

struct CodeSection {
  std::string title;
  std::vector<std::string> rows;
  std::string remedy;

  [[nodiscard]] std::string Rows(std::size_t most) const {
    // There is room for one more row in place of the line that would say so.
    const std::size_t shown = rows.size() - 1 <= most ? rows.size() : most;
    const auto end = rows.begin() + static_cast<std::ptrdiff_t>(shown);
    return fmt::format(
        "{}{}", fmt::join(rows.begin(), end, "\n"),
        shown < rows.size() ? fmt::format("\nand {} more", rows.size() - shown) : "");
  }
};

std::vector<CodeSection> SectionsOf(const CodeReport& report) {
  std::vector<CodeSection> sections;
  const auto add = [&](std::string title, const char* remedy, std::string row) {
    title.front() = static_cast<char>(std::toupper(title.front()));
    if (sections.empty() || sections.back().title != title) sections.push_back({title, {}, remedy});
    sections.back().rows.push_back(std::move(row));
  };
  for (const LossRow& row : report.changes.losses)
    add(std::string(Word(row.loss.kind)), RemedyFor(row.loss.kind), LossLines(row));
  for (const std::string& why : report.changes.unjudged) add("cannot be judged", "", OneLine(why));
  constexpr std::array kTitles{"new", "changed with no loss", "gone", "renamed"};
  std::vector<ChangeRow> others = report.changes.others;
  std::stable_partition(others.begin(), others.end(),
                        [](const ChangeRow& row) { return !CostsOfRow(row).empty(); });
  for (const ChangeRow& row : others)
    add(report.against.empty() ? "kernels" : kTitles.at(static_cast<std::size_t>(row.kind)), "",
        ChangeLine(row));
  return sections;
}

std::string CodeHeadline(const CodeReport& report) {
  const CodeChanges& changes = report.changes;
  const std::string kernels = Counted(changes.kernels, "kernel");
  const std::string unjudged = changes.unjudged.empty() ? "" : ", and some code cannot be judged";
  if (changes.kernels == 0)
    return changes.unjudged.empty() ? "only new architectures" : "nothing could be judged";
  if (report.against.empty()) return kernels + unjudged;
  if (changes.losses.empty()) return "no loss in " + kernels + unjudged;
  return fmt::format("a loss in {} of {}{}", changes.kernels_with_a_loss, kernels, unjudged);
}

// Sentences, on lines of their own.
std::vector<std::string> CodeNotes(const CodeReport& report) {
  const CodeChanges& changes = report.changes;
  std::vector<std::string> notes;
  const auto listed = [](const std::set<std::string>& texts) {
    return Listed({texts.begin(), texts.end()});
  };
  if (!changes.compilers.empty()) {
    notes.push_back(fmt::format("The compiler changed from {} to {}{}.",
                                listed(changes.earlier_compilers), listed(changes.compilers),
                                changes.unchanged_kernels < changes.kernels
                                    ? ", which is the likely cause of the changes"
                                    : ""));
  }
  if (changes.kernels > 0 && report.against.empty()) {
    notes.push_back(fmt::format("The code is for {}.", ArchitecturesPhrase(changes.architectures)));
  } else if (changes.kernels > 0) {
    notes.push_back(fmt::format("It was compared with {}, for {}.", report.against,
                                ArchitecturesPhrase(changes.architectures)));
  }
  if (!changes.new_architectures.empty() && changes.unjudged.empty())
    notes.push_back(
        fmt::format("The code for {} is new.", ArchitecturesPhrase(changes.new_architectures)));
  if (!changes.gone_architectures.empty())
    notes.push_back(fmt::format("There is no code for {} to compare.",
                                ArchitecturesPhrase(changes.gone_architectures)));
  std::transform(notes.begin(), notes.end(), notes.begin(), &OneLine);
  return notes;
}

}  // namespace

std::string CodeText(const CodeReport& report) {
  const std::size_t most =
      SwitchSetting("GPUEXPECT_VERBOSE") ? std::numeric_limits<std::size_t>::max() : kMostCodeRows;
  std::string text = fmt::format("gpuexpect code: {}\n", CodeHeadline(report));
  for (const std::string& note : CodeNotes(report)) text += note + "\n";
  std::string last = report.next_step.empty() ? "" : "\n" + OneLine(report.next_step);
  bool is_cut = false;
  for (const CodeSection& section : SectionsOf(report)) {
    text += fmt::format("\n{}\n{}\n", section.title, Indented(section.Rows(most), "  "));
    if (!section.remedy.empty()) text += fmt::format("  The usual remedy: {}\n", section.remedy);
    is_cut |= section.rows.size() - 1 > most;
  }
  if (is_cut) last += "\nTo see every row, set GPUEXPECT_VERBOSE=1";
  return text + last + (last.empty() ? "" : "\n");
}

std::string CodeMarkdown(const CodeReport& report) {
  const CodeChanges& changes = report.changes;
  const char* sign = changes.unjudged.empty() ? ":white_check_mark:" : ":warning:";
  std::string text = fmt::format("### {} gpuexpect code: {}\n\n",
                                 changes.losses.empty() ? sign : ":x:", CodeHeadline(report));
  std::vector<std::string> notes = CodeNotes(report);
  if (!report.next_step.empty()) notes.push_back(OneLine(report.next_step));
  if (!notes.empty()) text += MarkdownBlock(fmt::to_string(fmt::join(notes, "\n")));
  for (const CodeSection& section : SectionsOf(report)) {
    const std::string rows = MarkdownBlock(section.Rows(kMostCodeRows));
    if (section.remedy.empty() && section.title != "Cannot be judged") {
      text += fmt::format("\n<details><summary>{}: {}</summary>\n\n{}\n</details>\n", section.title,
                          section.rows.size(), rows);
    } else {
      text += fmt::format("\n#### {}\n\n{}{}", section.title, rows,
                          section.remedy.empty()
                              ? ""
                              : "\nThe usual remedy: " + HtmlText(section.remedy, "_") + "\n");
    }
  }
  return text;
}

void NoteCodeOnGithub(const CodeReport& report) {
  for (const LossRow& row : report.changes.losses) {
    Annotate(Severity::kError, fmt::format("gpuexpect code: {}", Word(row.loss.kind)),
             LossLines(row) + "\n" + RemedyFor(row.loss.kind), nullptr,
             {row.line.file.empty() ? nullptr : row.line.file.c_str(), row.line.line});
  }
  for (const std::string& why : report.changes.unjudged)
    Annotate(Severity::kError, "gpuexpect code: cannot judge", why, nullptr, {});
  AppendToJobSummary(CodeMarkdown(report));
}

}  // namespace gpuexpect::detail
