// The file of known findings and the summary, over the processes of a suite.
#include <thread>

#include "api/program_audit.h"
#include "report/text/audit_text.h"
#include "support/command.h"
#include "support/expectations.h"
#include "support/sightings.h"

namespace gpuexpect::detail {
namespace {

using testing::AllOf;
using testing::Key;
using testing::Not;

Sighting SyncIn(const std::string& caller, int line = 10) {
  return WaitBelow({InFunction("lib::Sync()", "/project/src/sync.h", line), InFunction(caller)});
}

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

class AuditedSuite : public testing::Test {
 protected:
  using Tests = std::map<std::string, std::vector<Sighting>>;

  // One process of a program with three tests. Returns its failures and its summary.
  [[nodiscard]] std::string Process(const Tests& tests, bool updates = false) const {
    ProgramAudit audit(start_, folder_ / "results", updates);
    for (const char* name : {"S.A", "S.B", "S.C"}) audit.AddTest(name, kTestFile, true);
    audit.AddTest("S.DISABLED_D", kTestFile, false);
    std::string output;
    for (const auto& [name, sightings] : tests) {
      const auto failing = audit.AddRun(name, name != skipped_, sightings);
      if (!failing.empty()) output += name + " fails: " + NewFindingsText(failing, known_) + "\n";
    }
    return output + audit.Finish();
  }
  void Update(const Tests& tests) const { (void)Process(tests, /*updates=*/true); }
  [[nodiscard]] std::string Command(std::vector<std::string> arguments = {}) const {
    arguments.insert(arguments.begin(), {GPUEXPECT_COMMAND, "audit", folder_ / "results"});
    const CommandResult result = RunCommand(arguments);
    return "exit " + std::to_string(result.status) + "\n" + result.output;
  }
  void WriteEntries(const std::string& entries) const {
    WriteFile(known_, R"({"format": "gpuexpect known findings", "version": 1, "findings": [)" +
                          entries + "]}");
  }

