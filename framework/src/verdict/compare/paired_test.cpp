#include "verdict/compare/paired_test.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <functional>

namespace gpuexpect::detail {
namespace {

template <typename Holds>
bool AnyRecord(const TestChange& test, Holds holds) {
  return std::any_of(test.records.begin(), test.records.end(), holds);
}

bool Has(const TestChange& test, Finding finding) {
  return AnyRecord(test, [&](const RecordChange& record) { return record.Has(finding); });
}

bool HasOpenFigure(const RecordChange& record) {
  const std::vector<FigureVerdict>& figures = record.comparison.figures;
  return std::any_of(figures.begin(), figures.end(), &NeedsMorePairs);
}

bool LacksStructure(const RecordChange& record) { return record.why_no_differences.has_value(); }

TestVerdict VerdictOf(const TestChange& test, bool only_new_fails) {
  // Whether a body waits or a test fails can also vary from one process to the next.
  const bool enough = test.pairs >= kLeastPairsForAChange;
  const bool worse = AnyRecord(test, std::mem_fn(&RecordChange::AddsAFault));
  if (Has(test, Finding::kRegressed) || (worse && enough)) return TestVerdict::kRegressed;
  if ((only_new_fails && enough) || AnyRecord(test, &LacksStructure))
    return TestVerdict::kCannotJudge;
  const bool differs = AnyRecord(test, std::mem_fn(&RecordChange::Differs));
  if (worse || only_new_fails || (differs && test.pairs < kLeastPairs) ||
      AnyRecord(test, &HasOpenFigure))
    return TestVerdict::kUndecided;
  const bool lost_work =
      AnyRecord(test, [](const RecordChange& record) { return !record.VanishedWork().empty(); });
  if (Has(test, Finding::kImproved) && !lost_work) return TestVerdict::kImproved;
  return differs ? TestVerdict::kChanged : TestVerdict::kUnchanged;
}

}  // namespace

void PairedTest::Add(const BothSides<TestRun>& runs) {
  const std::size_t count = runs.before.recordings.size();
  if (count != runs.after.recordings.size()) {
    throw CannotJudge(
        fmt::format("its calls of Record cannot be paired: there are {} in OLD and {} in NEW",
                    count, runs.after.recordings.size()));
  }
  if (pairs_ > 0 && count != records_.size())
    throw CannotJudge("how often it calls Record varies from one process to the next");
  records_.resize(count);
  for (std::size_t at = 0; at < count; ++at)
    records_[at].Add({runs.before.recordings[at], runs.after.recordings[at]}, rules_);
  ++pairs_;
  if (runs.before.failure) failures_.before = {failures_.before.count + 1, *runs.before.failure};
  if (runs.after.failure) failures_.after = {failures_.after.count + 1, *runs.after.failure};
}

bool PairedTest::NeedsMorePairs() const {
  if (records_.empty() || pairs_ >= rules_.most_pairs) return false;
  const TestChange test = Judge();
  // A further pair may have the evidence, or show a regression in time.
  if (test.verdict == TestVerdict::kCannotJudge && AnyRecord(test, &LacksStructure))
    return pairs_ < kLeastPairsForAChange || AnyRecord(test, &HasOpenFigure);
  return test.verdict == TestVerdict::kUndecided;
}

TestChange PairedTest::Judge() const {
  TestChange test;
  test.pairs = pairs_;
  std::size_t figures = 0;
  for (const PairedRecord& record : records_) figures += record.figure_count();
  for (const PairedRecord& record : records_) test.records.push_back(record.Judge(rules_, figures));
  test.verdict = VerdictOf(test, OnlyNewFails());
  if (test.verdict == TestVerdict::kCannotJudge && OnlyNewFails()) {
    test.cause = "the test passes in OLD and fails in NEW: " + failures_.after.last;
    return test;
  }
  for (const auto& [side, failures] :
       {std::pair("OLD", failures_.before), {"NEW", failures_.after}}) {
    if (failures.count == 0) continue;
    test.notes.push_back(fmt::format("The test failed in {} of the {} processes of {}: {}",
                                     failures.count, pairs_, side, failures.last));
  }
  return test;
}

}  // namespace gpuexpect::detail
