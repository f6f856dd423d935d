// An entry excuses what was seen and nothing else: names, call sites, renames and older files.
#include <algorithm>
#include <random>

#include "support/approved.h"
#include "support/audited_suite.h"
#include "support/python_packages.h"

// A rename is told from a new caller by the functions that this very program has.
namespace shelf {
void Fetch() {}
void FetchOnStream() {}
struct Box {
  void Open();
  void Shut();
};
void Box::Open() {}
void Box::Shut() {}
struct Lid {
  void Lift();
};
void Lid::Lift() {}
}  // namespace shelf

namespace gpuexpect::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Not;
using testing::SizeIs;
using Chain = std::vector<std::string>;

Sighting WaitIn(const Chain& functions) {
  std::vector<SourceLocation> frames;
  frames.reserve(functions.size());
  for (const std::string& function : functions) frames.push_back(InFunction(function + "()"));
  return WaitBelow(frames);
}

std::string Entry(const Chain& chain, const std::string& reason = "") {
  return EntryText({{AuditRule::kWait, "cudaStreamSynchronize", chain}, reason});
}

using FileOfFindings = AuditedSuite;
using KnownCallSites = AuditedSuite;
using RenamedFunction = AuditedSuite;
using ShortNames = AuditedSuite;

TEST_F(FileOfFindings, WhatAnUpdateWritesIsNoGlob) {
  Update({{"S.A", {WaitIn({"Matrix::operator*"})}}});
  EXPECT_EQ(Process({{"S.A", {WaitIn({"Matrix::operator*"})}}}), "");
  EXPECT_THAT(Process({{"S.A", {WaitIn({"Matrix::operator+"})}}}), Says("S.A fails"));
  WriteEntries(Entry({"Matrix::operator*"}));
  EXPECT_EQ(Process({{"S.A", {WaitIn({"Matrix::operator+"}), WaitIn({"Matrix::operator[]"})}}}),
            "");
}

TEST_F(FileOfFindings, AnyEntriesAreReadAsTheyWereWritten) {
  const Chain names{"a",   "b",    "c::operator*", " d", "(a test)", "e (2 call sites)",
                    "f\\", "g[?]", "\"",           "",   "*"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 20; ++round) {
    SitesByFinding seen;
    for (int at = 0; at < 100; ++at) {
      AuditFinding finding{static_cast<AuditRule>(random() % 2), random() % 2 == 0 ? "x" : "y",
                           names};
      std::shuffle(finding.chain.begin(), finding.chain.end(), random);
      finding.chain.resize(1 + (random() % 3));
      seen[finding] = random() % 4 == 0 && !finding.chain.back().empty()
                          ? CallSites{{finding.chain.back(), {"1", "2"}}}
                          : CallSites();
    }
    KnownFile file;
    for (const auto& [finding, sites] : seen) file.entries.push_back(EntryFor(finding, sites));
    SaveKnownFile(file, known_);
    const KnownFindings read = Entries();
    ASSERT_EQ(read.size(), seen.size());
    for (const auto& [finding, sites] : seen) {
      const std::vector<const KnownFinding*> covering = EntriesFor(read, finding);
      ASSERT_THAT(covering, SizeIs(1));
      EXPECT_EQ(EntryText(*covering[0]), EntryText(EntryFor(finding, sites)));
    }
  }
}

TEST_F(FileOfFindings, ChainsShareWhatTheyHaveInCommonAndANewOneAddsALine) {
  Tests tests;
  const auto add = [&](const Chain& chain) {
    for (const AuditRule rule : {AuditRule::kWait, AuditRule::kDefaultStream})
      tests["S.A"].emplace_back(WaitIn(chain)).rule = rule;
  };
  add({"lib::Copy", "lib::Size"});
  add({"lib::Copy", "lib::Size", "lib::IsFull"});
  add({"lib::Copy", "lib::Front"});
  add({"lib::Fill"});
  Update(tests);
  ExpectNextApproved(ReadFile(known_));
  add({"lib::Copy", "lib::Size", "lib::IsEmpty"});
  Update(tests);
  ExpectNextApproved(ReadFile(known_));
}

TEST_F(FileOfFindings, EntryThatAMergeLeftTwiceKeepsBothReasons) {
  WriteEntries(Entry({"f"}, "mine") + "," + Entry({"f (2 call sites)"}, "yours"));
  EXPECT_THAT(Reasons(), ElementsAre("mine; yours"));
  EXPECT_EQ(Entries().at(0).SitesIn("f"), 2U);
}

