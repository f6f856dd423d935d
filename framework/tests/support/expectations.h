// Helpers for testing what gpuexpect says.
#pragma once

#include <gmock/gmock.h>
#include <gpuexpect/gpuexpect.h>
#include <gtest/gtest-spi.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <utility>

#include "../../src/support/scratch_folder.h"

namespace ge = gpuexpect;

// The text that EXPECT_THAT(run, matcher) would fail with, or "it passed".
inline std::string FailureOf(const ge::Recording& run, const ge::RecordingMatcher& matcher) {
  const testing::AssertionResult result =
      testing::internal::MakePredicateFormatterFromMatcher(matcher)("run", run);
  return result ? "it passed" : result.message();
}

// A string with all these parts.
template <typename... Parts>
testing::Matcher<const std::string&> Says(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

// The message of the exception that `action` throws, or "it did not throw".
template <typename Exception = ge::CannotJudge, typename Action>
std::string MessageOf(Action action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "it did not throw";
}

// Sets or, given null, unsets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    Set(value);
  }
  ~ScopedVariable() { Set(before_ ? before_->c_str() : nullptr); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  void Set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

// Hides the settings of the run that the tests are part of.
class WithoutSettings {
  ScopedVariable baselines_{"GPUEXPECT_BASELINES", nullptr};
  ScopedVariable candidates_{"GPUEXPECT_CANDIDATES", nullptr};
  ScopedVariable collect_{"GPUEXPECT_COLLECT", nullptr};
  ScopedVariable known_{"GPUEXPECT_KNOWN", nullptr};
  ScopedVariable measure_once_{"GPUEXPECT_MEASURE_ONCE", "1"};
  ScopedVariable profiling_{"GPUEXPECT_REQUIRE_PROFILING", nullptr};
  ScopedVariable reports_{"GPUEXPECT_REPORTS", nullptr};
  ScopedVariable strict_{"GPUEXPECT_STRICT", nullptr};
  ScopedVariable verbose_{"GPUEXPECT_VERBOSE", nullptr};
  ScopedVariable update_{"GPUEXPECT_UPDATE", nullptr};
  ScopedVariable actions_{"GITHUB_ACTIONS", nullptr};
  ScopedVariable summary_{"GITHUB_STEP_SUMMARY", nullptr};
};

// Its name has a space, which every command that is given it has to bear.
class TemporaryFolder : public gpuexpect::detail::ScratchFolder {
 public:
  TemporaryFolder() : ScratchFolder("gpuexpect ") {}

  std::string operator/(const std::string& name) const { return path() / name; }
};

inline std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void WriteFile(const std::string& path, const std::string& text) {
  std::ofstream(path, std::ios::binary) << text;
}

struct Reported {
  std::string outcome = "passed";  // Or "skipped" or "failed".
  std::string message;
  int line = 0;

  // On a new line. Only newer versions of GoogleTest end each message with a line break.
  void Add(const std::string& text) {
    if (!text.empty() && !message.empty() && message.back() != '\n') message += '\n';
    message += text;
  }
};

// What `action` reports to GoogleTest, kept out of the running test's own result.
template <typename Action>
Reported ReportedBy(Action action) {
  testing::TestPartResultArray results;
  try {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    action();
  } catch (const testing::AssertionException&) {  // NOLINT(bugprone-empty-catch): it was reported.
  }
  Reported reported;
  for (int at = 0; at < results.size(); ++at) {
    const testing::TestPartResult& result = results.GetTestPartResult(at);
    reported.outcome = result.skipped() ? "skipped" : "failed";
    reported.Add(result.message());
    reported.line = result.line_number();
  }
  return reported;
}

// What `changed` fails with, against a baseline made from `original`.
inline std::string BaselineDiff(const ge::Recording& original, const ge::Recording& changed,
                                const ge::BaselineOptions& options = {}) {
  const TemporaryFolder folder;
  const WithoutSettings without_settings;
  const ScopedVariable baselines("GPUEXPECT_BASELINES", folder.path().c_str());
  const ScopedVariable candidates("GPUEXPECT_CANDIDATES", (folder / "candidates").c_str());
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    GPU_EXPECT_BASELINE(original);
  }
  return ReportedBy([&] { GPU_EXPECT_BASELINE(changed, options); }).message;
}
