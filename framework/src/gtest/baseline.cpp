#include <gpuexpect/baseline.h>
#include <gpuexpect/detail/folders.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "api/test_baselines.h"
#include "gtest/ci_output.h"
#include "gtest/folders.h"
#include "gtest/skip.h"
#include "gtest/turns.h"
#include "processes/run_again.h"
#include "report/ci/github.h"
#include "report/text/baseline_text.h"
#include "support/child_process.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

class BaselineListener : public ::testing::EmptyTestEventListener, public TestBaselines {
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { EndTest(); }
};

std::string FullNameOf(const ::testing::TestInfo& test) {
  return std::string(test.test_suite_name()) + "." + test.name();
}

std::vector<const ::testing::TestInfo*> AllTests() {
  std::vector<const ::testing::TestInfo*> tests;
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int at = 0; at < all.total_test_suite_count(); ++at) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(at);
    for (int test = 0; test < suite.total_test_count(); ++test)
      tests.push_back(suite.GetTestInfo(test));
  }
  return tests;
}

// Nothing says which tests will use a baseline. Those that have one do, and their neighbours may.
bool IsStillToCome(const ::testing::TestInfo& other, const ::testing::TestInfo& test,
                   const std::filesystem::path& folder) {
  std::error_code absent;
  return other.should_run() && other.result()->start_timestamp() == 0 &&
         (std::string_view(other.file()) == test.file() ||
          std::filesystem::exists(
              folder / BaselineFileName(other.test_suite_name(), other.name(), ""), absent));
}

Rerun RerunFor(const ::testing::TestInfo& test, const std::filesystem::path& folder, RerunOf what) {
  using namespace std::chrono_literals;
  constexpr std::size_t kLongestFilter = 100'000;  // Linux allows 128 KiB for an argument.
  std::string filter = "--gtest_filter=" + FullNameOf(test);
  int tests = 1;
  for (const ::testing::TestInfo* other : AllTests()) {
    if (what < RerunOf::kTheRest || filter.size() > kLongestFilter) break;
    if (!IsStillToCome(*other, test, folder)) continue;
    filter += ":" + FullNameOf(*other);
    ++tests;
  }
  std::vector<std::string> command = FirstArguments();
  command.at(0) = std::filesystem::read_symlink("/proc/self/exe");
  command.insert(
      command.end(),
      {filter, "--gtest_also_run_disabled_tests", "--gtest_output=", "--gtest_fail_fast=0",
       what == RerunOf::kTheTestTwice ? "--gtest_repeat=2" : "--gtest_repeat=1",
       what == RerunOf::kTheRestInAnotherOrder ? "--gtest_shuffle" : "--gtest_shuffle=0"});
  const auto started = std::chrono::milliseconds(test.result()->start_timestamp());
  const auto so_far = std::chrono::system_clock::now().time_since_epoch() - started;
  return {command,
          ::testing::UnitTest::GetInstance()->original_working_dir(),
          tests * std::chrono::duration_cast<std::chrono::seconds>(60s + (5 * so_far)),
          {"TEST_TMPDIR", "TMPDIR"}};
}

// GoogleTest knows all the program's tests, whichever of them run.
bool HasNamesake(const ::testing::TestInfo& test) {
  const std::vector<const ::testing::TestInfo*> all = AllTests();
  return std::any_of(all.begin(), all.end(), [name = FullNameOf(test)](const auto* other) {
    return AreNamesakes(name, FullNameOf(*other));
  });
}

BaselineTest Described(const ::testing::TestInfo& test, CallSite site) {
  BaselineRequest request;
  request.candidate_folder = CandidateFolder();
  request.project = ProjectFolder();
  const std::filesystem::path folder = BaselineFolder(site);
  return {test.test_suite_name(),
          test.name(),
          RunningTestName(),
          HasNamesake(test),
          request,
          folder,
          [&test, folder](RerunOf what) { return RerunFor(test, folder, what); }};
}

void Report(const CheckedBaseline& checked, const Recording& recording, CallSite site) {
  for (const auto& [name, value] : checked.figures) {
    const double* number = std::get_if<double>(&value);
    RecordFigure(
        name, number != nullptr ? ::testing::PrintToString(*number) : std::get<std::string>(value));
  }
  if (checked.result.passes()) {
    if (checked.is_unjudged) {
      SkipForLackOfEvidence(checked.text, site);
    } else {
      std::cout << "gpuexpect: " << checked.text << '\n';
    }
    NotePassingBaseline(checked.result, checked.title, Front::kTest, site);
    if (checked.why_no_counters) SkipForLackOfProfiling(*checked.why_no_counters, site);
  } else {
    WatchForFailure(&recording, site, &checked);
    ADD_FAILURE_AT(site.file, site.line) << checked.text;
  }
}

}  // namespace

void ForgetBaselineUses() { InstalledListener<BaselineListener>().ForgetUses(); }

void ExpectBaseline(CallSite site, const Recording& recording, const BaselineOptions& options) {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr)
    throw Error("GPU_EXPECT_BASELINE needs a running test to name its file after");
  WatchForFailure(&recording, site);
  try {
    LeaveTestUnlessRecorded(recording.WhyNotRecorded(), site);
    gpuexpect_join_comparison();
    if (const auto checked = InstalledListener<BaselineListener>().Check(
            Described(*test, site), recording, SpecOf(options), site))
      Report(*checked, recording, site);
  } catch (const ::testing::AssertionException&) {
    if (!StayInTest()) throw;
  } catch (const CannotJudge&) {
    throw;
  } catch (const Error& error) {
    ADD_FAILURE_AT(site.file, site.line) << error.what();
  }
}

}  // namespace gpuexpect::detail
