// `gpuexpect compare` on the processes of scripted_side.cpp.
#include <csignal>
#include <regex>

#include "support/comparing.h"

namespace {

using testing::Not;
namespace fs = std::filesystem;

class CompareCommand : public ComparingTest {
 protected:
  CompareCommand() : ComparingTest(SCRIPTED_SIDE) {}

  [[nodiscard]] std::string Log() const { return ReadFile(folder_ / "log"); }

  void ReplaceByScript(const std::string& side, const std::string& script) const {
    fs::remove(side);
    WriteFile(side, "#!/bin/sh\n" + script + "\n");
    fs::permissions(side, fs::perms::owner_all);
  }

  // A build folder as gpuexpect_add_test leaves it, with these programs.
  [[nodiscard]] std::string Build(const std::string& name,
                                  const std::map<std::string, std::string>& programs) const {
    fs::create_directories(folder_ / (name + "/gpuexpect-programs"));
    for (const auto& [program, path] : programs)
      WriteFile(fs::path(folder_ / name) / "gpuexpect-programs" / (program + ".forRelease"),
                path + "\nbaselines\n");
    return folder_ / name;
  }

  // Those of Hang.WithAChild. One that nobody has reaped yet has ended too.
  void ExpectNoProcessLeft() const {
    std::ifstream file(folder_ / "processes");
    int count = 0;
    for (std::string process; file >> process; ++count) {
      const auto is_gone = [&] { return ReadFile("/proc/" + process + "/cmdline").empty(); };
      for (int look = 0; look < 500 && !is_gone(); ++look) usleep(10'000);
      EXPECT_TRUE(is_gone());
    }
    EXPECT_EQ(count, 2);
  }
};

TEST_F(CompareCommand, SidesTakeTurnsInBalancedOrderAndSwapPlacesInEachPair) {
  ASSERT_EQ(Compare("Time.Stays").status, 0);
  const std::string two_pairs =
      "hH"
      "tT"
      "Tt"
      "tT"
      "Tt"
      "hH"
      "Hh"
      "Tt"
      "tT"
      "Tt"
      "tT"
      "Hh";
  EXPECT_EQ(std::regex_replace(Log(), std::regex("([tT])\\1{4}"), "$1"), two_pairs + two_pairs);
}

TEST_F(CompareCommand, RegressionsAndGainsComeFirstWithTheirLines) {
  const CommandResult result = Compare("Time.*");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(
      result.output,
      testing::ContainsRegex(
          "Time.Rises: regressed after 8 pairs.*"
          "kernel_time_us lib::scale<float> +400.00 +412.00 +.3.00% +.3.00% to .3.00%  regressed\n"
          " +at user.cu:2.*Time.Falls: improved.*Time.Stays: unchanged after 4 pairs"));
  EXPECT_THAT(result.output,
              Says("4 tests: 2 regressed, 1 improved, 1 unchanged",
                   "Left out for having no Record: 1 test", "Both sides have the same code"));
  EXPECT_THAT(result.output, Not(Says("DISABLED")));
  const nlohmann::json figure =
      FigureOf("Time.RisesInTheSecondRecord", "[2] kernel_time_us lib::scale<float>");
  EXPECT_EQ(figure["verdict"], "regressed");
  for (const auto& [key, value] :
       {std::pair("old", 400.0), {"new", 500}, {"change", 0.25}, {"low", 0.25}, {"high", 0.25}})
    EXPECT_NEAR(figure[key], value, 1e-6) << key;
  const std::string log = Log();
  EXPECT_EQ(std::count(log.begin(), log.end(), 'n'), 1) << "a decided test gets no more pairs";
}

TEST_F(CompareCommand, GainHoldsAndAThresholdCanBeRaised) {
  EXPECT_EQ(Compare("Time.Falls").status, 0);
  EXPECT_EQ(Compare("Time.Rises", {"--threshold", "0.04"}).status, 0);
  EXPECT_EQ(TestNamed("Time.Rises")["verdict"], "unchanged");
}

TEST_F(CompareCommand, NoiseUsesUpThePairsAndHoldsUnlessStrict) {
  EXPECT_THAT(Compare("Noise.*", {"--max-pairs", "10"}).output,
              Says("undecided after 10 pairs", "higher --max-pairs"));
  EXPECT_EQ(Compare("Noise.*", {"--max-pairs", "8"}).status, 0);
  EXPECT_EQ(Compare("Noise.*", {"--max-pairs", "8", "--strict"}).status, 2);
}

TEST_F(CompareCommand, TestsArePairedByNameAndTheOthersListed) {
  const CommandResult result = Compare("Moved.*");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("Moved.Added: missing\n    only NEW has it",
                                  "Moved.Removed: missing\n    only OLD has it",
                                  "4 tests: 2 on one side only, 2 unchanged"));
}

TEST_F(CompareCommand, EachTroubleHasItsCauseAndTheRestGoOn) {
  const CommandResult result = Compare("Trouble.*");
  EXPECT_EQ(result.status, 2);
  for (const auto& [test, cause] :
       {std::pair("Crashes", "NEW crashed with signal 6 (Aborted). Its last line: about to abort"),
        {"Exits", "OLD exited early with status 0"},
        {"Skips", "NEW skipped the test: no tensor cores"},
        {"FailsFirst", "bad set-up"},
        {"IsFasterAndWrong", "passes in OLD and fails in NEW"},
        {"RecordsMoreOften", "1 in OLD and 2 in NEW"},
        {"CannotTrace", "OLD did not record: CUPTI is taken"}}) {
    nlohmann::json entry = TestNamed(std::string("Trouble.") + test);
    EXPECT_EQ(entry["verdict"], "cannot judge") << test;
    EXPECT_THAT(entry["remarks"].dump(), Says(cause));
  }
  EXPECT_EQ(TestNamed("Trouble.IsOver")["verdict"], "unchanged");
}

TEST_F(CompareCommand, SideThatHangsIsKilledWithItsChildren) {
  const CommandResult result = Compare("Hang.*", {"--timeout", "4"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.output, Says("NEW hung: one turn took over 4 s", "Hang.IsOver: unchanged"));
  ExpectNoProcessLeft();
}

TEST_F(CompareCommand, InterruptLeavesNoProcessAndNoFile) {
  fs::create_directory(folder_ / "scratch");
  const ScopedVariable scratch("TMPDIR", (folder_ / "scratch").c_str());
  const CommandResult result = RunCommand(
      {"sh", "-c",
       R"("$0" compare "$1" "$2" --filter 'Hang.*' & until [ -s "$3" ]; do sleep 0.05; done; kill -INT $!; wait $!)",
       GPUEXPECT_COMMAND, old_, new_, folder_ / "processes"});
  EXPECT_EQ(result.status, 128 + SIGINT) << result.output;
  ExpectNoProcessLeft();
  EXPECT_TRUE(fs::is_empty(folder_ / "scratch"));
}

TEST_F(CompareCommand, OnlyALackOfMemoryMakesWholeProcessesTakeTurns) {
  EXPECT_EQ(Compare("Room.*").status, 2);
  EXPECT_EQ(TestNamed("Room.IsTooSmallForBoth")["verdict"], "regressed");
  EXPECT_EQ(TestNamed("Room.IsTooSmallForAMoment")["verdict"], "unchanged");
  EXPECT_THAT(TestNamed("Room.IsTooSmallForBoth")["remarks"].dump(), Says("as whole processes"));
  EXPECT_THAT(TestNamed("Room.IsNotTheCause")["remarks"].dump(), Says("NEW crashed"));
}

TEST_F(CompareCommand, TestThatNeedsAFreshProcessGetsOne) {
  const CommandResult result = Compare("State.*");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("2 unchanged", "after other tests OLD skipped the test"));
}

TEST_F(CompareCommand, ReleaseThatCannotTakeTurnsRunsNoTest) {
  ReplaceByScript(old_, R"(printf 'Time.\n  Stays\n')");
  const CommandResult result = Compare("Time.Stays");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.output,
              Says("Time.Stays: cannot judge",
                   "OLD was built with a release of gpuexpect that cannot take turns"));
  EXPECT_EQ(Log(), "");
}

