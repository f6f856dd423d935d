// gpuexpect_audit on a whole suite, from its programs' own processes.
#include <regex>
#include <set>

#include "support/command.h"
#include "support/expectations.h"

namespace {

using testing::ElementsAre;
using testing::Not;
using Words = std::vector<std::string>;

class Audit : public testing::Test {
 protected:
  [[nodiscard]] CommandResult Run(const Words& settings, const Words& command) const {
    Words words{"env", "-u", "CUDA_INJECTION64_PATH", "GPUEXPECT_KNOWN=" + known_,
                "GPUEXPECT_REPORTS=" + folder_.path().string()};
    for (const Words& more : {settings, command})
      words.insert(words.end(), more.begin(), more.end());
    return RunCommand(words);
  }
  void Update() const { ASSERT_EQ(Run({"GPUEXPECT_UPDATE=1"}, {OPTIMISED_BUILD}).status, 0); }

  static std::set<std::string> FailedIn(const CommandResult& result) {
    const std::regex failed(R"(\[  FAILED  \] \w+\.(\w+))");
    return {std::sregex_token_iterator(result.output.begin(), result.output.end(), failed, 1), {}};
  }

  const WithoutSettings without_settings_;
  const TemporaryFolder folder_;
  const std::string known_ = folder_ / "known.json";
};

TEST_F(Audit, TestsRunAsBeforeIfItCannotWatchThem) {
  for (const char* obstacle :
       {"CUDA_VISIBLE_DEVICES=", "CUDA_INJECTION64_PATH=", "GPUEXPECT_DISABLE=1"}) {
    const CommandResult result =
        Run({obstacle, "GPUEXPECT_REQUIRE_GPU=0", "GPUEXPECT_UPDATE=1"}, {OPTIMISED_BUILD});
    EXPECT_EQ(result.status, 0) << result.output;
    EXPECT_THAT(result.output, Says("OK ] Sizes.FitAWarp", "the tests were not audited"));
    EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));

    const CommandResult required = Run({obstacle, "GPUEXPECT_REQUIRE_GPU=1"}, {OPTIMISED_BUILD});
    EXPECT_THAT(FailedIn(required), testing::Contains("FitAWarp"));
    EXPECT_THAT(required.output, Says("GPUEXPECT_REQUIRE_GPU is set, but"));
  }
}

GPU_TEST_F(Audit, FindsWhatTheLibraryDoesAndNotWhatItsTestsOrItsSetUpDo) {
  EXPECT_THAT(FailedIn(Run({}, {OPTIMISED_BUILD})),
              ElementsAre("Adds", "Doubles", "DoublesOnAnotherThread", "StartsEmpty"));
  Update();
  EXPECT_THAT(
      ReadFile(known_),
      testing::AllOf(
          Says(R"("wait", "call": "cudaFree", "chain": ["histogram::Bins::~Bins"])",
               R"({"wait": ["cudaMemcpy2DAsync"], "pageable-copy": ["cudaMemcpy2DAsync"]})",
               R"(["histogram::Finish", "histogram::Bins::Read"])",
               "\"cublasSdot\",\n      \"  histogram::Bins::Sum\""),
          Not(Says("cudaDeviceSynchronize")), Not(Says("leak")), Not(Says("default-stream"))));
}

GPU_TEST_F(Audit, NothingIsNewInAnotherOrderOrWithOtherInlining) {
  Update();
  for (const auto& [program, seed] : {std::pair(OPTIMISED_BUILD, "1"), {PLAIN_BUILD, "2"}}) {
    const CommandResult result =
        Run({}, {program, "--gtest_shuffle", std::string("--gtest_random_seed=") + seed});
    EXPECT_EQ(result.status, 0) << result.output;
    EXPECT_THAT(result.output, testing::AllOf(Says("5 tests: 0 new"), Not(Says("seen"))));
  }
}

GPU_TEST_F(Audit, PlantedFaultFailsJustTheTestsThatReachIt) {
  Update();
  const CommandResult wait = Run({"HISTOGRAM_FAULT=wait"}, {OPTIMISED_BUILD});
  EXPECT_THAT(FailedIn(wait), ElementsAre("Doubles", "DoublesOnAnotherThread"));
  EXPECT_THAT(wait.output, Says("wait: cudaStreamSynchronize at histogram.cu:",
                                "in histogram::Bins::Double()", "from histogram_tests.cpp:"));
  const CommandResult stream = Run({"HISTOGRAM_FAULT=stream"}, {OPTIMISED_BUILD});
  EXPECT_THAT(FailedIn(stream), ElementsAre("Adds", "Doubles"));
  EXPECT_THAT(stream.output, Says(R"("chain": ["histogram::Bins::AddOne"])", "caller's stream"));
  const CommandResult leak = Run({"HISTOGRAM_FAULT=leak"}, {OPTIMISED_BUILD});
  EXPECT_THAT(FailedIn(leak), ElementsAre("Doubles", "DoublesOnAnotherThread"));
  EXPECT_THAT(leak.output, Says("leak: cudaMalloc", "128 bytes"));
  EXPECT_EQ(Run({"HISTOGRAM_FAULT=stream"}, {PLAIN_BUILD}).status, 0) << "it lacks that rule";
}

