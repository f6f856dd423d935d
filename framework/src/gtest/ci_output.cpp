#include "gtest/ci_output.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "api/recording_access.h"
#include "record/settings.h"
#include "report/github.h"
#include "report/markup.h"

namespace gpuexpect::detail {
namespace {

// A listener, because a matcher does not know whether it fails the test: it may be under Not.
class FailureListener : public ::testing::EmptyTestEventListener {
 public:
  struct Subject {
    std::string test;  // Asking GoogleTest from inside an event would deadlock.
    std::optional<Recording> recording;
    CallSite site;
    std::string markdown;
  };

  void Watch(std::optional<Subject> subject) {
    const std::scoped_lock lock(mutex_);
    subject_ = std::move(subject);
  }

 private:
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    const std::scoped_lock lock(mutex_);
    if (!subject_ || !result.failed()) return;
    const std::optional<Recording>& recording = subject_->recording;
    const bool has_trace = recording && !recording->WhyNotRecorded();
    const std::string message = result.summary();
    // An exception comes with no line.
    const CallSite site = result.file_name() != nullptr
                              ? CallSite{result.file_name(), result.line_number()}
                              : subject_->site;
    Annotate(Severity::kError, subject_->test, message,
             has_trace ? &RecordingAccess::TraceOf(*recording) : nullptr, site);
    const std::string markdown = std::exchange(subject_->markdown, "");
    AppendToJobSummary(markdown.empty() ? FailureMarkdown(subject_->test, message) : markdown);
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { Watch(std::nullopt); }

  std::mutex mutex_;
  std::optional<Subject> subject_;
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

void WatchForFailure(const Recording* recording, CallSite site, std::string markdown) {
  if (!UnderGithubActions() && !TextSetting("GITHUB_STEP_SUMMARY")) return;
  InstalledListener<FailureListener>().Watch(
      {{RunningTestName(), recording != nullptr ? std::optional(*recording) : std::nullopt, site,
        std::move(markdown)}});
}

}  // namespace gpuexpect::detail
