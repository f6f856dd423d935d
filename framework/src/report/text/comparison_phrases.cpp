#include "report/text/comparison_phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/markup.h"
#include "report/text/changes_text.h"
#include "report/text/measuring_text.h"
#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

std::string SignedPercent(double share) {
  return fmt::format("{:+.{}f}%", 100 * share, std::abs(share) < 0.1 ? 2 : 1);
}

std::string Microseconds(std::optional<double> time) {
  if (!time) return "-";
  return fmt::format("{:.{}f}", *time, *time < 10 ? 3 : (*time < 1000 ? 2 : 1));
}

std::string VerdictPhrase(const FigureChange& figure) {
  if (!figure.change) return figure.time_us.before ? "only in OLD" : "only in NEW";
  if (figure.minor) return "undecided, but too small to matter";
  if (figure.finding == Finding::kExplained) return "explained: other launches make up for it";
  return std::string(Word(figure.finding));
}

int Concern(const FigureChange& figure) {
  if (figure.finding == Finding::kRegressed) return 4;
  if (figure.finding == Finding::kImproved) return 3;
  if (figure.NeedsMorePairs()) return 2;
  return figure.finding == Finding::kUnchanged || figure.minor ? 0 : 1;
}

std::string DifferencePhrase(const FigureVerdict& figure) {
  const std::string name = OneLine(WithShortTemplates(figure.name));
  if (!figure.now) return fmt::format("{}: {}", name, figure.reason);
  const std::array<std::string, 4> numbers = FigureNumbers(figure);
  return fmt::format("{}: {} -> {}", name, numbers[0], numbers[1]);
}

std::string VanishedPhrase(const std::vector<StructureChange>& gone) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const StructureChange& change : gone) {
    if (names.size() == kMostNamed) {
      names.push_back(fmt::format("and {} more", gone.size() - kMostNamed));
      break;
    }
    const std::string name = OneLine(WithShortTemplates(change.key.second));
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

std::array<std::string, 5> FigureRow::Cells() const {
  const std::optional<Interval>& interval = figure->interval;
  return {Microseconds(figure->time_us.before), Microseconds(figure->time_us.after),
          figure->change ? SignedPercent(*figure->change) : "-",
          interval ? SignedPercent(interval->low) + " to " + SignedPercent(interval->high) : "-",
          VerdictPhrase(*figure)};
}

std::string FigureRow::Rates() const {
  const auto& [before, after] = figure->rate;
  if (before && after) return RatePhrase(*before) + " -> " + RatePhrase(*after);
  if (before) return RatePhrase(*before) + " in OLD";
  return after ? RatePhrase(*after) + " in NEW" : "";
}

std::string FigureRow::Places() const {
  return figure->finding == Finding::kRegressed ? OriginLines(figure->origins) : "";
}

std::vector<FigureRow> AllRows(const TestChange& test) {
  std::vector<FigureRow> rows;
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    for (const FigureChange& figure : test.records[at].figures)
      rows.push_back({RecordPrefix(at) + OneLine(WithShortTemplates(figure.key.Name())), &figure});
  }
  const auto rank = [](const FigureRow& row) {
    const int concern = Concern(*row.figure);
    return std::tuple(concern, concern > 0 && !row.figure->key.subject.empty(),
                      concern > 0 ? std::abs(row.figure->change.value_or(0)) : 0);
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const FigureRow& a, const FigureRow& b) { return rank(a) > rank(b); });
  return rows;
}

std::vector<FigureRow> NotableRows(const TestChange& test) {
  const std::vector<FigureRow> all = AllRows(test);
  const auto is_gpu_time = [](const FigureRow& row) {
    return row.figure->key.kind == FigureKind::kGpuTime;
  };
  const FigureKind main =
      std::any_of(all.begin(), all.end(), is_gpu_time) ? FigureKind::kGpuTime : FigureKind::kSpan;
  std::vector<FigureRow> rows;
  std::copy_if(all.begin(), all.end(), std::back_inserter(rows), [&](const FigureRow& row) {
    return Concern(*row.figure) > 0 || row.figure->key.kind == main || !row.Rates().empty();
  });
  return rows;
}

std::vector<std::string> DifferencesOf(const TestChange& test) {
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const Comparison& differences = test.records[at].differences;
    std::vector<StructureChange> changes = differences.structure.changes;
    std::stable_partition(changes.begin(), changes.end(), [](const auto& change) {
      return change.key.first == Section::kWaits || IsOnAWrongStream(change);
    });
    for (const StructureChange& change : changes)
      texts.push_back(
          fmt::format("{}{} {}", RecordPrefix(at), Word(change.key.first), ChangePhrase(change)));
    for (const FigureVerdict* figure : differences.Verdicts())
      texts.push_back(RecordPrefix(at) + DifferencePhrase(*figure));
  }
  return texts;
}

std::vector<std::string> RemarksOn(const TestChange& test) {
  std::vector<std::string> remarks;
  if (!test.cause.empty()) remarks.push_back(test.cause);
  for (std::size_t at = 0; at < test.records.size(); ++at) {
    const RecordChange& record = test.records[at];
    const auto add = [&](const std::string& text) { remarks.push_back(RecordPrefix(at) + text); };
    if (record.PutsWorkOnAWrongStream()) add("NEW enqueues work to another stream than OLD did.");
    if (const std::vector<StructureChange> gone = record.VanishedWork(); !gone.empty())
      add(VanishedPhrase(gone));
    if (record.AddsAWait()) add("NEW waits for the GPU more often.");
    if (record.AddsALeak()) add("NEW leaves more memory allocated after each run.");
    if (record.drift.before) add(DriftWarning("the body in OLD", *record.drift.before));
    if (record.drift.after) add(DriftWarning("the body in NEW", *record.drift.after));
    if (record.disturbance) add(fmt::format("In most pairs, {}.", *record.disturbance));
    if (record.why_no_differences)
      add("Structure, resources and memory were not compared: " + *record.why_no_differences);
  }
  remarks.insert(remarks.end(), test.notes.begin(), test.notes.end());
  return remarks;
}

}  // namespace gpuexpect::detail
