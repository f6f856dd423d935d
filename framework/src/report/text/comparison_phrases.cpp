#include "report/text/comparison_phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/markup.h"
#include "report/text/causes.h"
#include "report/text/changes_text.h"
#include "report/text/folding.h"
#include "report/text/measuring_text.h"
#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

int Concern(const FigureVerdict& figure) {
  if (figure.finding == Finding::kRegressed) return 4;
  if (figure.finding == Finding::kImproved) return 3;
  if (NeedsMorePairs(figure)) return 2;
  return figure.finding == Finding::kUnchanged || figure.pairs.minor ? 0 : 1;
}

std::string DifferencePhrase(const FigureVerdict& figure) {
  if (!figure.now) return fmt::format("{}: {}", ShortName(figure.name), figure.reason);
  const FigureCells cells = CellsOf(figure);
  return fmt::format("{}: {} -> {}", ShortName(figure.name), cells.baseline, cells.now);
}

std::string LinesUnderATime(const FigureVerdict& figure) {
  const auto& [before, after] = figure.pairs.rate;
  std::string lines = figure.finding == Finding::kRegressed ? OriginLines(figure.origins) : "";
  if (before || after) lines += "\n        ";
  if (before) lines += RatePhrase(*before) + (after ? " -> " : " in OLD");
  if (after) lines += RatePhrase(*after) + (before ? "" : " in NEW");
  return lines;
}

constexpr const char* kNotCompared = "structure, resources and memory were not compared: ";

std::string VanishedPhrase(const std::vector<StructureChange>& gone) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const StructureChange& change : gone) {
    if (names.size() == kMostNamed) {
      names.push_back(fmt::format("and {} more", gone.size() - kMostNamed));
      break;
    }
    const std::string name = ShortName(change.key.second);
    names.push_back(change.now == 0
                        ? name
                        : fmt::format("{} of the {} of {}", change.baseline - change.now,
                                      change.baseline, name));
  }
  return fmt::format("Work is gone in NEW, with nothing in its place: {}.", fmt::join(names, ", "));
}

}  // namespace

std::string ComparisonHeadline(const BuildChange& result) {
  std::map<TestVerdict, std::size_t> counts;
  for (const TestChange& test : result.tests) ++counts[test.verdict];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [verdict, count] : counts) {
    std::string_view word = Word(verdict);
    if (verdict == TestVerdict::kCannotJudge) word = "could not be judged";
    if (verdict == TestVerdict::kMissing) word = "on one side only";
    parts.push_back(fmt::format("{} {}", count, word));
  }
  return fmt::format("{}{}{}", Counted(result.tests.size(), "test"), parts.empty() ? "" : ": ",
                     fmt::join(parts, ", "));
}

std::vector<std::string> ComparisonNotes(const BuildChange& result) {
  const auto measured = std::find_if(result.tests.begin(), result.tests.end(),
                                     [](const TestChange& test) { return !test.records.empty(); });
  std::vector<std::string> notes{
      fmt::format("The thresholds are {:g}% for the GPU and {:g}% for the host{}.",
                  100 * result.rules.gpu_threshold, 100 * result.rules.host_threshold,
                  measured != result.tests.end()
                      ? ", on " + measured->records.front().traces.after->device.model
                      : "")};
  const auto undecided = [](const TestChange& test) {
    return test.verdict == TestVerdict::kUndecided;
  };
  if (std::any_of(result.tests.begin(), result.tests.end(), undecided)) {
    notes.push_back(fmt::format(
        "What is undecided after {} pairs needs a higher --max-pairs or a higher threshold.",
        result.rules.most_pairs));
  }
  if (result.without_record > 0)
    notes.push_back(
        fmt::format("Left out for having no Record: {}.", Counted(result.without_record, "test")));
  if (!result.same_code.empty()) {
    notes.push_back(
        fmt::format("Both sides have the same code, their shared libraries included: {}.",
                    fmt::join(result.same_code, ", ")));
  }
  return notes;
}

std::string TestTitle(const BuildChange& result, const TestChange& test) {
  const bool several =
      std::any_of(result.tests.begin(), result.tests.end(),
                  [&](const TestChange& other) { return other.program != test.program; });
  return OneLine(several && test.name != test.program ? test.program + ": " + test.name
                                                      : test.name);
}

std::string RecordPrefix(std::size_t record) {
  return record == 0 ? "" : fmt::format("[{}] ", record + 1);
}

