#include "gtest/ci_output.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "api/recording_access.h"
#include "api/test_baselines.h"
#include "gtest/folders.h"
#include "report/ci/github.h"
#include "report/markup.h"
#include "report/text/commands_text.h"
#include "report/view.h"
#include "support/output_file.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

// A listener, because a matcher does not know whether it fails the test: it may be under Not.
class FailureListener : public ::testing::EmptyTestEventListener {
 public:
  struct Subject {
    std::string suite;  // Asking GoogleTest from inside an event would deadlock.
    std::string test;
    std::optional<Recording> recording;
    CallSite site;
    std::optional<CheckedBaseline> baseline;
  };

  void Watch(std::optional<Subject> subject) {
    const std::scoped_lock lock(mutex_);
    subject_ = std::move(subject);
  }

 private:
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    const std::scoped_lock lock(mutex_);
    if (!subject_ || !result.failed()) return;
    Subject& subject = *subject_;
    const std::optional<Recording>& recording = subject.recording;
    const Recording* recorded = recording && !recording->WhyNotRecorded() ? &*recording : nullptr;
    const std::string message = result.summary();
    // An exception comes with no line.
    const CallSite site = result.file_name() != nullptr
                              ? CallSite{result.file_name(), result.line_number()}
                              : subject.site;
    const std::string title = subject.suite + "." + subject.test;
    Annotate(Severity::kError, title, message,
             recorded != nullptr ? &RecordingAccess::TraceOf(*recorded) : nullptr, site);
    const std::optional<CheckedBaseline> baseline = std::exchange(subject.baseline, std::nullopt);
    if (recorded != nullptr) Save(subject, *recorded, baseline);
    AppendToJobSummary(baseline ? BaselineMarkdown(baseline->result, baseline->title, Front::kTest)
                                : FailureMarkdown(title, message));
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    Watch(std::nullopt);
    saved_.clear();
  }

  // A trace does not hold a baseline's verdict, so the page that shows it is written here.
  void Save(const Subject& subject, const Recording& recording,
            const std::optional<CheckedBaseline>& baseline) {
    const Trace& trace = RecordingAccess::TraceOf(recording);
    const auto found = std::find_if(saved_.begin(), saved_.end(), [&](const Recording& other) {
      return &RecordingAccess::TraceOf(other) == &trace;
    });
    const bool is_new = found == saved_.end();
    const int number = static_cast<int>(found - saved_.begin()) + 1;
    if (is_new) saved_.push_back(recording);
    std::filesystem::path path =
        RecordingFolder() / BaselineFileName(subject.suite, subject.test, "", number);
    try {
      if (is_new) recording.Save(path);
      if (baseline && baseline->result.status == BaselineResult::Status::kCompared) {
        const RunView view =
            ViewOfFailure(trace, baseline->title, baseline->result.comparison, baseline->text);
        WriteWholeFile(path.replace_extension(".html"), HtmlReport({{view}, std::nullopt}));
        std::cout << "gpuexpect: to see what changed on a timeline, open\n  "
                  << std::filesystem::absolute(path).string() << '\n';
      } else if (is_new) {
        std::cout << "gpuexpect: to see the recording, run\n  " << ReportCommand(path) << '\n';
      }
    } catch (const Error& error) {
      std::cout << "gpuexpect: the recording or its page was not saved: " << error.what() << '\n';
    }
  }

  std::mutex mutex_;
  std::optional<Subject> subject_;
  std::vector<Recording> saved_;  // By the running test.
};

}  // namespace

void RecordFigure(std::string_view name, const std::string& value) {
  if (RunningTestName().empty()) return;
  // GoogleTest's JSON output does not escape a key.
  std::string key = "gpuexpect " + OneLine(name);
  std::replace(key.begin(), key.end(), '"', '\'');
  std::replace(key.begin(), key.end(), '\\', '/');
  ::testing::Test::RecordProperty(key, value);
}

std::string RunningTestName() {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  return test != nullptr ? std::string(test->test_suite_name()) + "." + test->name() : "";
}

void WatchForFailure(const Recording* recording, CallSite site, const CheckedBaseline* baseline) {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr) return;
  InstalledListener<FailureListener>().Watch(
      {{test->test_suite_name(), test->name(),
        recording != nullptr ? std::optional(*recording) : std::nullopt, site,
        baseline != nullptr ? std::optional(*baseline) : std::nullopt}});
}

}  // namespace gpuexpect::detail