GPU_TEST_F(Audit, SecondCallSiteIsNewAlthoughAnotherProcessReachesTheFirst) {
  Update();
  const std::string other_line = "HISTOGRAM_FAULT=site";
  EXPECT_EQ(Run({other_line}, {OPTIMISED_BUILD}).status, 0) << "the line has only moved";
  const CommandResult both = Run({}, {OPTIMISED_BUILD, "--gtest_filter=*.Doubles"});
  EXPECT_EQ(both.status, 1);
  EXPECT_THAT(both.output, Says("1 call site in histogram::Bins::Read, but now has 2"));
  EXPECT_EQ(Run({}, {GPUEXPECT_COMMAND, "audit"}).status, 1);
}

GPU_TEST_F(Audit, DroppedStreamFailsAlthoughAnotherTestPassesTheDefaultStream) {
  const std::string mixed = "HISTOGRAM_ADDS_ON_DEFAULT_STREAM=1";
  ASSERT_EQ(Run({mixed}, {OPTIMISED_BUILD}).status, 1);
  ASSERT_EQ(Run({}, {GPUEXPECT_COMMAND, "audit", "--update"}).status, 0);
  EXPECT_EQ(Run({mixed}, {OPTIMISED_BUILD}).status, 0);
  const CommandResult dropped = Run({mixed, "HISTOGRAM_FAULT=stream"}, {OPTIMISED_BUILD});
  EXPECT_THAT(FailedIn(dropped), ElementsAre("Doubles"));
  EXPECT_THAT(dropped.output, Says("histogram::Bins::AddOne", "used to run on another stream"));
}

GPU_TEST_F(Audit, DroppedStreamFailsATestThatAlsoPassesTheDefaultStream) {
  const std::string both = "HISTOGRAM_ADDS_ON_BOTH_STREAMS=1";
  ASSERT_EQ(Run({both, "GPUEXPECT_UPDATE=1"}, {OPTIMISED_BUILD}).status, 0);
  EXPECT_EQ(Run({both}, {OPTIMISED_BUILD}).status, 0);
  EXPECT_THAT(FailedIn(Run({both, "HISTOGRAM_FAULT=stream"}, {OPTIMISED_BUILD})),
              ElementsAre("Adds", "Doubles"));
}

GPU_TEST_F(Audit, FollowsChildrenTasksAndSharedFixturesAndKnowsWhatStaticsOwn) {
  const CommandResult first = Run({"GPUEXPECT_REQUIRE_GPU=1"}, {SESSION_SUITE});
  EXPECT_THAT(FailedIn(first),
              ElementsAre("Dies", "First", "LosesBlocks", "Once", "Second", "Twice", "Uploads"))
      << first.output;
  const CommandResult update =
      Run({"GPUEXPECT_REQUIRE_GPU=1", "GPUEXPECT_UPDATE=1"}, {SESSION_SUITE});
  EXPECT_EQ(update.status, 0) << update.output;
  EXPECT_THAT(update.output, Not(Says("WARNING")));
  const std::string whole = ReadFile(known_);
  EXPECT_THAT(whole, Says(R"("session::FailAfterAWait")", R"("session::FailAfterAnotherWait")",
                          R"("session::Upload")", R"("session::Open")", R"("session::Close")",
                          R"("session::Warm")"));
  EXPECT_THAT(whole, Not(Says("Workspace")));
  for (const std::string call : {"cudaMalloc", "cudaMallocFromPoolAsync", "cudaMallocHost"})
    EXPECT_THAT(first.output, testing::ContainsRegex("leak: " + call + " at [^\n]*LoseBlocks"));

  std::filesystem::remove(known_);
  for (const std::string shard : {"1", "0"}) {
    EXPECT_EQ(Run({"GTEST_TOTAL_SHARDS=2", "GTEST_SHARD_INDEX=" + shard, "GPUEXPECT_UPDATE=1"},
                  {SESSION_SUITE})
                  .status,
              0);
  }
  EXPECT_EQ(ReadFile(known_), whole);
}

GPU_TEST_F(Audit, ShardsMergeIntoOneFileAndOneSummary) {
  const auto run_shard = [&](const std::string& index, const char* setting) {
    return Run({"GTEST_TOTAL_SHARDS=2", "GTEST_SHARD_INDEX=" + index, setting}, {OPTIMISED_BUILD});
  };
  EXPECT_EQ(run_shard("0", "GPUEXPECT_UPDATE=1").status, 0);
  EXPECT_EQ(Run({}, {GPUEXPECT_COMMAND, "audit"}).status, 2);
  EXPECT_EQ(run_shard("1", "GPUEXPECT_UPDATE=1").status, 0);
  EXPECT_THAT(Run({}, {GPUEXPECT_COMMAND, "audit"}).output,
              Says("5 tests: 0 new", "4  wait: cudaFree in histogram::Bins::~Bins"));
  const std::string merged = ReadFile(known_);
  std::filesystem::remove(known_);
  Update();
  EXPECT_EQ(ReadFile(known_), merged);
}

}  // namespace
