// `gpuexpect export`, against what each tool documents of its format.
#include <nlohmann/json.hpp>

#include "support/approved.h"
#include "support/command.h"
#include "support/measured_run.h"

namespace {

using nlohmann::json;
using testing::Not;

class Export : public testing::Test {
 protected:
  // Runs the tests of replaying_program.cpp, which have no baselines, as CI would.
  void RunTests(const std::string& filter, const std::string& kernel = "scale") const {
    ge::detail::Trace trace = MeasuredRun()
                                  .With(&MeasuredRun::noise, 0.01)
                                  .With(&MeasuredRun::model, "=Model \"A\", 1")
                                  .ToTrace();
    for (ge::detail::Pass& pass : trace.passes) pass.ops[1].name = ge::detail::Name(kernel);
    Program::AsRecording(trace).Save(folder_ / "run.json");
    RunCommand({"env", "RECORDING=" + folder_ / "run.json", "GPUEXPECT_REPORTS=" + reports_,
                "GPUEXPECT_BASELINES=" + folder_ / "baselines",
                "GPUEXPECT_CANDIDATES=" + folder_ / "candidates", REPLAYING_PROGRAM,
                "--gtest_filter=" + filter});
  }

  static CommandResult Exported(const std::string& folder, const std::string& format) {
    return RunCommand({GPUEXPECT_COMMAND, "export", folder, "--format", format});
  }
  [[nodiscard]] json JsonFor(const std::string& format) const {
    return json::parse(Exported(reports_, format).output);
  }

  const WithoutSettings without_settings_;
  const TemporaryFolder folder_;
  const std::string reports_ = folder_ / "reports";
};

constexpr const char* kSeries =
    R"(replaying_program: Two/Sized.Baseline/1 kernel_time_us scale (=Model "A", 1))";

// It takes a list of objects with a name, a unit and a number, and optionally the texts "range" and
// "extra".
TEST_F(Export, GithubActionBenchmarkGetsOnlyFiguresOfWhichLessIsBetter) {
  RunTests("Two/*");
  std::map<std::string, json> by_name;
  for (json entry : JsonFor("github")) {
    EXPECT_TRUE(by_name.emplace(entry.at("name"), entry).second);
    EXPECT_TRUE(entry.at("value").is_number());
    EXPECT_EQ(entry.at("unit"), "us");
    EXPECT_THAT(entry["name"].get<std::string>(), Not(Says("overlap")));
    EXPECT_THAT(entry.value("range", "± "), testing::StartsWith("± "));
    entry.erase("range");
    EXPECT_EQ(entry.size(), 3U);
  }
  EXPECT_EQ(by_name.size(), 14U);
  EXPECT_NEAR(by_name.at(kSeries)["value"], 400, 2);
}

// Version 0 maps benchmarks to measures, and those to numbers of which "value" is needed. Version 1
// has a list of objects with "measures" in between.
TEST_F(Export, BencherGetsLatencyInNanosecondsInBothVersionsOfItsFormat) {
  RunTests("Two/*");
  const json first = JsonFor("bencher");
  const json& latency = first.at(kSeries).at("latency");
  EXPECT_NEAR(latency.at("value"), 400e3, 2e3);
  EXPECT_LT(latency.at("lower_value"), latency["value"]);
  EXPECT_GT(latency.at("upper_value"), latency["value"]);
  json expected;
  for (const auto& [name, measures] : first.items()) expected[name][0]["measures"] = measures;
  EXPECT_EQ(JsonFor("bencher-v1"), expected);
}

TEST_F(Export, LongNamesAreCutToBenchersLimitAndStayDistinct) {
  RunTests("Replay.Baseline", std::string(2000, 'k'));
  const json benchmarks = JsonFor("bencher");
  EXPECT_EQ(benchmarks.size(), 7U);
  for (const auto& entry : benchmarks.items()) EXPECT_LE(entry.key().size(), 1024U);
}

TEST_F(Export, NamesStayTextInASpreadsheet) {
  RunTests("Replay.Named");
  EXPECT_THAT(
      Exported(reports_, "csv").output,
      testing::StartsWith(
          "program,test,gpu,figure,value,spread,unit\r\n"
          R"("replaying_program","Replay.Named.<a href=""x"">\n`|,::%","'=Model ""A"", 1","span_us",)"));
}

TEST_F(Export, ReadsBaselinesWithTheirMemory) {
  std::filesystem::copy(SOURCE_FOLDER "/framework/tests/formats/baseline_v4_memory.json",
                        folder_.path());
  EXPECT_THAT(
      Exported(folder_.path(), "csv").output,
      Says(R"("","baseline_v4_memory","NVIDIA H)", R"("peak_device_bytes",69350911,0,bytes)"));
}

TEST_F(Export, ReadsTheNewSideOfAComparisonInVersion1) {
  std::string text = ReadFile(SOURCE_FOLDER "/framework/tests/formats/comparison_v1.json");
  WriteFile(folder_ / "result.json", text);
  const std::string csv = Exported(folder_.path(), "csv").output;
  EXPECT_THAT(
      csv,
      Says(
          R"("compare_trials_slower","TwoPercent.Arithmetic5us","NVIDIA H200","gpu_time_us",5.061)"));
  EXPECT_EQ(std::count(csv.begin(), csv.end(), '\n'), 36);
  WriteFile(folder_ / "result.json", text.insert(text.find("gpu_time_us"), "[2] "));
  EXPECT_THAT(Exported(folder_.path(), "csv").output,
              Says(R"( [2]","NVIDIA H200","gpu_time_us",)"));
}

TEST_F(Export, PassesOverTracesWholeOrInParts) {
  const std::string formats = SOURCE_FOLDER "/framework/tests/formats/";
  std::filesystem::copy(formats + "comparison_v1.json", folder_.path());
  const std::string alone = Exported(folder_.path(), "csv").output;
  for (const char* trace : {"trace_v4.json", "trace_v4_parts.json"})
    std::filesystem::copy(formats + trace, folder_.path());
  const CommandResult result = Exported(folder_.path(), "csv");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, alone);

  WriteFile(folder_ / "twice.json", ReadFile(formats + "comparison_v1.json") + "{}");
  ExpectApproved(Exported(folder_.path(), "csv").output);
}

TEST_F(Export, NoFiguresADamagedFileAndTwoRunsAreErrors) {
  const auto error = [&] {
    const CommandResult result = Exported(reports_, "github");
    EXPECT_EQ(result.status, 2);
    return result.output;
  };
  ExpectNextApproved(error());
  RunTests("Replay.Misspelt");
  std::filesystem::create_directories(reports_);
  WriteFile(reports_ + "/other.json", "[1]");
  ExpectNextApproved(error());
  RunTests("Replay.Baseline");
  std::filesystem::create_directories(reports_ + "/again");
  std::filesystem::copy(reports_ + "/figures", reports_ + "/again/figures",
                        std::filesystem::copy_options::recursive);
  ExpectNextApproved(error());
  WriteFile(reports_ + "/a.json", "{\"format\": \"gpuexpect base");
  EXPECT_THAT(error(), Says("a.json"));
}

}  // namespace