  const WithoutSettings without_settings_;
  const TemporaryFolder folder_;
  const std::string known_ = folder_ / "known.json";
  AuditResults start_{
      "sort_tests", {"sort_tests"}, known_, {AuditRule::kWait}, "build 1", 0, 0, {}, {}};
  std::string skipped_;
  const Tests all_{{"S.A", {SyncIn("lib::Sort()"), SyncIn("lib::Scan()")}},
                   {"S.B", {SyncIn("lib::Sort()")}},
                   {"S.C", {}}};
};

TEST_F(AuditedSuite, NewFindingFailsItsTestWithTheChainAndTheFix) {
  EXPECT_THAT(
      Process({{"S.B", {SyncIn("lib::Sort()"), SyncIn("lib::Sort()", 11)}}, {"S.C", {}}}),
      AllOf(Says("S.B fails: gpuexpect: 1 finding is not in " + known_ +
                     ":\n  wait: cudaStreamSynchronize at sync.h:10 in lib::Sync(), called from "
                     "sort.cu:10 in lib::Sort(), from sort_test.cu:7",
                 "\n    It can wait for the GPU, because it is an explicit synchronise. Order the "
                 "work with cudaStreamWaitEvent.\n",
                 R"("chain": ["lib::Sync", "lib::Sort"])", "GPUEXPECT_UPDATE=1"),
            Not(Says("S.C")), Not(Says("main"))));
  EXPECT_FALSE(std::filesystem::exists(known_));
}

TEST_F(AuditedSuite, UpdateWritesSortedLinesThatOutliveMovedCode) {
  Update(all_);
  EXPECT_EQ(ReadFile(known_), R"({
  "format": "gpuexpect known findings",
  "version": 1,
  "findings": [
    {"rule": "wait", "call": "cudaStreamSynchronize", "chain": ["lib::Sync", "lib::Scan"], "reason": ""},
    {"rule": "wait", "call": "cudaStreamSynchronize", "chain": ["lib::Sync", "lib::Sort"], "reason": ""}
  ]
}
)");
  EXPECT_EQ(Process({{"S.A", {SyncIn("lib::Sort(int)", 99)}}}), "");
  EXPECT_THAT(Process({{"S.A", {SyncIn("lib::Merge()")}}}), Says("S.A fails"));
}

TEST_F(AuditedSuite, SummaryRanksByTestsAndPutsTheNewFirst) {
  WriteEntries(R"({"rule": "wait", "call": "*", "chain": ["*", "lib::Sort"], "reason": "a\nb"})");
  EXPECT_THAT(Process(all_),
              testing::ContainsRegex("3 tests: 1 new finding, and 1 in .*Met by S.A.*"
                                     "2  wait: cudaStreamSynchronize in lib::Sync, "
                                     "from lib::Sort \\(a\\\\nb\\)"));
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
  EXPECT_EQ(LoadKnownFindings(known_).size(), 8U);
}

TEST_F(AuditedSuite, EntryIsUnseenOnlyOnceEveryTestOfThisBuildHasRun) {
  Update(all_);
  start_.build = "build 2";
  for (const char* test : {"S.A", "S.B", "S.DISABLED_D"}) Update({{test, {SyncIn("lib::Sort()")}}});
  EXPECT_THAT(Command(),
              AllOf(Says("exit 2", "no results for 1 test of sort_tests"), Not(Says("lib::Scan"))));
  EXPECT_THAT(Command({"--update"}), Not(Says("Removed")));
  EXPECT_EQ(Process({{"S.C", {}}}), "");
  EXPECT_THAT(Command(), Says("exit 0", "No longer seen", "lib::Scan"));
  EXPECT_EQ(LoadKnownFindings(known_).size(), 2U);
  EXPECT_THAT(Command({"--update"}), Says("Removed", "lib::Scan"));
  EXPECT_EQ(LoadKnownFindings(known_).size(), 1U);
}

TEST_F(AuditedSuite, EntryStaysIfASkippedTestAnotherProgramOrAnotherRuleMayNeedIt) {
  WriteEntries(R"({"rule": "wait", "call": "cudaFree", "chain": ["f"]},
                  {"rule": "leak", "call": "cudaMalloc", "chain": ["f"]})");
  skipped_ = "S.C";
  EXPECT_THAT(Process(all_, true), Says("1 test failed or skipped", "cudaFree"));
  skipped_.clear();
  start_.sharers = {"sort_tests", "scan_tests"};
  EXPECT_THAT(Process(all_, true), Says("no results for scan_tests"));
  EXPECT_THAT(ReadFile(known_), Says("cudaFree"));
  start_.program = "scan_tests";
  EXPECT_THAT(Process({{"S.A", {}}, {"S.B", {}}, {"S.C", {}}}, true), Says("6 tests", "Removed"));
  EXPECT_THAT(ReadFile(known_), AllOf(Not(Says("cudaFree")), Says("lib::Scan", "cudaMalloc")));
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
  EXPECT_THAT(LoadKnownFindings(known_).at(0).except, testing::IsEmpty());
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
    EXPECT_THAT(LoadKnownFindings(known_).at(0).except,
                testing::ElementsAre(Key("sort_tests:S.A"), Key("sort_tests:S.C"),
                                     Key("sort_tests:S.E"), Key("sort_tests:S.F")));
  }
}

TEST_F(AuditedSuite, ExceptedTestStaysUntilResultsShowThatItIsOfNoUse) {
  const auto except = [&] { return LoadKnownFindings(known_).at(0).except; };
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

TEST_F(AuditedSuite, EntryFromABuildThatInlinedItsFunctionGetsExceptedTests) {
  WriteEntries(R"({"rule": "default-stream", "call": "cudaMemsetAsync", "chain": ["Clear"]})");
  Update({{"S.A", {ClearOnDefaultStream()}}, {"S.B", {ClearOnOwnStream()}}, {"S.C", {}}});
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
  EXPECT_THAT(error_with(R"({"rule": "sync", "call": "*", "chain": ["*"]})"),
              Says("known.json", "not one of wait, default-stream"));
  EXPECT_THAT(error_with(R"({"rule": "wait", "call": "*", "chain": []})"), Says("is empty"));
  EXPECT_THAT(error_with(R"({"rule": "wait", "call": "*", "chain": ["*"], "why": ""})"),
              Says("why", "not a known key"));
  EXPECT_THAT(error_with(R"({"rule": "wait", "call": "*", "chain": ["*"], "except": []})"),
              Says("only for the rule default-stream"));
  EXPECT_THAT(
      error_with(R"({"rule": "default-stream", "call": "*", "chain": ["*"], "except": ["S.A"]})"),
      Says("is not PROGRAM:SUITE.TEST"));
  EXPECT_THAT(error_with(R"({"rule": "default-stream", "call": "*", "chain": ["*"],
                             "except": ["p:S.A"], "both_streams": ["p:S.A"]})"),
              Says("is in both lists"));
  EXPECT_THAT(error_with("\n<<<<<<< HEAD\n"), Says("conflict"));
  EXPECT_THAT(Command(), Says("exit 2", "cannot read"));
}

}  // namespace
}  // namespace gpuexpect::detail
