// What a test program gives to CI: XML, annotations, the job summary, orphans and ctest resources.
#include <nlohmann/json.hpp>

#include "report/markup.h"
#include "support/baselines.h"
#include "support/measured_run.h"

namespace {

namespace fs = std::filesystem;
using R = MeasuredRun;
using testing::Not;

class Ci : public BaselineTest {
 protected:
  [[nodiscard]] CommandResult Replay(const ge::Recording& run, const std::string& filter,
                                     std::vector<std::string> settings = {},
                                     const std::string& flag = "--gtest_color=no") const {
    run.Save(folder_ / "run.json");
    settings.insert(settings.begin(),
                    {"env", "RECORDING=" + folder_ / "run.json",
                     "GPUEXPECT_BASELINES=" + baselines_, "GPUEXPECT_CANDIDATES=" + candidates_});
    settings.insert(settings.end(), {REPLAYING_PROGRAM, "--gtest_filter=" + filter, flag});
    return RunCommand(settings);
  }
  void Store(const ge::Recording& run, const std::string& filter) const {
    EXPECT_EQ(Replay(run, filter, {"GPUEXPECT_UPDATE=1"}).status, 0);
  }
  // Only the workflow commands, since any line that starts with "::" is one.
  [[nodiscard]] std::string Annotations(const ge::Recording& run, const std::string& filter,
                                        const std::string& workspace = "/src") const {
    std::istringstream output(Replay(run, filter,
                                     {"GITHUB_ACTIONS=true", "GITHUB_WORKSPACE=" + workspace,
                                      "GITHUB_STEP_SUMMARY=" + summary_})
                                  .output);
    std::string commands;
    for (std::string line; std::getline(output, line);) {
      const std::size_t start = line.find_first_not_of(' ');
      if (start != std::string::npos && line.compare(start, 2, "::") == 0) commands += line + "\n";
    }
    return commands;
  }

  static ge::Recording Waiting() {
    Program p;
    const Index stream = p.AddStream("A\n::error::injected");
    for (int launch = 0; launch < 11; ++launch) p.Launch("k", stream);
    return p.Sync(stream).Run();
  }

