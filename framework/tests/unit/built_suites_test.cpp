// The suites of this build, under ctest and with no GPU.
#include <nlohmann/json.hpp>

#include "support/baselines.h"

namespace {

using testing::Not;

class Ctest : public testing::Test {
 protected:
  // So that ctest keeps its own files in this folder.
  Ctest() { WriteFile(folder_ / "CTestTestfile.cmake", "subdirs([[" BUILD_FOLDER "/suites]])\n"); }

  WithoutSettings without_settings_;
  TemporaryFolder folder_;
};

TEST(Project, HasNoOrphans) { EXPECT_EQ(Gpuexpect({"orphans", BUILD_FOLDER}).status, 0); }

TEST_F(Ctest, GivesEachTestAWholeGpuOrElseALock) {
  const auto properties = [&](std::vector<std::string> options) {
    options.insert(options.begin(),
                   {CTEST_COMMAND, "--test-dir", folder_.path(), "--show-only=json-v1"});
    const std::string output = RunCommand(options).output;
    return nlohmann::json::parse(output.substr(output.find('{')))["tests"][0]["properties"].dump();
  };
  EXPECT_THAT(properties({}), testing::AllOf(Says("RESOURCE_LOCK"), Not(Says("RESOURCE_GROUPS"))));

  const std::string spec = folder_ / "gpus.json";
  WriteFile(
      spec,
      R"({"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0", "slots": 100}]}]})");
  EXPECT_THAT(properties({"--resource-spec-file", spec}),
              testing::AllOf(Says("RESOURCE_GROUPS", "\"slots\":100", "GPUEXPECT_USE_CTEST_GPU"),
                             Not(Says("RESOURCE_LOCK"))));
  WriteFile(spec,
            R"({"version": {"major": 1, "minor": 0}, "local": [{"licences": [{"id": "0"}]}]})");
  EXPECT_THAT(properties({"--resource-spec-file", spec}), Says("RESOURCE_LOCK"));
}

TEST_F(Ctest, TestsThatShareAGpuRunBesideEachOtherButNotBesideOneThatDoesNot) {
  WriteFile(folder_ / "CTestTestfile.cmake",
            "include([[" BUILD_FOLDER R"(/gpuexpect_in_ctest.cmake]])
      add_test(First true)
      add_test(Second true)
      add_test(Timed true)
      gpuexpect_prepare_tests(Timed First Second Timed))");
  const nlohmann::json tests = nlohmann::json::parse(
      RunCommand({CTEST_COMMAND, "--test-dir", folder_.path(), "--quiet", "--show-only=json-v1"})
          .output)["tests"];
  const auto locks = [&](std::size_t test) {
    for (const nlohmann::json& property : tests[test]["properties"]) {
      if (property["name"] == "RESOURCE_LOCK")
        return property["value"].get<std::vector<std::string>>();
    }
    return std::vector<std::string>();
  };
  ASSERT_EQ(locks(0).size(), 1U);
  ASSERT_EQ(locks(1).size(), 1U);
  EXPECT_NE(locks(0), locks(1));
  EXPECT_THAT(locks(2), testing::IsSupersetOf({locks(0).front(), locks(1).front()}));
}

TEST_F(Ctest, GivesEachTestAnXmlFile) {
  const ScopedVariable reports("GPUEXPECT_REPORTS", (folder_ / "reports").c_str());
  const ScopedVariable disable("GPUEXPECT_DISABLE", "1");
  RunCommand({CTEST_COMMAND, "--test-dir", folder_.path(), "-j2", "-R", "/1000$"});
  for (const std::string prefix : {"", "PerThread."}) {
    EXPECT_THAT(ReadFile(folder_ / ("reports/" + prefix +
                                    "Elements-Reduction.TakesOneKernelAndNeverWaits-1000.xml")),
                Says("<testcase"));
  }
}

TEST_F(Ctest, CheckOfAProgramIsLabelledLockedAndSkippedLikeAGpuTest) {
  const auto ctest = [&](const char* required, const char* option) {
    return RunCommand({"env", "GPUEXPECT_DISABLE=1", required, CTEST_COMMAND, "--test-dir",
                       folder_.path(), "-L", "gpu", "-R", "StepsNeverWait", option});
  };
  EXPECT_THAT(ctest("GPUEXPECT_REQUIRE_GPU=0", "--show-only=json-v1").output,
              Says("RESOURCE_LOCK", "\"--hold\"", "pipeline_app"));
  EXPECT_THAT(ctest("GPUEXPECT_REQUIRE_GPU=0", "-V").output,
              Says("no GPU can be used", "***Skipped"));
  EXPECT_NE(ctest("GPUEXPECT_REQUIRE_GPU=1", "-V").status, 0);
}

TEST_F(Ctest, EachTestHasATwinThatLooksForRaces) {
  const auto ctest = [&](const char* required, const char* option) {
    return RunCommand({"env", "GPUEXPECT_DISABLE=1", required, CTEST_COMMAND, "--test-dir",
                       folder_.path(), "-L", "races", "-R", "/1000$", option});
  };
  EXPECT_THAT(
      ctest("GPUEXPECT_REQUIRE_GPU=0", "--show-only=json-v1").output,
      Says("\"Races.Elements/Reduction.TakesOneKernelAndNeverWaits/1000\"", "RESOURCE_LOCK"));
  EXPECT_THAT(ctest("GPUEXPECT_REQUIRE_GPU=0", "-V").output,
              Says("no GPU can be used", "***Skipped"));
  EXPECT_NE(ctest("GPUEXPECT_REQUIRE_GPU=1", "-V").status, 0);
}

TEST(Benchmarks, SkipOrFailWithoutAGpu) {
  const ScopedVariable disable("GPUEXPECT_DISABLE", "1");
  const CommandResult skipped = RunCommand({"env", "GPUEXPECT_REQUIRE_GPU=0", SUITE_BENCHMARKS});
  EXPECT_EQ(skipped.status, 0);
  EXPECT_THAT(skipped.output, Says("Pipeline/", "gpuexpect: no GPU can be used"));
  const CommandResult required = RunCommand({"env", "GPUEXPECT_REQUIRE_GPU=1", SUITE_BENCHMARKS});
  EXPECT_NE(required.status, 0);
  EXPECT_THAT(required.output, Says("GPUEXPECT_REQUIRE_GPU is set, but no GPU"));
}

}  // namespace
