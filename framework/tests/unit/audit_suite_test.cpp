// The file of known findings and the summary, over the processes of a suite.
#include <thread>

#include "support/approved.h"
#include "support/audited_suite.h"

namespace gpuexpect::detail {
namespace {

using testing::AllOf;
using testing::Key;
using testing::Not;

Sighting ClearOnDefaultStream() {
  Sighting sighting = WaitBelow({InFunction("lib::Clear()")}, "cudaMemsetAsync");
  sighting.rule = AuditRule::kDefaultStream;
  return sighting;
}

Sighting ClearOnOwnStream() {
  Sighting sighting = ClearOnDefaultStream();
  sighting.avoided = true;
  return sighting;
}

TEST_F(AuditedSuite, NewFindingFailsItsTestWithTheChainAndTheFix) {
  ExpectApproved(
      Process({{"S.B", {SyncIn("lib::Sort()"), SyncIn("lib::Sort()", 11)}}, {"S.C", {}}}));
  EXPECT_FALSE(std::filesystem::exists(known_));
}

TEST_F(AuditedSuite, UpdateWritesSortedLinesThatOutliveMovedCode) {
  Update(all_);
  ExpectApproved(ReadFile(known_));
  start_.build = "build 2";
  EXPECT_EQ(Process({{"S.A", {SyncIn("lib::Sort(int)", 99)}}}), "");
  EXPECT_THAT(Process({{"S.A", {SyncIn("lib::Merge()")}}}), Says("S.A fails"));
}

TEST_F(AuditedSuite, SummaryRanksByTestsAndPutsTheNewFirst) {
  WriteEntries(R"({"rule": "wait", "call": "*", "chain": ["*", "lib::Sort"], "reason": "a\nb"})");
  ExpectApproved(Process(all_));
  EXPECT_THAT(Command(), Says("exit 1", "1 new finding"));
  EXPECT_THAT(Command({"--update"}), Says("exit 0", "Added 1 entry"));
  EXPECT_THAT(ReadFile(known_), Says(R"("chain": ["*", "lib::Sort"], "reason": "a\nb")"));
}

TEST_F(AuditedSuite, ProcessesThatUpdateAtOnceLoseNothing) {
  std::vector<std::thread> processes;
  processes.reserve(8);
  for (int number = 0; number < 8; ++number) {
    processes.emplace_back(
        [this, number] { Update({{"S.A", {SyncIn("lib::F" + std::to_string(number) + "()")}}}); });
  }
  for (std::thread& process : processes) process.join();
  EXPECT_EQ(Entries().size(), 8U);
}

TEST_F(AuditedSuite, EntryIsUnseenOnlyOnceEveryTestOfThisBuildHasRun) {
  disabled_ = {"S.DISABLED_D"};
  Update(all_);
  start_.build = "build 2";
  for (const char* test : {"S.A", "S.B", "S.DISABLED_D"}) Update({{test, {SyncIn("lib::Sort()")}}});
  EXPECT_THAT(Command(),
              AllOf(Says("exit 2", "no results for 1 test of sort_tests"), Not(Says("lib::Scan"))));
  EXPECT_THAT(Command({"--update"}), Not(Says("Removed")));
  EXPECT_EQ(Process({{"S.C", {}}}), "");
  EXPECT_THAT(Command(), Says("exit 0", "No longer seen", "lib::Scan"));
  EXPECT_EQ(Entries().size(), 2U);
  EXPECT_THAT(Command({"--update"}), Says("Removed", "lib::Scan"));
  EXPECT_EQ(Entries().size(), 1U);
}

TEST_F(AuditedSuite, EntryStaysIfASkippedTestAnotherProgramOrAnotherRuleMayNeedIt) {
  WriteEntries(R"({"rule": "wait", "call": "cudaFree", "chain": ["f"]},
                  {"rule": "leak", "call": "cudaMalloc", "chain": ["f"]})");
  skipped_ = "S.C";
  EXPECT_THAT(Process(all_, true), Says("1 test failed or did not run", "cudaFree"));
  skipped_.clear();
  start_.sharers = {"sort_tests", "scan_tests"};
  EXPECT_THAT(Process(all_, true), Says("no results for scan_tests"));
  EXPECT_THAT(ReadFile(known_), Says("cudaFree"));
  start_.program = "scan_tests";
  EXPECT_THAT(Process({{"S.A", {}}, {"S.B", {}}, {"S.C", {}}}, true), Says("6 tests", "Removed"));
  EXPECT_THAT(ReadFile(known_), AllOf(Not(Says("cudaFree")), Says("lib::Scan", "cudaMalloc")));
}

TEST_F(AuditedSuite, FindingsOfAllRepeatsCountAndKeepTheirReasons) {
  WriteEntries(
      R"({"rule": "wait", "call": "cudaStreamSynchronize", "chain": ["lib::Sync", "lib::First"], "reason": "one"},
                  {"rule": "wait", "call": "cudaStreamSynchronize", "chain": ["lib::Sync", "lib::Second"], "reason": "two"})");
  ProgramAudit audit(start_, folder_ / "results", /*updates=*/true);
  audit.AddTest("S.A", kTestFile, true);
  for (const char* caller : {"lib::First()", "lib::Second()"}) {
    audit.AddRun("S.A", true, {SyncIn(caller)});
    audit.Finish();
  }
  audit.AddRun("S.A", true, {});
  audit.Finish();
  EXPECT_THAT(Reasons(), testing::ElementsAre("one", "two"));
  EXPECT_THAT(Command({"--update"}), Not(Says("Removed")));
}

TEST_F(AuditedSuite, FindingsOfATestThatAnotherProcessRunsAgainCount) {
  Update(all_);
  std::filesystem::remove_all(folder_ / "results");
  (void)Process(all_);
  (void)Process({{"S.A", {}}});
  const ScopedVariable update("GPUEXPECT_UPDATE", "1");
  SummarizeOneRun(folder_ / "results", /*whole=*/true);
  EXPECT_THAT(Entries(), testing::SizeIs(2));
}

class EntryThatIsNotSeen : public AuditedSuite {
 protected:
  EntryThatIsNotSeen() { Update(all_); }
  const Tests none_{{"S.A", {}}, {"S.B", {}}, {"S.C", {}}};
};

TEST_F(EntryThatIsNotSeen, StaysWhileATestIsDisabled) {
  disabled_ = {"S.DISABLED_D"};
  ExpectApproved(Process(none_, true));
  EXPECT_THAT(Entries(), testing::SizeIs(2));
}

TEST_F(EntryThatIsNotSeen, StaysIfAProgramOfAnotherBuildHasUpdatedTheFile) {
  start_.program = "pytest";
  start_.sharers = {"pytest"};
  ExpectApproved(Process(none_, true));
  EXPECT_THAT(Entries(), testing::SizeIs(2));
}

TEST_F(EntryThatIsNotSeen, StaysIfOneProgramLacksItsRule) {
  start_.sharers = {"sort_tests", "scan_tests"};
  start_.rules = {AuditRule::kLeak};
  Update(none_);
  start_.program = "scan_tests";
  start_.rules = {AuditRule::kWait};
  Update(none_);
  EXPECT_THAT(Entries(), testing::SizeIs(2));
}

TEST_F(EntryThatIsNotSeen, StaysIfAProgramWasBuiltAgainSinceItRan) {
  start_.sharers = {"sort_tests", "scan_tests"};
  start_.executable = folder_ / "sort_tests";
  (void)Process(none_);
  BuildLater(start_.executable);
  start_.program = "scan_tests";
  start_.executable.clear();
  Update(none_);
  EXPECT_THAT(Entries(), testing::SizeIs(2));
}

TEST_F(EntryThatIsNotSeen, StaysIfAQueryDidNotHaveToWaitThisTime) {
  Tests tests = none_;
  for (const char* caller : {"lib::Scan()", "lib::Merge()"})
    tests["S.A"].emplace_back(SyncIn(caller)).avoided = true;
  Update(tests);
  ASSERT_THAT(Entries(), testing::SizeIs(1));
  EXPECT_THAT(Entries()[0].pattern.chain, testing::ElementsAre("lib::Sync", "lib::Scan"));
}

TEST_F(AuditedSuite, KnownRaceInTheSameFileStays) {
  WriteEntries(
      R"({"rule": "race", "first": "a", "second": "b", "memory": "c", "reason": "a flag"})");
  EXPECT_THAT(Process(all_, true), Not(Says("seen")));
  EXPECT_THAT(Reasons(), testing::Contains("a flag"));
}

TEST_F(AuditedSuite, KnownUseOfTheDefaultStreamDoesNotExcuseADroppedStream) {
  Update({{"S.A", {ClearOnDefaultStream(), ClearOnOwnStream()}},
          {"S.B", {ClearOnOwnStream()}},
          {"S.C", {}}});
  EXPECT_THAT(ReadFile(known_), Says(R"(["lib::Clear"], "reason": "", "except": [
      "sort_tests:S.B"
    ], "both_streams": [
      "sort_tests:S.A"
    ]})"));
  const Tests dropped{{"S.A", {ClearOnDefaultStream()}},
                      {"S.B", {ClearOnDefaultStream()}},
                      {"S.C", {ClearOnDefaultStream()}}};
  EXPECT_THAT(Process(dropped),
              AllOf(Says("S.B fails", "used to run on another stream", "S.A fails",
                         "1 new finding, and 1 in", "Met by 2 tests"),
                    Not(Says("S.C fails"))));
  EXPECT_THAT(Command(), Says("exit 1"));
  EXPECT_THAT(Command({"--update"}),
              Says("exit 0", "0 new findings, and 1 in", "Changed the excepted tests of 1 entry"));
  EXPECT_THAT(Entries().at(0).except, testing::IsEmpty());
}

TEST_F(AuditedSuite, TestWithBothStreamsFailsOnlyWhenItEndsWithoutItsOwn) {
  const Tests both{{"S.A", {ClearOnDefaultStream(), ClearOnOwnStream()}}};
  const Tests dropped{{"S.A", {ClearOnDefaultStream()}}};
  Update(both);
  EXPECT_EQ(Process(both), "");
  EXPECT_THAT(Process(dropped), Says("S.A fails", "used to run on another stream"));
  skipped_ = "S.A";
  EXPECT_EQ(Process(dropped), "");
  Update(dropped);
  skipped_.clear();
  EXPECT_THAT(Process(dropped), Says("S.A fails"));
}

TEST_F(AuditedSuite, TestThatChangesItsStreamsMovesToTheOtherList) {
  const Tests own{{"S.A", {ClearOnOwnStream()}}, {"S.B", {ClearOnDefaultStream()}}, {"S.C", {}}};
  Tests both = own;
  both["S.A"].push_back(ClearOnDefaultStream());
  Update(own);
  EXPECT_THAT(Process(both), AllOf(Says("S.A fails"), Not(Says("excuse"))));
  Update(both);
  EXPECT_THAT(Process(both), AllOf(Not(Says("fails")), Not(Says("excuse"))));
  EXPECT_THAT(Process(own), AllOf(Not(Says("fails")), Says("could be dropped unnoticed")));
  Update(own);
  EXPECT_THAT(Process(both), Says("S.A fails"));
}

TEST_F(AuditedSuite, CommandExceptsTestsAfterAnOrdinaryRun) {
  (void)Process({{"S.A", {ClearOnDefaultStream()}}, {"S.B", {ClearOnOwnStream()}}, {"S.C", {}}});
  EXPECT_THAT(Command({"--update"}), AllOf(Says("exit 0", "Added 1 entry"), Not(Says("excuse"))));
  EXPECT_THAT(Process({{"S.B", {ClearOnDefaultStream()}}}), Says("S.B fails"));
}

TEST_F(AuditedSuite, EntryThatWouldExcuseADroppedStreamIsListedUntilAnUpdate) {
  WriteEntries(R"({"rule": "default-stream", "call": "cudaMemsetAsync", "chain": ["lib::Clear"]})");
  Tests tests{{"S.A", {ClearOnDefaultStream()}}, {"S.B", {}}, {"S.C", {}}};
  EXPECT_THAT(Process(tests), Not(Says("excuse")));
  tests["S.B"] = {ClearOnOwnStream()};
  EXPECT_THAT(Process(tests), testing::ContainsRegex("could be dropped unnoticed.*lib::Clear"));
  {
    const ScopedVariable actions("GITHUB_ACTIONS", "true");
    EXPECT_THAT(Command(), Says("exit 0", "::warning", "::These entries also excuse"));
  }
  EXPECT_THAT(Command({"--update"}), Not(Says("excuse")));
  EXPECT_THAT(Process(tests), Not(Says("excuse")));
}

TEST_F(AuditedSuite, TestThatStoppedEarlyIsNotExcepted) {
  skipped_ = "S.B";
  Update({{"S.A", {ClearOnDefaultStream()}}, {"S.B", {ClearOnOwnStream()}}, {"S.C", {}}});
  EXPECT_THAT(Process({{"S.B", {ClearOnOwnStream(), ClearOnDefaultStream()}}}), Not(Says("fails")));
}

TEST_F(AuditedSuite, EveryTestWithItsOwnStreamIsExceptedInAnyOrderOfProcesses) {
  start_.enabled_tests = 2;  // Beside the usual three.
  const Tests tests{{"S.A", {ClearOnOwnStream()}},
                    {"S.B", {ClearOnDefaultStream()}},
                    {"S.C", {ClearOnOwnStream()}},
                    {"S.E", {ClearOnOwnStream()}},
                    {"S.F", {ClearOnOwnStream()}}};
  std::array<std::string, 5> order{"S.A", "S.B", "S.C", "S.E", "S.F"};
  for (int round = 0; round < 10; ++round) {
    std::filesystem::remove(known_);
    std::filesystem::remove_all(folder_ / "results");
    std::rotate(order.begin(), order.begin() + 1, order.end());
    if (round == 5) std::reverse(order.begin(), order.end());
    for (const std::string& name : order) Update({{name, tests.at(name)}});
    EXPECT_THAT(Entries().at(0).except,
                testing::ElementsAre(Key("sort_tests:S.A"), Key("sort_tests:S.C"),
                                     Key("sort_tests:S.E"), Key("sort_tests:S.F")));
  }
}

TEST_F(AuditedSuite, ExceptedTestStaysUntilResultsShowThatItIsOfNoUse) {
  const auto except = [&] { return Entries().at(0).except; };
  start_.sharers = {"sort_tests", "scan_tests"};
  WriteEntries(R"({"rule": "default-stream", "call": "cudaMemsetAsync", "chain": ["lib::Clear"],
      "except": ["gone_tests:S.A", "scan_tests:S.A", "sort_tests:S.B", "sort_tests:S.Gone"]})");
  Update({{"S.A", {ClearOnDefaultStream()}}});
  EXPECT_THAT(except(), testing::SizeIs(3));
  const Tests tests{{"S.A", {ClearOnDefaultStream()}}, {"S.B", {}}, {"S.C", {}}};
  skipped_ = "S.B";
  Update(tests);
  EXPECT_THAT(except(), testing::ElementsAre(Key("scan_tests:S.A"), Key("sort_tests:S.B")));
  skipped_.clear();
  Update(tests);
  EXPECT_THAT(except(), testing::ElementsAre(Key("scan_tests:S.A")));
}