TEST_F(KnownCallSites, AnotherAtAnyLevelFailsTheTestThatReachesBoth) {
  Update(all_);
  const Sighting old = SyncIn("lib::Sort()");
  ExpectApproved(Process({{"S.B", {old, SyncIn("lib::Sort()", 11, 10)}}}));
  EXPECT_THAT(Process({{"S.B", {old, SyncIn("lib::Sort()", 10, 11)}}}), Says("S.B fails"));
}

TEST_F(KnownCallSites, AnotherInAnOverloadThatForwardsIsNew) {
  const auto forwarded_at = [](int line) {
    return WaitBelow(
        {InFunction("lib::Sort(long)"), InFunction("lib::Sort(int)", "sort.cu", line)});
  };
  Update({{"S.A", {forwarded_at(20)}}});
  EXPECT_THAT(Process({{"S.A", {forwarded_at(20), forwarded_at(21)}}}), Says("S.A fails"));
}

TEST_F(KnownCallSites, LambdaThatGetsLinesOfItsOwnAddsNone) {
  const auto lambda_at = [](int line) {
    return WaitBelow({InFunction("lib::Sort()::{lambda()#1}::operator()() const", "sort.cu", line),
                      InFunction("lib::Each()"), InFunction("lib::Sort()", "sort.cu", 20)});
  };
  Update({{"S.A", {lambda_at(20)}}});
  EXPECT_EQ(Process({{"S.A", {lambda_at(21)}}}), "");
  EXPECT_THAT(Process({{"S.A", {lambda_at(21), lambda_at(22)}}}), Says("S.A fails"));
}

TEST_F(KnownCallSites, TwoOnOneLineOfPythonStayTwoWhenItIsSplit) {
  const auto calls_at = [](const Stack& frames) {
    Tests tests;
    for (const SourceLocation& frame : frames)
      tests["S.A"].emplace_back(WaitBelow({})).frames = {frame};
    return tests;
  };
  const auto at = [](int line, std::uint64_t column) {
    return SourceLocation{"layers.py", line, "mine.layers.fit", kPythonModule, column};
  };
  Update(calls_at({at(3, 20), at(3, 30)}));
  start_.build = "build 2";
  EXPECT_EQ(Process(calls_at({at(4, 16), at(5, 16)})), "");
  const SourceLocation in_a_child = at(5, 0);
  EXPECT_EQ(Process(calls_at({at(4, 16), in_a_child, at(5, 16)})), "");
  EXPECT_THAT(Process(calls_at({at(4, 16), at(5, 16), at(5, 26)})), Says("S.A fails"));
}

TEST_F(KnownCallSites, AnotherThatOnlyAnotherTestReachesFailsTheProgram) {
  Update(all_);
  Tests tests = all_;
  tests["S.C"] = {SyncIn("lib::Sort()", 10, 11)};
  ExpectApproved(Process(tests));
  EXPECT_THAT(Command(), Says("exit 1"));
  EXPECT_THAT(Process(all_), Not(Says("fails")));
}

TEST_F(KnownCallSites, AnotherIsFoundAmongProcessesInAnyOrderAndEachTime) {
  Update(all_);
  const Tests tests{{"S.A", {SyncIn("lib::Sort()", 20, 30)}},
                    {"S.B", {}},
                    {"S.C", {SyncIn("lib::Sort()", 20, 31)}}};
  Chain order{"S.A", "S.B", "S.C"};
  const auto run_each = [&](bool updates) {
    std::string output;
    for (const std::string& name : order) output += Process({{name, tests.at(name)}}, updates);
    return output;
  };
  do {
    start_.build += "+";
    for (int run = 0; run < 2; ++run) EXPECT_THAT(run_each(false), Says("fails", "sort.cu:31"));
  } while (std::next_permutation(order.begin(), order.end()));
  start_.build += "+";
  run_each(true);
  EXPECT_EQ(run_each(false), "");
}

