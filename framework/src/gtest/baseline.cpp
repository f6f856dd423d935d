#include <gpuexpect/baseline.h>
#include <gpuexpect/detail/folders.h>
#include <gtest/gtest.h>

#include <chrono>
#include <iostream>
#include <string>

#include "api/test_baselines.h"
#include "gtest/ci_output.h"
#include "gtest/folders.h"
#include "gtest/skip.h"
#include "gtest/turns.h"
#include "processes/run_again.h"
#include "report/ci/github.h"
#include "report/text/baseline_text.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

class BaselineListener : public ::testing::EmptyTestEventListener, public TestBaselines {
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { EndTest(); }
};

std::optional<Trace> RunTestAgain(const ::testing::TestInfo& test, const std::string& recording) {
  using namespace std::chrono_literals;
  const auto started = std::chrono::milliseconds(test.result()->start_timestamp());
  const auto so_far = std::chrono::system_clock::now().time_since_epoch() - started;
  return RunAgain({recording,
                   {"--gtest_filter=" + RunningTestName(), "--gtest_also_run_disabled_tests",
                    "--gtest_repeat=1", "--gtest_output="},
                   ::testing::UnitTest::GetInstance()->original_working_dir(),
                   std::chrono::duration_cast<std::chrono::seconds>(60s + (5 * so_far))});
}

// GoogleTest knows all the program's tests, whichever of them run.
bool HasNamesake(const ::testing::TestInfo& test) {
  const auto name_of = [](const ::testing::TestInfo& one) {
    return std::string(one.test_suite_name()) + "." + one.name();
  };
  const std::string name = name_of(test);
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int at = 0; at < all.total_test_suite_count(); ++at) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(at);
    for (int other = 0; other < suite.total_test_count(); ++other) {
      if (AreNamesakes(name, name_of(*suite.GetTestInfo(other)))) return true;
    }
  }
  return false;
}

BaselineTest Described(const ::testing::TestInfo& test, CallSite site) {
  BaselineRequest request;
  request.candidate_folder = CandidateFolder();
  request.project = ProjectFolder();
  return {test.test_suite_name(),
          test.name(),
          RunningTestName(),
          HasNamesake(test),
          request,
          BaselineFolder(site),
          [&test](const std::string& recording) { return RunTestAgain(test, recording); }};
}

void Report(const CheckedBaseline& checked, const Recording& recording, CallSite site) {
  for (const auto& [name, value] : checked.figures) {
    const double* number = std::get_if<double>(&value);
    RecordFigure(
        name, number != nullptr ? ::testing::PrintToString(*number) : std::get<std::string>(value));
  }
  if (checked.result.passes()) {
    std::cout << "gpuexpect: " << checked.text << '\n';
    NotePassingBaseline(checked.result, checked.title, Front::kTest, site);
    if (checked.why_no_counters) SkipForLackOfProfiling(*checked.why_no_counters, site);
  } else {
    WatchForFailure(&recording, site,
                    BaselineMarkdown(checked.result, checked.title, Front::kTest));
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