std::string CauseOfVerdict(const TestChange& test) {
  if (test.verdict == TestVerdict::kCannotJudge && !test.cause.empty()) return OneLine(test.cause);
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const RecordChange& record = test.records[at];
    if (test.verdict == TestVerdict::kCannotJudge && record.why_no_differences)
      return OneLine(RecordPrefix(at) + kNotCompared + *record.why_no_differences);
    if (test.verdict != TestVerdict::kRegressed || !record.HasRegressed()) continue;
    const std::vector<ChangeCause> causes = CausesOf(record.comparison);
    if (!causes.empty()) return RecordPrefix(at) + causes.front().sentence;
  }
  return "";
}

std::vector<FigureRow> AllRows(const TestChange& test) {
  std::vector<FigureRow> rows;
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    for (const FigureVerdict& figure : test.records[at].comparison.figures)
      rows.push_back({RecordPrefix(at) + ShortName(figure.name), &figure, LinesUnderATime(figure)});
  }
  const auto rank = [](const FigureRow& row) {
    const int concern = Concern(*row.figure);
    return std::tuple(concern, concern > 0 && !row.figure->subject.empty(),
                      concern > 0 ? std::abs(Loss(*row.figure)) : 0);
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const FigureRow& a, const FigureRow& b) { return rank(a) > rank(b); });
  return rows;
}

std::vector<FigureRow> NotableRows(const TestChange& test) {
  const std::vector<FigureRow> all = AllRows(test);
  const auto is_gpu_time = [](const FigureRow& row) {
    return row.figure->kind == FigureKind::kGpuTime;
  };
  const FigureKind main =
      std::any_of(all.begin(), all.end(), is_gpu_time) ? FigureKind::kGpuTime : FigureKind::kSpan;
  std::vector<FigureRow> rows;
  std::copy_if(all.begin(), all.end(), std::back_inserter(rows), [&](const FigureRow& row) {
    return Concern(*row.figure) > 0 || row.figure->kind == main || !row.lines_under.empty();
  });
  return rows;
}

std::vector<std::string> DifferencesOf(const TestChange& test) {
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const Comparison& differences = test.records[at].comparison;
    std::vector<StructureChange> changes = differences.structure.changes;
    std::stable_partition(changes.begin(), changes.end(), [](const auto& change) {
      return change.key.first == Section::kWaits || IsOnAWrongStream(change);
    });
    for (const std::string& pair : PairPhrases(differences))
      texts.push_back(fmt::format("{}kernels ~ {}", RecordPrefix(at), pair));
    for (const StructureChange& change : changes) {
      if (IsOfAPair(change, differences)) continue;
      texts.push_back(
          fmt::format("{}{} {}", RecordPrefix(at), Word(change.key.first), ChangePhrase(change)));
    }
    for (const FigureVerdict* figure : differences.Verdicts()) {
      if (!figure->kind) texts.push_back(RecordPrefix(at) + DifferencePhrase(*figure));
    }
  }
  return texts;
}

std::vector<std::string> RemarksOn(const TestChange& test) {
  std::vector<std::string> remarks;
  if (!test.cause.empty()) remarks.push_back(test.cause);
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const RecordChange& record = test.records[at];
    const auto add = [&](const std::string& text) { remarks.push_back(RecordPrefix(at) + text); };
    if (record.why_no_differences) add(kNotCompared + *record.why_no_differences);
    if (record.PutsWorkOnAWrongStream()) add("NEW enqueues work to another stream than OLD did.");
    if (const std::vector<StructureChange> gone = record.VanishedWork(); !gone.empty())
      add(VanishedPhrase(gone));
    if (record.AddsAWait()) add("NEW waits for the GPU more often.");
    if (record.CostsAKernelResources())
      add("A kernel in NEW spills more or has lost occupancy, and is no faster.");
    if (record.AddsALeak()) add("NEW leaves more memory allocated after each run.");
    if (record.drift.before) add(DriftWarning("the body in OLD", *record.drift.before));
    if (record.drift.after) add(DriftWarning("the body in NEW", *record.drift.after));
    if (record.disturbance) add(fmt::format("In most pairs, {}.", *record.disturbance));
  }
  remarks.insert(remarks.end(), test.notes.begin(), test.notes.end());
  return remarks;
}

}  // namespace gpuexpect::detail
