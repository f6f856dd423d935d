#include "gtest/turns.h"

#include <gtest/gtest.h>

#include <string>

#include "gtest/ci_output.h"
#include "processes/turns.h"

namespace gpuexpect::detail {
namespace {

class TurnListener : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& test) override {
    SayTest(std::string(test.test_suite_name()) + "." + test.name());
  }

  void OnTestEnd(const ::testing::TestInfo& test) override {
    const ::testing::TestResult& result = *test.result();
    std::string message;
    for (int at = 0; at < result.total_part_count() && message.empty(); ++at) {
      const ::testing::TestPartResult& part = result.GetTestPartResult(at);
      if (result.Failed() ? part.failed() : part.skipped()) message = part.summary();
    }
    const TestEnding unless_failed = result.Skipped() ? TestEnding::kSkipped : TestEnding::kPassed;
    SayEnded(result.Failed() ? TestEnding::kFailed : unless_failed, message);
  }

  void OnTestProgramEnd(const ::testing::UnitTest& /*program*/) override { Say(Says::kDone); }
};

[[maybe_unused]] const bool kJoined = gpuexpect_join_comparison();

}  // namespace
}  // namespace gpuexpect::detail

extern "C" bool gpuexpect_join_comparison() {
  namespace detail = gpuexpect::detail;
  if (!detail::IsBeingCompared()) return false;
  detail::InstalledListener<detail::TurnListener>();
  return true;
}
