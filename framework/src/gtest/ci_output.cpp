#include "gtest/ci_output.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "api/recording_access.h"
#include "gtest/folders.h"
#include "report/ci/github.h"
#include "report/markup.h"
#include "report/text/commands_text.h"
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
    if (recorded != nullptr) SaveOnce(subject, *recorded);
    const std::string markdown = std::exchange(subject.markdown, "");
    AppendToJobSummary(markdown.empty() ? FailureMarkdown(title, message) : markdown);
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    Watch(std::nullopt);
    saved_.clear();
  }

  void SaveOnce(const Subject& subject, const Recording& recording) {
    const auto same = [&](const Recording& other) {
      return &RecordingAccess::TraceOf(other) == &RecordingAccess::TraceOf(recording);
    };
    if (std::any_of(saved_.begin(), saved_.end(), same)) return;
    saved_.push_back(recording);
    const std::filesystem::path path =
        RecordingFolder() /
        BaselineFileName(subject.suite, subject.test, "", static_cast<int>(saved_.size()));
    try {
      recording.Save(path);
      std::cout << "gpuexpect: to see the recording, run\n  " << ReportCommand(path) << '\n';
    } catch (const Error& error) {
      std::cout << "gpuexpect: the recording was not saved: " << error.what() << '\n';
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

void WatchForFailure(const Recording* recording, CallSite site, std::string markdown) {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr) return;
  InstalledListener<FailureListener>().Watch(
      {{test->test_suite_name(), test->name(),
        recording != nullptr ? std::optional(*recording) : std::nullopt, site,
        std::move(markdown)}});
}

}  // namespace gpuexpect::detail