TEST_F(CompareCommand, SideThatDoesNotStartOrSpeaksALaterVersionIsNoMissingTest) {
  ReplaceByScript(old_, "echo cannot open libfast.so; exit 127");
  EXPECT_THAT(Compare("Time.Stays").output,
              Says("Time.Stays: cannot judge", "status 127", "libfast.so"));
  ReplaceByScript(
      old_,
      R"(exec bash -c 'echo "{\"format\": \"gpuexpect turns\", \"version\": 99}" >&${GPUEXPECT_TURNS%% *}')");
  EXPECT_THAT(Compare("Time.Stays").output,
              Says("Time.Stays: cannot judge", "a message from OLD", "99"));
}

TEST_F(CompareCommand, SidesThatSpeakVersion1AreUnderstood) {
  WriteFile(folder_ / "side.bash", R"sh(
    read -r socket core cold_l2 trace <<<"$GPUEXPECT_TURNS"
    say() {
      echo '{"format": "gpuexpect turns", "version": 1, "says": "'$1'"'$2'}' >&$socket
      read -rn1 -u$socket
    }
    say hello ', "build": "0123456789abcdef"'
    [[ $* == *--gtest_list_tests* ]] && exec printf 'Old.\n  Release\n'
    say test ', "name": "Old.Release"'
    say turn
    say timed
    cp "$1" "$trace"
    say recorded ', "declared": [{"kernels": "*", "bytes": 8, "operations": 0}],
                    "used_bytes": 1, "total_bytes": 9, "peak_bytes_per_second": 1e12'
    say ended ', "ending": "passed", "message": ""'
    say done)sh");
  for (const std::string& side : {old_, new_})
    ReplaceByScript(side, R"(exec bash "${0%/*}/side.bash" "$@")");
  const CommandResult result =
      Compare("*", {"--", SOURCE_FOLDER "/framework/tests/formats/trace_v4.json"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("Old.Release: unchanged after 4 pairs", "GB/s"));
}

TEST_F(CompareCommand, ArgumentsAndOptionsReachBothSidesAndSettingsThatChooseTestsDoNot) {
  const ScopedVariable shards("GTEST_TOTAL_SHARDS", "1000");
  const ScopedVariable shard("GTEST_SHARD_INDEX", "999");
  EXPECT_EQ(Compare("Work.DependsOnTheArguments").status, 0);
  const CommandResult result =
      Compare("Work.DependsOnTheArguments", {"--cold-l2", "--", "[a,b]", "--gtest_repeat=3"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              Says("failed in 8 of the 8 processes of OLD", "ComparisonWantsColdL2"));
}

TEST_F(CompareCommand, BuildFoldersArePairedProgramByProgram) {
  const std::string before =
      Build("a", {{"one", old_}, {"two", old_}, {"gone", old_}, {"check", ""}});
  const std::string after =
      Build("b", {{"one", new_}, {"two", folder_ / "unbuilt"}, {"check", ""}});
  const CommandResult result =
      RunCommand({GPUEXPECT_COMMAND, "compare", before, after, "--filter", "Time.Rises"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.output, Says("one: Time.Rises: regressed", "gone: Time.Rises: missing",
                                  "two: Time.Rises: cannot judge: NEW has not built"));
  EXPECT_EQ(RunCommand({GPUEXPECT_COMMAND, "compare", before, after, "--program", "o*", "--filter",
                        "Time.Stays"})
                .status,
            0);
  EXPECT_THAT(
      RunCommand({GPUEXPECT_COMMAND, "compare", before, Build("copy", {{"one", old_}})}).output,
      Says("A build folder cannot be copied"));
}

TEST_F(CompareCommand, WrongUseAndNothingToCompareAreNoPass) {
  const std::string folder = folder_.path();
  for (const auto& [words, error] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{old_, new_, "--filter", "Misspelt.*"}, "nothing was compared"},
           {{old_, new_, "--filter", "Moved.Added:Time.IsNotRecorded"}, "nothing was compared"},
           {{old_, new_, "--threshold", "1"}, "Give 0.01 for 1%"},
           {{old_, new_, "--host-threshold", "nan"}, "--host-threshold"},
           {{old_, new_, "--max-pairs", "7"}, "at least 8 pairs"},
           {{old_, new_, "--timeout", "0"}, "above 0"},
           {{old_, folder_ / "absent"}, "there is no program or folder"},
           {{old_, folder}, "not one of each"},
           {{folder, folder}, "no project that calls gpuexpect_add_test"}}) {
    std::vector<std::string> command{GPUEXPECT_COMMAND, "compare"};
    command.insert(command.end(), words.begin(), words.end());
    const CommandResult result = RunCommand(command);
    EXPECT_EQ(result.status, 2) << error;
    EXPECT_THAT(result.output, Says(error));
  }
}

TEST_F(CompareCommand, EveryFormHasTheThroughputAndKeepsNamesAsText) {
  const CommandResult result = Compare("Work.IsDeclared", {"--markdown", folder_ / "result.md",
                                                           "--html", folder_ / "out/a #1.html"});
  const std::string rates = "1000 GB/s (50.0% of the peak bandwidth), 20 GFLOP/s -";
  EXPECT_THAT(result.output,
              Says(rates + "> 2000 GB/s (100.0% of the peak bandwidth), 40 GFLOP/s"));
  EXPECT_THAT(
      ReadFile(folder_ / "result.md"),
      Says("### gpuexpect compare: 1 test: 1 improved", rates,
           R"(| `` kernel_time_us lib::scale<a\|b, "</pre>`"> `` | 400.00 | 200.00 | -50.0% |)"));
  const std::string page = ReadFile(folder_ / "out/a #1.html");
  EXPECT_THAT(page, Says(rates, R"(<circle cx="0.00%")", "&#60;/pre&#62;",
                         R"(href="a%20%231_timelines/1.1.old.html")"));
  EXPECT_THAT(page, Not(Says("</pre>`")));
  for (const std::string side : {"old", "new"})
    EXPECT_THAT(ReadFile(folder_ / ("out/a #1_timelines/1.1." + side + ".html")),
                Says("Work.IsDeclared, " + side + " timeline", "<canvas"));
}

TEST_F(CompareCommand, RegressionIsAnnotatedAndSummarisedOnGithub) {
  const ScopedVariable actions("GITHUB_ACTIONS", "true");
  const ScopedVariable summary("GITHUB_STEP_SUMMARY", (folder_ / "summary.md").c_str());
  const ScopedVariable workspace("GITHUB_WORKSPACE", "/src");
  EXPECT_THAT(Compare("Time.Rises:Time.Stays").output,
              Says("::error file=user.cu,line=2,title=Time.Rises::"));
  EXPECT_THAT(ReadFile(folder_ / "summary.md"),
              testing::ContainsRegex(":x: `Time.Rises`: regressed.*<details>.*`Time.Stays`"));
}

}  // namespace
