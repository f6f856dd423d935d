#include "capture/capture.h"
#include "support/command.h"
#include "support/expectations.h"

namespace {

using testing::AnyOf;
using testing::Not;

CommandResult RunWith(std::vector<std::string> settings,
                      const std::string& flag = "--gtest_color=no") {
  const WithoutSettings without_settings;
  settings.insert(settings.begin(), {"env", "-u", "GPUEXPECT_REQUIRE_GPU", "-u",
                                     "GPUEXPECT_DISABLE", "CUDA_VISIBLE_DEVICES="});
  settings.insert(settings.end(), {SKIPPING_PROGRAM, flag});
  return RunCommand(settings);
}

TEST(Skipping, TestsAreListedWithoutAGpu) {
  const CommandResult result = RunWith({}, "--gtest_list_tests");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("Plain", "WithFixture", "WithValue/1"));
}

TEST(Skipping, WithoutAGpuTestsSkipWithTheReasonAndBuildNoFixture) {
  const CommandResult result = RunWith({});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output,
              Says("(skipped) 9 tests", "skipping_program.cpp:14", "no GPU can be used: "));
  if (gpuexpect::detail::HasCapture()) {
    EXPECT_THAT(result.output, AnyOf(Says("no NVIDIA driver"), Says("sees no GPU")));
  } else {
    EXPECT_THAT(result.output, Says("built without the CUDA Toolkit"));
  }
  EXPECT_THAT(result.output, Not(AnyOf(Says("BUILT"), Says("RAN"))));
}

TEST(Skipping, NeedsNoExceptionToBeCaught) {
  const CommandResult result = RunWith({}, "--gtest_catch_exceptions=0");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, testing::AllOf(Says("(skipped) 9 tests"), Not(Says("RAN"))));
  EXPECT_THAT(RunWith({"GPUEXPECT_REQUIRE_GPU=1"}, "--gtest_catch_exceptions=0").output,
              Says("9 FAILED TESTS"));
}

TEST(Skipping, DisableSkips) {
  const CommandResult result = RunWith({"GPUEXPECT_DISABLE=1"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("(skipped) 9 tests", "GPUEXPECT_DISABLE is set"));
}

TEST(Skipping, RequireGpuTurnsEverySkipIntoAFailure) {
  for (const char* disable : {"GPUEXPECT_DISABLE=0", "GPUEXPECT_DISABLE=1"}) {
    const CommandResult result = RunWith({"GPUEXPECT_REQUIRE_GPU=1", disable});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output, Says("9 FAILED TESTS", "GPUEXPECT_REQUIRE_GPU is set, but no GPU"));
    EXPECT_THAT(result.output, Not(AnyOf(Says("BUILT"), Says("RAN"), Says("(skipped)"))));
  }
}

TEST(Skipping, MisspeltSettingFails) {
  const CommandResult result = RunWith({"GPUEXPECT_REQUIRE_GPU=ture"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, Says("GPUEXPECT_REQUIRE_GPU is \"ture\"; set it to 1 or 0"));
}

TEST(Skipping, PlainQueryOnNothingThrows) {
  const ScopedVariable disable("GPUEXPECT_DISABLE", "1");
  const ge::Recording run = ge::Record([] {});
  EXPECT_THAT(run.WhyNotRecorded().value_or(""), Says("GPUEXPECT_DISABLE"));
  EXPECT_THROW(run.Waits(), ge::NotRecorded);
}

}  // namespace