TEST_F(KnownCallSites, ProgramsCountTogetherUnlessOneWasBuiltAfterTheOtherRan) {
  start_.sharers = {"sort_tests", "scan_tests"};
  Update({{"S.A", {SyncIn("lib::Sort()")}}});
  start_.program = "scan_tests";
  const Tests other_line{{"S.A", {SyncIn("lib::Sort()", 11)}}};
  EXPECT_THAT(Process(other_line), Says("fails"));
  start_.executable = folder_ / "scan_tests";
  BuildLater(start_.executable);
  EXPECT_EQ(Process(other_line), "");
  EXPECT_THAT(Command(), Says("0 new findings"));
}

TEST_F(KnownCallSites, CountFallsOnlyWithTheResultsOfEveryTest) {
  Update({{"S.A", {SyncIn("lib::Sort()"), SyncIn("lib::Sort()", 11)}}});
  start_.build = "build 2";
  Update({{"S.B", all_.at("S.B")}});
  EXPECT_THAT(ReadFile(known_), Says("lib::Sync (2 call sites)"));
  Update(all_);
  EXPECT_THAT(ReadFile(known_), Not(Says("call sites")));
}

TEST_F(KnownCallSites, GlobIsForAnyNumber) {
  WriteEntries(Entry({"lib::Sync", "*"}));
  EXPECT_EQ(Process({{"S.A", {SyncIn("lib::Sort()"), SyncIn("lib::Sort()", 11, 12)}}}), "");
}

std::size_t Failures(const std::string& output) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = output.find(" fails: ", at + 1)) != std::string::npos;) ++count;
  return count;
}

TEST_F(RenamedFunction, IsReportedOnceAndKeepsItsReasons) {
  WriteEntries(Entry({"shelf::Haul", "lib::Scan"}, "one") + "," +
               Entry({"shelf::Haul", "lib::Sort"}, "two"));
  const Sighting scan = WaitIn({"shelf::FetchOnStream", "lib::Scan"});
  const Sighting sort = WaitIn({"shelf::FetchOnStream", "lib::Sort"});
  const Tests tests{{"S.A", {scan}}, {"S.B", {sort}}, {"S.C", {scan, sort}}};
  ExpectNextApproved(Process(tests));
  start_.build = "build 2";
  for (int run = 0; run < 2; ++run) {
    std::string output;
    for (const auto& test : tests) output += Process({test});
    EXPECT_EQ(Failures(output), 1U) << output;
  }
  EXPECT_THAT(Command(), Says("exit 1"));
  ExpectNextApproved(Command({"--update"}));
  EXPECT_THAT(Reasons(), ElementsAre("one", "two"));
  EXPECT_THAT(Process(tests), Not(Says("fails")));
}

TEST_F(RenamedFunction, UpdateWithOneTestRenamesItInAllEntries) {
  WriteEntries(Entry({"shelf::Haul", "lib::Scan"}, "one") + "," +
               Entry({"shelf::Haul", "lib::Sort"}, "two"));
  Update({{"S.A", {WaitIn({"shelf::Fetch", "lib::Scan"})}}});
  EXPECT_EQ(Process({{"S.B", {WaitIn({"shelf::Fetch", "lib::Sort"})}}}), "");
  EXPECT_THAT(Reasons(), ElementsAre("one", "two", "one", "two"));
}

TEST_F(RenamedFunction, MayBeAClassOrHaveANamesakeInAnother) {
  WriteEntries(Entry({"shelf::Crate::Open", "shelf::Crate::Shut"}) + "," +
               Entry({"shelf::Lid::Open"}));
  ExpectApproved(Process(
      {{"S.A", {WaitIn({"shelf::Box::Open", "shelf::Box::Shut"}), WaitIn({"shelf::Lid::Lift"})}}}));
}

TEST_F(RenamedFunction, NewCallerBesideOneThatStillExistsIsNone) {
  WriteEntries(Entry({"lib::Sync", "shelf::Fetch"}));
  const Sighting beside = WaitIn({"lib::Sync", "shelf::FetchOnStream"});
  EXPECT_THAT(Process({{"S.A", {beside}}, {"S.B", {beside}}}),
              AllOf(Says("S.A fails", "S.B fails"), Not(Says("renamed"))));
}