  const R base_;
  const R slower_ = base_.With(&R::kernel_us, 440);
  std::string summary_ = folder_ / "summary.md";
};

TEST_F(Ci, XmlHasFiguresAndVerdicts) {
  Store(base_, "Replay.Baseline");
  EXPECT_EQ(Replay(slower_, "Replay.Baseline:Replay.Span", {},
                   "--gtest_output=xml:" + folder_ / "out.xml")
                .status,
            1);
  EXPECT_THAT(
      ReadFile(folder_ / "out.xml"),
      Says(R"(name="gpuexpect verdict" value="regressed")",
           R"(name="gpuexpect kernel_time_us lib::scale&lt;float&gt;" value="440")",
           R"(name="gpuexpect kernel_time_us lib::scale&lt;float&gt; baseline" value="400")",
           R"(name="gpuexpect copy_kernel_overlap verdict" value="unchanged")",
           R"x(name="gpuexpect span of Operations() in us" value="1044")x"));
}

TEST_F(Ci, AnnotationIsOnTheOffendingLine) {
  EXPECT_THAT(
      Annotations(Waiting(), "Replay.Async"),
      testing::MatchesRegex("::error file=user.cu,line=12,title=Replay.Async::[^\n]*%0A[^\n]*\n"));
  EXPECT_THAT(ReadFile(summary_),
              Says("### :x: `Replay.Async`", "cudaStreamSynchronize at user.cu:12"));
  Store(base_, "Replay.Baseline");
  EXPECT_THAT(Annotations(slower_, "Replay.Baseline"),
              testing::StartsWith("::error file=user.cu,line=2,"));
}

TEST_F(Ci, AnnotationIsOnTheTestWhenNoLineOfTheRepositoryIsToBlame) {
  const std::string place = "::error file=framework/tests/unit/replaying_program.cpp,line=";
  EXPECT_THAT(Annotations(Waiting(), "Replay.Async", SOURCE_FOLDER), testing::StartsWith(place));
  EXPECT_THAT(Annotations(base_, "Replay.Misspelt", SOURCE_FOLDER), Says(place, "cannot judge"));
}

TEST_F(Ci, PassingTestsAreAnnotatedOnlyWhenUndecidedOrImproved) {
  Store(base_, "Replay.Baseline");
  EXPECT_EQ(Annotations(Waiting(), "Replay.Waits"), "");
  EXPECT_EQ(Annotations(base_, "Replay.Baseline"), "");
  EXPECT_THAT(Annotations(base_.With(&R::gpu_shared, true), "Replay.Baseline"),
              testing::StartsWith("::warning "));
  EXPECT_THAT(Annotations(base_.With(&R::kernel_us, 300), "Replay.Baseline"),
              testing::StartsWith("::notice "));
  EXPECT_THAT(Replay(Waiting(), "Replay.Async").output, Not(Says("::error file")));
}

TEST_F(Ci, SummaryHasATableForEachBaseline) {
  Store(base_, "Replay.Baseline");
  EXPECT_EQ(Annotations(base_, "Replay.Baseline"), "");
  EXPECT_NE(Annotations(slower_, "Replay.Baseline"), "");
  EXPECT_THAT(ReadFile(summary_), Says("<summary><code>Replay.Baseline</code>: unchanged</summary>",
                                       "### :x: `Replay.Baseline`: regressed",
                                       "| `kernel_time_us lib::scale<float>` | 400.0 | 440.0 | "
                                       "+10.0% | 410.0 | **regressed** |"));
}

TEST_F(Ci, SummaryStaysUnderTheLimitAndSaysSoOnce) {
  WriteFile(summary_, std::string(999'900, 'x'));
  for (int run = 0; run < 2; ++run) EXPECT_NE(Annotations(Waiting(), "Replay.Async"), "");
  const std::string summary = ReadFile(summary_);
  EXPECT_LT(summary.size(), 1U << 20U);
  EXPECT_NE(summary.find("is full"), std::string::npos);
  EXPECT_EQ(summary.find("is full"), summary.rfind("is full"));
}

TEST_F(Ci, NamesStayText) {
  EXPECT_THAT(Annotations(base_, "Replay.Named"),
              testing::MatchesRegex("::error title=Replay.Named::[^\n]*%253Ca[^\n]*\n"));
  Store(base_, "Replay.Named");
  EXPECT_EQ(Annotations(base_, "Replay.Named"), "");
  EXPECT_THAT(Annotations(base_.With(&R::gpu_shared, true), "Replay.Named"),
              Says("title=[<a href=\"x\">%0A`|%2C%3A%3A%25] Replay.Named::"));
  EXPECT_THAT(ReadFile(summary_), Says("### :x: `` [<a href=\"x\">\\n`|,::%] Replay.Named ``",
                                       "<code>[&#60;a href=&#34;x&#34;&#62;\\n"));
  EXPECT_EQ(Replay(base_, "Replay.Named", {}, "--gtest_output=json:" + folder_ / "out.json").status,
            0);
  EXPECT_TRUE(nlohmann::json::accept(ReadFile(folder_ / "out.json")));

  EXPECT_EQ(ge::detail::MarkdownCodeInTable("a|b"), "`a\\|b`");
  EXPECT_EQ(ge::detail::MarkdownBlock("```\n# x"), "````text\n```\n# x\n````\n");
  EXPECT_EQ(
      RunCommand({"sh", "-c", "printf %s " + ge::detail::ShellWord("it's $(x) \"*\"")}).output,
      "it's $(x) \"*\"");
}

TEST_F(Ci, KernelAndRangeNamesStayTextInXmlAndAnnotations) {
  const std::string name = "k</failure>\"]]>&\n::error::x";
  const auto run = [&](int launches) {
    Program p;
    const Index stream = p.AddStream(name);
    for (int launch = 0; launch < launches; ++launch) p.PushRange(name).Launch(name, stream);
    return p.Run();
  };
  Store(run(1), "Replay.Baseline");
  const std::string to_xml = "--gtest_output=xml:" + folder_ / "out.xml";
  EXPECT_EQ(Replay(run(1), "Replay.Baseline", {}, to_xml).status, 0);
  EXPECT_THAT(
      ReadFile(folder_ / "out.xml"),
      Says("name=\"gpuexpect kernel_time_us k&lt;/failure&gt;&apos;]]&gt;&amp;/n::error::x\""));
  EXPECT_THAT(Annotations(run(2), "Replay.Baseline"),
              testing::MatchesRegex("::error file=[^\n]*k</failure>[^\n]*\n"));
  EXPECT_THAT(Annotations(run(2), "Replay.Misspelt"),
              testing::MatchesRegex("::error title=[^\n]*\n"));
}

TEST_F(Ci, CommandAnnotatesToo) {
  Waiting().Save(folder_ / "run.json");
  EXPECT_THAT(RunCommand({"env", "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE=/src", GPUEXPECT_COMMAND,
                          "check", folder_ / "run.json", "--async"})
                  .output,
              Says("\n::error file=user.cu,line=12,title=async::"));
}

TEST_F(Ci, BaselinesOfDeletedTestsAreListed) {
  Store(base_, "*.Baseline*:*.Named");
  for (const char* name :
       {"Two-Sized.Baseline-0", "Two-Sized.Baseline-1", "Typed-0.Baseline", "Typed-1.Baseline"}) {
    EXPECT_TRUE(fs::exists(baselines_ + "/" + name + ".json")) << name;
  }
  fs::create_directories(folder_ / "build/gpuexpect-programs");
  WriteFile(folder_ / "build/gpuexpect-programs/replay.forRelease",
            REPLAYING_PROGRAM "\n" + baselines_ + "\n");
  const auto orphans = [&] { return Gpuexpect({"orphans", folder_ / "build"}); };
  WriteFile(baselines_ + "/README.md", "");
  EXPECT_EQ(orphans().output, "Every baseline has its test.\n");

  fs::copy(baselines_ + "/Replay.Baseline.json", baselines_ + "/Two-Sized.Baseline-2.large.json");
  EXPECT_EQ(orphans().status, 1);
  EXPECT_THAT(orphans().output,
              testing::MatchesRegex("orphan [^\n]*Baseline-2.large.json[^\n]*\n"));
  EXPECT_THAT(RunCommand({"env", "-C", folder_.path(), GPUEXPECT_COMMAND, "accept"}).output,
              Says("orphan "));

  WriteFile(folder_ / "build/gpuexpect-programs/check.forRelease",
            "\n" + baselines_ + "\nTwo-Sized.Baseline-2.large.json\n");
  EXPECT_EQ(orphans().status, 0);

  // Any of them could be this one's.
  WriteFile(folder_ / "build/gpuexpect-programs/other.forRelease",
            "/not/built\n" + baselines_ + "/\n");
  EXPECT_EQ(orphans().status, 2);
  EXPECT_THAT(orphans().output, testing::AllOf(Says("other is not built"), Not(Says("orphan "))));
}

TEST_F(Ci, FailingTestSavesItsRecordingAndPrintsACommandThatOpensIt) {
  EXPECT_THAT(Replay(Waiting(), "Replay.Waits").output, Not(Says("gpuexpect report")));
  EXPECT_FALSE(fs::exists(folder_ / "gpuexpect-recordings"));
  const std::string output = Replay(Waiting(), "Replay.Async").output;
  const std::string lead = "to see the recording, run\n";
  const std::size_t start = output.find(lead) + lead.size();
  EXPECT_EQ(RunCommand({"sh", "-c", output.substr(start, output.find('\n', start) - start)}).status,
            0)
      << output;
  EXPECT_THAT(ReadFile(folder_ / "gpuexpect-recordings/Replay.Async.html"),
              Says("The host waits once"));
}

TEST_F(Ci, FailingBaselineWritesAPageWithItsVerdict) {
  Store(base_, "Replay.Baseline");
  const std::string page = folder_ / "gpuexpect-recordings/Replay.Baseline.html";
  EXPECT_THAT(Replay(slower_, "Replay.Baseline").output, Says("open\n  " + page));
  EXPECT_THAT(ReadFile(page), Says("is 10% slower", "The recording differs from the baseline"));
}

TEST_F(Ci, TestSeesOnlyTheGpuThatCtestAllocated) {
  const ScopedVariable all("CUDA_VISIBLE_DEVICES", nullptr);
  const ScopedVariable group("CTEST_RESOURCE_GROUP_0_GPUS", "id:1,slots:1");
  const std::string use = "GPUEXPECT_USE_CTEST_GPU=1";
  EXPECT_THAT(Replay(base_, "Machine.*").output, Says("sees [all]"));
  EXPECT_THAT(Replay(base_, "Machine.*", {use}).output, Says("sees [1]", "PASSED  ] 1"));
  EXPECT_THAT(Replay(base_, "Machine.*", {use, "CUDA_VISIBLE_DEVICES=4,GPU-6f"}).output,
              Says("sees [GPU-6f]"));
  EXPECT_THAT(Replay(base_, "Machine.*", {use, "CUDA_VISIBLE_DEVICES=4"}).output, Says("sees []"));
}

}  // namespace
