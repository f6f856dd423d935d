// The forms for a terminal and for a pull request.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/ci/github.h"
#include "report/comparison.h"
#include "report/markup.h"
#include "report/text/comparison_phrases.h"
#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kMostShown = 12;

// Returns a line for what it has cut, after a line break.
template <typename Item>
std::string CutShort(std::vector<Item>& items, const char* noun) {
  if (items.size() <= kMostShown) return "";
  const std::size_t cut = items.size() - kMostShown;
  items.resize(kMostShown);
  return fmt::format("\nand {}, which --json and --html have", Counted(cut, noun));
}

// Each line comes after a line break.
std::string LinesBesideTheFigures(const TestChange& test) {
  std::vector<std::string> differences = DifferencesOf(test);
  const std::string cut = CutShort(differences, "more difference");
  std::string text;
  for (const std::string& difference : differences) text += "\n" + difference;
  text += cut;
  const std::string cause = CauseOfVerdict(test);
  for (const std::string& remark : RemarksOn(test)) {
    if (OneLine(remark) != cause) text += "\n" + OneLine(remark);
  }
  return text;
}

std::string AfterPairs(const TestChange& test) {
  return test.pairs == 0 ? "" : " after " + Counted(test.pairs, "pair");
}

std::string TestText(const BuildChange& result, const TestChange& test) {
  std::vector<FigureRow> rows = NotableRows(test);
  std::string lines = CutShort(rows, "more figure");
  lines += LinesBesideTheFigures(test);
  const std::string cause = CauseOfVerdict(test);
  return fmt::format("{}: {}{}{}{}{}", TestTitle(result, test), Word(test.verdict),
                     AfterPairs(test), cause.empty() ? "" : ": " + cause,
                     TextTable(kPairColumns, rows),
                     lines.empty() ? "" : "\n" + Indented(lines.substr(1), "    "));
}

std::string TestMarkdown(const BuildChange& result, const TestChange& test) {
  constexpr std::array kSigns{":x:",       ":rocket:",        ":no_entry:",        ":warning:",
                              ":pencil2:", ":grey_question:", ":white_check_mark:"};
  std::string text =
      fmt::format("\n#### {} {}: {}{}\n\n", kSigns.at(static_cast<std::size_t>(test.verdict)),
                  MarkdownCode(TestTitle(result, test)), Word(test.verdict), AfterPairs(test));
  std::vector<FigureRow> rows = NotableRows(test);
  std::string lines = CutShort(rows, "more figure");
  if (const std::string cause = CauseOfVerdict(test); !cause.empty())
    text += MarkdownBlock(cause) + "\n";
  text += MarkdownTable(kPairColumns, rows);
  for (const FigureRow& row : rows) {
    if (!row.lines_under.empty()) lines += "\n" + row.name + row.lines_under;
  }
  lines += LinesBesideTheFigures(test);
  return lines.empty() ? text : text + "\n" + MarkdownBlock(lines.substr(1));
}

}  // namespace

std::string ComparisonText(const BuildChange& result) {
  std::string text;
  for (const TestChange& test : result.tests) text += TestText(result, test) + "\n";
  text += fmt::format("\ngpuexpect compare: {}\n", ComparisonHeadline(result));
  for (const std::string& note : ComparisonNotes(result)) text += OneLine(note) + "\n";
  return text;
}

std::string ComparisonMarkdown(const BuildChange& result) {
  constexpr std::size_t kLongest = 60'000;  // GitHub refuses a comment of over 65,536 characters.
  std::string text = fmt::format(
      "### gpuexpect compare: {}\n\nOLD is {}, and NEW is {}.\n\n{}", ComparisonHeadline(result),
      MarkdownCode(result.builds.before), MarkdownCode(result.builds.after),
      MarkdownBlock(fmt::format("{}", fmt::join(ComparisonNotes(result), "\n"))));
  std::string folded;
  std::size_t left_out = 0;
  for (const TestChange& test : result.tests) {
    const std::string section = TestMarkdown(result, test);
    if (text.size() + folded.size() + section.size() > kLongest) {
      ++left_out;
    } else {
      const bool quiet = test.verdict == TestVerdict::kUnchanged && RemarksOn(test).empty();
      (quiet ? folded : text) += section;
    }
  }
  if (!folded.empty())
    text += fmt::format("\n<details><summary>Unchanged</summary>\n{}\n</details>\n", folded);
  if (left_out > 0)
    text += fmt::format("\nThere is no room here for {}.\n", Counted(left_out, "more test"));
  return text;
}

void NoteComparisonOnGithub(const BuildChange& result) {
  for (const TestChange& test : result.tests) {
    if (test.verdict != TestVerdict::kRegressed && test.verdict != TestVerdict::kCannotJudge)
      continue;
    const auto moved =
        std::find_if(test.records.begin(), test.records.end(),
                     [](const RecordChange& record) { return record.HasRegressed(); });
    Annotate(Severity::kError, TestTitle(result, test), TestText(result, test),
             moved != test.records.end() ? moved->traces.after.get() : nullptr, {});
  }
  AppendToJobSummary(ComparisonMarkdown(result));
}

}  // namespace gpuexpect::detail