TEST_F(RenamedFunction, NewCallerIsNoneIfAProgramThatSharesTheFileHasTheOldOne) {
  WriteEntries(Entry({"shelf::Haul"}));
  start_.sharers = {"sort_tests", "scan_tests"};
  start_.executable = folder_ / "sort_tests";
  const Tests tests{{"S.A", {WaitIn({"shelf::Fetch"})}}};
  EXPECT_THAT(Process(tests), Says("renamed"));
  // In two halves, so that this program does not have the symbol.
  WriteFile(folder_ / "scan_tests", std::string("_GLOBAL__sub_I__ZN5shelf4H") + "aulEv");
  EXPECT_THAT(Process(tests), AllOf(Says("S.A fails"), Not(Says("renamed"))));
}

TEST_F(RenamedFunction, ExcusesNoSecondCallerAndNoOtherCall) {
  WriteEntries(Entry({"shelf::Haul"}));
  EXPECT_THAT(
      Process({{"S.A", {WaitIn({"shelf::Fetch"})}},
               {"S.B", {WaitIn({"shelf::FetchOnStream"})}},
               {"S.C", {WaitBelow({InFunction("shelf::Fetch()")}, "cudaDeviceSynchronize")}}}),
      AllOf(Says("S.B fails", "S.C fails"), Not(Says("S.A fails"))));
}

TEST_F(RenamedFunction, InPythonIsOneThatItsFileNoLongerDefines) {
  std::filesystem::create_directories(folder_ / "src/mine");
  SetPackagesUnderTest({folder_ / "src/mine/"});
  WriteFile(folder_ / "src/mine/layers.py",
            "class Router:\n    def forward(\n        self,\n    ):\n        pass\n\n"
            "class Attention(Base):\n    async def run(self):\n        pass\n");
  const Stack frames{{"mine/layers.py", 9, "mine.layers.Attention.run", kPythonModule, 0}};
  Sighting sighting = WaitBelow({});
  sighting.frames.assign(frames.begin(), frames.end());
  WriteEntries(Entry({"mine.layers.Attention.forward"}));
  EXPECT_THAT(Process({{"S.A", {sighting}}}), AllOf(Says("renamed"), Not(Says("S.A fails"))));
  EXPECT_THAT(MessageOf<Error>([&] { SummarizeOneRun(folder_ / "results", true); }),
              Says("renamed"));
  for (const char* still_there : {"mine.layers.Router.forward", "mine.other.run"}) {
    WriteEntries(Entry({still_there}));
    EXPECT_THAT(Process({{"S.A", {sighting}}}), Says("S.A fails"));
  }
  SetPackagesUnderTest({});
}

TEST_F(ShortNames, CoverWhatTheirReleaseCalledSo) {
  const auto covers = [&](const Chain& stored, const Chain& now) {
    WriteEntries(Entry(stored), 1);
    return Entries().at(0).Covers({AuditRule::kWait, "cudaStreamSynchronize", now});
  };
  EXPECT_TRUE(
      covers({"layers.forward", "mine.fit"}, {"mine.layers.Attention.forward", "mine.fit"}));
  EXPECT_TRUE(
      covers({"layers.forward"}, {"mine.layers.Inner.forward", "mine.layers.Outer.forward"}));
  EXPECT_TRUE(covers({"layers", "util.each", "layers.fit"}, {"mine.layers.fit", "mine.util.each"}));
  EXPECT_TRUE(covers({"*", "layers.to_*"}, {"mine.util.copy", "mine.layers.Metric.to_host"}));
  EXPECT_TRUE(covers({"ProdBackward0"}, {"ProdBackward0", "mine.fit"}));
  EXPECT_TRUE(covers({"Sync", "lib::Sort"}, {"lib::Sync", "lib::Sort"}));
  EXPECT_TRUE(covers({"lib::Sync", "operator()", "lib::ForEach", "lib::Sort"},
                     {"lib::Sync", "lib::Sort", "lib::ForEach"}));
  EXPECT_TRUE(covers({"operator()"}, {"Checkpoint"}));
  EXPECT_TRUE(covers({"lib::Ref::operator float*"}, {"lib::Ref::operator T"}));
  EXPECT_TRUE(covers({"lib::Key::operator"}, {"lib::Key::operator<"}));
  EXPECT_TRUE(covers({"Matrix::operator*"}, {"Matrix::operator*"}));

  EXPECT_FALSE(covers({"Matrix::operator*"}, {"Matrix::operator+"}));
  EXPECT_FALSE(covers({"layers.forward"}, {"mine.other.Attention.forward"}));
  EXPECT_FALSE(covers({"layers.forward"}, {"mine.layers.Attention.forward", "mine.layers.fit"}));
  EXPECT_FALSE(covers({"lib::Sync"}, {"other::Sync"}));
  EXPECT_FALSE(covers({"lib::Sync", "lib::Sort"}, {"lib::Sync", "lib::Scan"}));
  EXPECT_FALSE(covers({"lib::Sync", "lib::Sort"}, {"lib::Sync"}));
  EXPECT_FALSE(covers({"lib::*"}, {"lib::a", "lib::b"}));
}