TEST_F(AuditedSuite, EntryWithShortNamesPassesItsTestsOnToTheNarrowerOne) {
  WriteEntries(
      R"({"rule": "default-stream", "call": "cudaMemsetAsync", "chain": ["Clear"], "except": ["sort_tests:S.B"]})",
      1);
  EXPECT_THAT(Process({{"S.B", {ClearOnDefaultStream()}}}), Says("S.B fails"));
  start_.build = "build 2";
  Update({{"S.A", {ClearOnDefaultStream()}}});
  EXPECT_THAT(Process({{"S.B", {ClearOnDefaultStream()}}}), Says("S.B fails"));
  Update({{"S.A", {ClearOnDefaultStream()}}, {"S.B", {ClearOnOwnStream()}}, {"S.C", {}}});
  EXPECT_THAT(Entries(), testing::SizeIs(1));
  EXPECT_THAT(Process({{"S.B", {ClearOnDefaultStream()}}}), Says("S.B fails"));
}

TEST_F(AuditedSuite, EntryWithAGlobGetsNoExceptedTest) {
  WriteEntries(R"({"rule": "default-stream", "call": "*", "chain": ["lib::Clear", "*"]})");
  Update({{"S.A", {ClearOnDefaultStream()}}, {"S.B", {ClearOnOwnStream()}}, {"S.C", {}}});
  EXPECT_THAT(ReadFile(known_), Not(Says("except")));
}

