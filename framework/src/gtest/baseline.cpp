#include <gpuexpect/baseline.h>
#include <gpuexpect/detail/folders.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>

#include "api/recording_access.h"
#include "baseline/compare.h"
#include "gtest/skip.h"
#include "record/settings.h"
#include "report/baseline_text.h"

namespace gpuexpect::detail {
namespace {

// Constant-initialised, so that SetTestFolders may run before this file's dynamic initialisers.
const char* built_in_baselines = nullptr;
const char* built_in_candidates = "gpuexpect-candidates";

std::filesystem::path BaselineFolder(CallSite site) {
  if (const auto folder = TextSetting("GPUEXPECT_BASELINES")) return *folder;
  if (built_in_baselines != nullptr) return built_in_baselines;
  return std::filesystem::path(site.file).parent_path() / "baselines";
}

}  // namespace

bool SetTestFolders(const char* baselines, const char* candidates) noexcept {
  built_in_baselines = baselines;
  built_in_candidates = candidates;
  return true;
}

void ExpectBaseline(CallSite site, const Recording& recording, const BaselineOptions& options) {
  const ::testing::TestInfo* test = ::testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr)
    throw Error("GPU_EXPECT_BASELINE needs a running test to name its file after");
  LeaveTestUnlessRecorded(recording.WhyNotRecorded(), site);
  const std::string name = BaselineFileName(test->test_suite_name(), test->name(), NameOf(options));
  try {
    const BaselineRequest request{BaselineFolder(site) / name,
                                  std::filesystem::path(built_in_candidates) / name,
                                  SwitchSetting("GPUEXPECT_UPDATE")};
    const BaselineResult result =
        Ask(recording, site, [&](const Trace& trace) { return CheckBaseline(trace, request); });
    const std::string text =
        BaselineText(result, request.file, "run the test with GPUEXPECT_UPDATE=1");
    if (!result.Passes()) {
      ADD_FAILURE_AT(site.file, site.line) << text;
    } else if (request.update || result.comparison.timing_unchecked || result.comparison.improved) {
      std::cout << "gpuexpect: " << text << '\n';
    }
  } catch (const CannotJudge&) {
    throw;
  } catch (const Error& error) {
    ADD_FAILURE_AT(site.file, site.line) << error.what();
  }
}

}  // namespace gpuexpect::detail
