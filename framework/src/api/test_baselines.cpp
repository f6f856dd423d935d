#include "api/test_baselines.h"

#include <algorithm>
#include <system_error>

#include "api/recording_access.h"
#include "processes/run_again.h"
#include "processes/turns.h"
#include "report/text/baseline_text.h"
#include "report/text/measuring_text.h"
#include "support/settings.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

void AddFigures(CheckedBaseline& checked, const std::string& label) {
  const BaselineResult& result = checked.result;
  const auto add = [&](const std::string& name, std::variant<std::string, double> value) {
    checked.figures.emplace_back(label + name, std::move(value));
  };
  add("verdict", std::string(VerdictWord(result)));
  add("gpu", result.now.model);
  for (const auto& [key, figure] : WorthStoring(result.now.timing).figures)
    add(key.Name(), figure.typical);
  add("measurements", std::to_string(result.measurements));
  if (!result.first_doubt.empty()) add("measured again for", result.first_doubt);
  for (const FigureVerdict* verdict : result.comparison.Verdicts()) {
    const FigureVerdict& figure = *verdict;
    if (figure.now) add(figure.name, *figure.now);
    if (figure.baseline) add(figure.name + " baseline", *figure.baseline);
    if (figure.limit) add(figure.name + " limit", *figure.limit);
    add(figure.name + " verdict", std::string(Word(figure.finding)));
    if (!figure.reason.empty()) add(figure.name + " reason", figure.reason);
  }
}

}  // namespace

std::optional<CheckedBaseline> TestBaselines::Check(const BaselineTest& test,
                                                    const Recording& recording,
                                                    const BaselineSpec& spec, CallSite site) {
  const Trace& recorded = RecordingAccess::TraceOf(recording);
  if (IsBeingCompared()) return std::nullopt;  // Stored baselines play no part in a comparison.
  const std::string which = test.title + " " + std::to_string(NextRecording());
  if (IsRunAgain()) {
    OfferRecording(which, recorded);
    return std::nullopt;
  }

  BaselineRequest request = test.request;
  request.strict = spec.strict;
  request.rules = spec.rules;
  request = WithSettings(std::move(request), Run::kFresh);
  const auto name = [&](int repeat) {
    return BaselineFileName(test.suite, test.name, spec.name, repeat);
  };
  const Namesakes namesakes{test.has_namesake || HasUsedNamesakeOf(test.folder / name(1)),
                            request.mode == BaselineMode::kUpdate};
  const auto file = [&](int repeat) {
    return BaselineFileIn(test.folder, name(repeat), namesakes);
  };
  const int repeat = NextUse(test.folder / name(1), request.mode);
  request.file = file(repeat);
  std::error_code absent;
  for (int earlier = repeat - 1; earlier > 0 && !request.shared_file; --earlier) {
    if (std::filesystem::exists(file(earlier), absent)) request.shared_file = file(earlier);
  }
  NoteNextCheck();
  if (recorded.made_here && !SwitchSetting("GPUEXPECT_MEASURE_ONCE")) {
    request.measure_again = [&](std::size_t nth) {
      return RecordAgain({which, nth, recorded.cold, request.mode == BaselineMode::kUpdate},
                         test.rerun_of);
    };
  }

  // It tells the baselines of one test apart: "", "[large] " or "[large~2] ".
  std::string label = spec.name + (repeat > 1 ? "~" + std::to_string(repeat) : "");
  if (!label.empty()) label = "[" + label + "] ";
  CheckedBaseline checked;
  const BaselineResult& result = checked.result =
      Ask(recording, site, [&](const Trace& trace) { return CheckBaseline(trace, request); });
  checked.title = label + test.title;
  checked.text = BaselineText(result, Front::kTest, MeasuringLines(recorded, result.now.timing));
  AddFigures(checked, label);
  checked.is_unjudged = result.outcome == BaselineResult::Outcome::kCannotJudge;
  if (result.outcome == BaselineResult::Outcome::kHoldsWithoutCounters) {
    checked.why_no_counters =
        "counters are unchecked: " + result.now.kernels.why_no_counters.value_or("");
  }
  return checked;
}

void TestBaselines::ForgetUses() {
  const std::scoped_lock lock(mutex_);
  uses_.clear();
}

void TestBaselines::EndTest() {
  const std::scoped_lock lock(mutex_);
  uses_.clear();
  recordings_ = 0;
}

int TestBaselines::NextUse(const std::filesystem::path& file, BaselineMode mode) {
  const std::scoped_lock lock(mutex_);
  return ++uses_[{file, mode}];
}

bool TestBaselines::HasUsedNamesakeOf(const std::filesystem::path& file) {
  const std::scoped_lock lock(mutex_);
  return std::any_of(uses_.begin(), uses_.end(), [&](const auto& use) {
    return AreNamesakes(use.first.first.native(), file.native());
  });
}

int TestBaselines::NextRecording() {
  const std::scoped_lock lock(mutex_);
  return ++recordings_;
}

}  // namespace gpuexpect::detail