TEST_F(AuditedSuite, GithubGetsAnnotationsAndASummary) {
  WriteEntries(R"({"rule": "wait", "call": "cudaFree", "chain": ["f"]})");
  (void)Process(all_);
  const ScopedVariable actions("GITHUB_ACTIONS", "true");
  const ScopedVariable workspace("GITHUB_WORKSPACE", "/project");
  const ScopedVariable summary("GITHUB_STEP_SUMMARY", (folder_ / "summary.md").c_str());
  EXPECT_THAT(Command(), Says("::error file=src/sync.h,line=10,title=New finding in 2 tests",
                              "::warning title=Known findings::No longer seen"));
  EXPECT_THAT(ReadFile(folder_ / "summary.md"), Says(":x: gpuexpect audit", "2 new findings"));
}

TEST_F(AuditedSuite, BadFileIsNamedAndLeftAlone) {
  const auto error_with = [&](const std::string& entry) {
    WriteEntries(entry);
    const std::string before = ReadFile(known_);
    const std::string message = MessageOf<Error>([&] { Update(all_); });
    EXPECT_EQ(ReadFile(known_), before);
    return message;
  };
  for (
      const char* entry :
      {R"({"rule": "sync", "call": "*", "chain": ["*"]})",
       R"({"rule": "wait", "call": "*", "chain": []})",
       R"({"rule": "wait", "call": "*", "chain": ["*"], "why": ""})",
       R"({"rule": "wait", "call": "*", "chain": ["*"], "except": []})",
       R"j({"rule": "wait", "call": "*", "chain": ["f (two call sites)"]})j",
       R"({"rule": "default-stream", "call": "*", "chain": ["*"], "except": ["S.A"]})",
       R"({"rule": "default-stream", "call": "*", "chain": ["*"], "except": ["p:S.A"], "both_streams": ["p:S.A"]})",
       R"({"rule": "race", "first": "*", "second": "*"})",
       R"({"calls": {"sync": ["cudaFree"]}, "chains": ["f"]})",
       R"({"calls": {"wait": []}, "chains": ["f"]})",
       R"({"calls": {"wait": ["cudaFree"]}, "chains": []})",
       R"({"calls": {"wait": ["cudaFree"]}, "chains": ["f", "    g"]})",
       R"({"calls": {"wait": ["cudaFree"]}, "chains": ["f", " g"]})",
       R"({"calls": {"wait": ["cudaFree"]}, "chains": ["f", "\tg"]})",
       R"j({"rule": "wait", "call": "*", "chain": ["f (2 callsites)"]})j"})
    ExpectNextApproved(error_with(entry));
  EXPECT_THAT(error_with("\n<<<<<<< HEAD\n"), Says("conflict"));
  EXPECT_THAT(Command(), Says("exit 2", "cannot read"));
}

}  // namespace
}  // namespace gpuexpect::detail