TEST_F(ShortNames, UpdateNarrowsThemAndKeepsReasonsAndGlobs) {
  WriteEntries(
      Entry({"Sync", "lib::Sort"}, "returns a value") + "," + Entry({"*", "lib::Sc*"}, "mine"), 1);
  Tests tests = all_;
  tests["S.C"] = {SyncIn("lib::Sort()", 11)};
  ExpectNextApproved(Process(tests));
  start_.build = "build 2";
  Update({*tests.find("S.B")});
  EXPECT_EQ(Process({*tests.find("S.C")}), "");
  ExpectNextApproved(Process(tests, true));
  ExpectNextApproved(ReadFile(known_));
  EXPECT_THAT(Process({{"S.A", {WaitIn({"other::Sync", "lib::Sort"})}}}), Says("S.A fails"));
}

class ReleasedFindings : public AuditedSuite {
 protected:
  static std::string Sample(const std::string& name) {
    return SOURCE_FOLDER "/framework/tests/formats/" + name;
  }

  // Each entry with its tests, however the file spells it.
  static std::map<std::string, ExceptedTests> Contents(const std::string& file) {
    std::map<std::string, ExceptedTests> contents;
    for (KnownFinding& entry : LoadKnownFile(file).entries) {
      entry.naming = Naming::kFull;
      contents[EntryText(entry)] = entry.except;
    }
    return contents;
  }

  // What an update with those results makes of that file.
  [[nodiscard]] std::map<std::string, ExceptedTests> UpdatedBy(const char* results,
                                                               const char* known) const {
    WriteFile(known_, ReadFile(Sample(known)));
    EXPECT_EQ(
        RunCommand({GPUEXPECT_COMMAND, "audit", Sample(results), "--known", known_, "--update"})
            .status,
        0);
    EXPECT_EQ(Entries().size(), Contents(known_).size());
    return Contents(known_);
  }
};

TEST_F(ReleasedFindings, ResultsOfAnUpdateGiveTheirExceptedTestAgain) {
  const char* stored = "known_findings_v1_except.json";
  for (const char* start : {"known_findings_v1.json", stored})
    EXPECT_EQ(UpdatedBy("audit_v1_avoided", start), Contents(Sample(stored)));
}

TEST_F(ReleasedFindings, Version2OpensAndIsWrittenAsItWas) {
  const std::string known = Sample("known_findings_v2.json");
  SaveKnownFile(LoadKnownFile(known), known_);
  EXPECT_EQ(ReadFile(known_), ReadFile(known));
  const CommandResult audit =
      RunCommand({GPUEXPECT_COMMAND, "audit", Sample("audit_v2"), "--known", known_});
  EXPECT_EQ(audit.status, 0);
  ExpectApproved(audit.output);
  EXPECT_THAT(
      RunCommand({GPUEXPECT_COMMAND, "races", Sample("trace_v4_races.json"), "--known", known})
          .output,
      Says("no new race", "4 known"));

  std::string text = ReadFile(known);
  WriteFile(known_, text.erase(text.find(" (2 call sites)"), sizeof " (2 call sites)" - 1));
  EXPECT_EQ(RunCommand({GPUEXPECT_COMMAND, "audit", Sample("audit_v2"), "--known", known_}).status,
            1);
}

TEST_F(ReleasedFindings, KeepTheTestsThatUseBothStreams) {
  const char* stored = "known_findings_v1_both_streams.json";
  for (const char* start : {"known_findings_v1.json", stored})
    EXPECT_EQ(UpdatedBy("audit_v1_both_streams", start), Contents(Sample(stored)));
  EXPECT_THAT(ReadFile(known_), Says("Histogram.Doubles", "both_streams", "Histogram.Adds"));
}

}  // namespace
}  // namespace gpuexpect::detail
