#include <gpuexpect/baseline.h>
#include <gpuexpect/detail/folders.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "api/recording_access.h"
#include "baseline/check.h"
#include "baseline/store.h"
#include "gtest/ci_output.h"
#include "gtest/folders.h"
#include "gtest/skip.h"
#include "report/baseline_text.h"
#include "report/github.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kHowToUpdate = "run the test with GPUEXPECT_UPDATE=1";

// Numbers the uses of a baseline from 1, anew in each run of a test.
class UseCounter : public ::testing::EmptyTestEventListener {
 public:
  // Each mode counts by itself, so that a test can check what it has just updated.
  int Next(const std::filesystem::path& file, BaselineMode mode) {
    const std::scoped_lock lock(mutex_);
    return ++uses_[{file, mode}];
  }

  void Reset() {
    const std::scoped_lock lock(mutex_);
    uses_.clear();
  }

 private:
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { Reset(); }

  std::mutex mutex_;
  std::map<std::pair<std::filesystem::path, BaselineMode>, int> uses_;
};

struct NamedRequest {
  BaselineRequest request;
  std::string label;  // Tells the baselines of one test apart: "", "[large] " or "[large~2] ".
};

NamedRequest RequestFor(const ::testing::TestInfo& test, const BaselineSpec& spec, CallSite site) {
  const auto file = [&, folder = BaselineFolder(site)](int repeat) {
    return folder / BaselineFileName(test.test_suite_name(), test.name(), spec.name, repeat);
  };
  BaselineRequest request;
  request.candidate_folder = CandidateFolder();
  request.strict = spec.strict;
  request = WithSettings(std::move(request), Run::kFresh);
  const int repeat = InstalledListener<UseCounter>().Next(file(1), request.mode);
  request.file = file(repeat);
  std::error_code absent;
  for (int earlier = repeat - 1; earlier > 0 && !request.shared_file; --earlier) {
    if (std::filesystem::exists(file(earlier), absent)) request.shared_file = file(earlier);
  }
  request.project = ProjectFolder();
  request.tolerances = spec.tolerances;

  const std::string name = spec.name + (repeat > 1 ? "~" + std::to_string(repeat) : "");
  return {request, name.empty() ? "" : "[" + name + "] "};
}

void RecordFigures(const BaselineResult& result, const std::string& label) {
  RecordFigure(label + "verdict", std::string(VerdictWord(result)));
  RecordFigure(label + "gpu", result.model);
  const auto number = [](double value) { return ::testing::PrintToString(value); };
  for (const auto& [key, figure] : result.now.figures)
    RecordFigure(label + key.Name(), number(figure.centre));
  std::vector<FigureVerdict> figures = result.comparison.figures;
  figures.insert(figures.end(), result.comparison.kernels.verdicts.begin(),
                 result.comparison.kernels.verdicts.end());
  for (const FigureVerdict& figure : figures) {
    if (figure.now) RecordFigure(label + figure.name, number(*figure.now));
    if (figure.baseline) RecordFigure(label + figure.name + " baseline", number(*figure.baseline));
    RecordFigure(label + figure.name + " verdict", std::string(Word(figure.finding)));
    if (!figure.reason.empty()) RecordFigure(label + figure.name + " reason", figure.reason);
  }
}

}  // namespace

void ForgetBaselineUses() { InstalledListener<UseCounter>().Reset(); }

void ExpectBaseline(CallSite site, const Recording& recording, const BaselineOptions& options) {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr)
    throw Error("GPU_EXPECT_BASELINE needs a running test to name its file after");
  WatchForFailure(&recording, site);
  try {
    LeaveTestUnlessRecorded(recording.WhyNotRecorded(), site);
    const NamedRequest named = RequestFor(*test, SpecOf(options), site);
    const BaselineResult result = Ask(
        recording, site, [&](const Trace& trace) { return CheckBaseline(trace, named.request); });
    const std::string title = named.label + RunningTestName();
    RecordFigures(result, named.label);
    if (result.passes()) {
      std::cout << "gpuexpect: " << BaselineText(result, kHowToUpdate) << '\n';
      NotePassingBaseline(result, title, kHowToUpdate, site);
      if (result.outcome == BaselineResult::Outcome::kHoldsWithoutCounters)
        SkipForLackOfProfiling(
            "counters are unchecked: " + result.kernels.why_no_counters.value_or(""), site);
    } else {
      WatchForFailure(&recording, site, BaselineMarkdown(result, title, kHowToUpdate));
      ADD_FAILURE_AT(site.file, site.line) << BaselineText(result, kHowToUpdate);
    }
  } catch (const ::testing::AssertionException&) {
    if (!StayInTest()) throw;
  } catch (const CannotJudge&) {
    throw;
  } catch (const Error& error) {
    ADD_FAILURE_AT(site.file, site.line) << error.what();
  }
}

}  // namespace gpuexpect::detail
