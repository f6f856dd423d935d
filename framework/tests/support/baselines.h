// A fixture with its own folders of baselines and candidates.
#pragma once

#include <gpuexpect/detail/folders.h>

#include "support/command.h"
#include "support/expectations.h"

inline CommandResult Gpuexpect(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), GPUEXPECT_COMMAND);
  return RunCommand(arguments);
}

class BaselineTest : public testing::Test {
 protected:
  BaselineTest() { ge::detail::SetTestFolders(baselines_.c_str(), candidates_.c_str()); }
  ~BaselineTest() override { ge::detail::SetTestFolders(nullptr, "gpuexpect-candidates"); }

  // Each stands for a run of the test by itself. The message includes what a passing one prints.
  static Reported Check(const ge::Recording& run, const ge::BaselineOptions& options = {}) {
    ge::detail::ForgetBaselineUses();
    testing::internal::CaptureStdout();
    Reported reported;
    try {
      reported = ReportedBy([&] { GPU_EXPECT_BASELINE(run, options); });
    } catch (...) {
      testing::internal::GetCapturedStdout();
      throw;
    }
    reported.Add(testing::internal::GetCapturedStdout());
    return reported;
  }
  static std::string Update(const ge::Recording& run) { return With("GPUEXPECT_UPDATE", run); }
  static std::string Collect(const ge::Recording& run) { return With("GPUEXPECT_COLLECT", run); }

  // What the running test last recorded under "gpuexpect NAME".
  static std::string Property(const std::string& name) {
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int at = 0; at < result.test_property_count(); ++at) {
      if (result.GetTestProperty(at).key() == "gpuexpect " + name)
        return result.GetTestProperty(at).value();
    }
    return "no property " + name;
  }

  [[nodiscard]] CommandResult Accept() const {
    return Gpuexpect({"accept", "--from", candidates_});
  }

  void MarkAsOfOwnThreads() const {
    std::string text = ReadFile(file_);
    WriteFile(file_, text.insert(1, R"("scope": "own threads",)"));
  }

  TemporaryFolder folder_;
  std::string baselines_ = folder_ / "baselines";
  std::string candidates_ = folder_ / "candidates";
  std::string test_ = std::string(testing::UnitTest::GetInstance()->current_test_suite()->name()) +
                      "." + testing::UnitTest::GetInstance()->current_test_info()->name();
  std::string file_ = baselines_ + "/" + test_ + ".json";

 private:
  static std::string With(const char* setting, const ge::Recording& run) {
    const ScopedVariable mode(setting, "1");
    const Reported reported = Check(run);
    EXPECT_EQ(reported.outcome, "passed") << reported.message;
    return reported.message;
  }

  WithoutSettings without_settings_;
};
