#include "verdict/baseline.h"

#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using ge::detail::LoadBaseline;
using testing::Not;

// An upload that a kernel on another stream overlaps, and then a kernel that waits for it.
Program Pipeline(bool waits = true, Nanos kernel_us = 400) {
  Program p;
  const Index a = p.AddStream("A");
  const Index b = p.AddStream("B");
  p.Upload(a, 1024).Runs(100, 600).Record(0, a);
  p.Launch("void lib::scale<float>(float*)", b).Runs(100, 100 + kernel_us);
  if (waits) p.Wait(b, 0);
  p.Launch("finish()", b).Runs(1000, 1010);
  return p;
}

class Baselines : public BaselineTest {
 protected:
  static Reported Check(const Program& program, int timed_passes = 1) {
    return BaselineTest::Check(program.Run(timed_passes));
  }
  static void Update(const Program& program) { BaselineTest::Update(program.Run()); }

  std::string candidate_ = candidates_ + "/" + test_ + ".json";
};

TEST_F(Baselines, MissingOneFailsAndLeavesACandidateThatPasses) {
  ExpectApproved(Check(Pipeline()).message);
  EXPECT_FALSE(std::filesystem::exists(file_));
  std::filesystem::copy(candidates_, baselines_);
  EXPECT_EQ(Check(Pipeline()).outcome, "passed");
  EXPECT_FALSE(std::filesystem::exists(candidate_));
}

TEST_F(Baselines, FileHasStructureAndFiguresAndNothingVolatile) {
  Update(Pipeline());
  EXPECT_THAT(ReadFile(file_),
              Says("\"version\": 5", "\"lib::scale<float>\": 1", "\"copy pinned to device\": 1024",
                   "\"copy pinned to device on stream 0 -> finish on stream 1\": 1",
                   "\"cudaStreamWaitEvent\": 1",
                   "\"copy_kernel_overlap\": {\n          \"typical\": 0.976"));
  EXPECT_THAT(ReadFile(file_), Not(Says("user.cu")));
}

TEST_F(Baselines, MoreWorkIsShownWithItsLineAndLeavesTheBaselineAlone) {
  Update(Pipeline());
  const std::string before = ReadFile(file_);
  const Reported reported = Check(Pipeline().Memset(1, 64).Call("cudaGetDeviceProperties").Sync(1));
  EXPECT_EQ(reported.outcome, "failed");
  ExpectApproved(reported.message);
  EXPECT_EQ(ReadFile(file_), before);
}

TEST_F(Baselines, LostEdgeIsShown) {
  Update(Pipeline());
  ExpectApproved(Check(Pipeline(/*waits=*/false)).message);
}

TEST_F(Baselines, EdgeLostInsideAGraphIsShown) {
  const auto with_graph = [](std::vector<Index> before_second) {
    Program p = Pipeline();
    return p.LaunchGraph(p.AddGraph({NodeAfter({}), NodeAfter(std::move(before_second))}), 1,
                         {"x", "y"});
  };
  Update(with_graph({0}));
  ExpectApproved(Check(with_graph({})).message);
}

TEST_F(Baselines, NarrowedRecordingIgnoresWhatIsOutsideItsRange) {
  const auto step = [](int launches_outside) {
    Program p;
    const Index stream = p.AddStream("A");
    for (int launch = 0; launch < launches_outside; ++launch)
      p.Launch("set_up", stream).Sync(stream);
    return p.PushRange("step").Launch("k", stream).PopRange().Run().In("step");
  };
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    GPU_EXPECT_BASELINE(step(1));
  }
  GPU_EXPECT_BASELINE(step(5));
  EXPECT_THAT(ReadFile(file_), Not(Says("set_up")));
}

TEST_F(Baselines, JoinWithNothingAfterItIsAnEdge) {
  Update(Pipeline().Record(1, 1).Wait(0, 1));
  EXPECT_THAT(ReadFile(file_), Says("finish on stream 1 -> the end of stream 0"));
}

TEST_F(Baselines, ErrorChecksRepeatedQueriesAndAFullQueueChangeNothing) {
  const auto query = [](Program& p) {
    p.Call("cudaStreamQuery", Action::kQueryStream, 0).call().outcome =
        ge::detail::Outcome::kNotReady;
  };
  Program program = Pipeline();
  query(program);
  Update(program);
  query(program);
  program.Call("cudaGetLastError");
  program.pass.stalls.push_back(
      {2, StallPlace::kInCall, 0, 0, 0, false, false, /*queue_full=*/true});
  EXPECT_EQ(Check(program).outcome, "passed");
  ExpectApproved(Check(Pipeline()).message);
}

TEST_F(Baselines, OtherModelHasItsStructureCheckedAndItsTimingReportedUnchecked) {
  Update(Pipeline());
  Program other = Pipeline(true, 800);
  other.model = "Model B";
  EXPECT_EQ(Check(other).outcome, "skipped");
  ExpectApproved(Check(other).message);
  EXPECT_EQ(Check(other.Memset(0)).outcome, "failed");
}

TEST_F(Baselines, SecondModelWritesAnOverrideAndLeavesTheRestAlone) {
  Update(Pipeline());
  Program other = Pipeline().Launch("other_algorithm()", 1);
  other.model = "Model B";
  Update(other);
  EXPECT_EQ(Check(Pipeline()).outcome, "passed");
  EXPECT_EQ(Check(other).outcome, "passed");
  EXPECT_EQ(LoadBaseline(file_).overrides.count("Model B"), 1U);
  EXPECT_EQ(LoadBaseline(file_).measurements.size(), 2U);

  other = Pipeline();
  other.model = "Model B";
  Update(other);
  EXPECT_TRUE(LoadBaseline(file_).overrides.empty());
}

TEST_F(Baselines, MissingEvidenceNeitherPassesNorUpdates) {
  Update(Pipeline());
  ExpectNextApproved(MessageOf([] { Check(Pipeline(), 0); }));
  Program lossy = Pipeline();
  lossy.pass.gaps.push_back({Evidence::kRecords, "CUPTI lost 1"});
  ExpectNextApproved(MessageOf([&] { Update(lossy); }));
}

TEST_F(Baselines, DamagedFileIsNamedAndNeverOverwritten) {
  Update(Pipeline());
  const std::string good = ReadFile(file_);
  const ScopedVariable update("GPUEXPECT_UPDATE", "1");
  const auto error_with = [&](const std::string& from, const std::string& to) {
    const std::string damaged = std::string(good).replace(good.find(from), from.size(), to);
    WriteFile(file_, damaged);
    const std::string message = Check(Pipeline()).message;
    EXPECT_EQ(ReadFile(file_), damaged);
    return message;
  };
  ExpectNextApproved(error_with("  \"structure\"", "<<<<<<< HEAD\n  \"structure\""));
  ExpectNextApproved(error_with("\"version\": 5", "\"version\": 99"));
  ExpectNextApproved(error_with("\"finish\": 1", "\"finish\": \"1\""));
  ExpectNextApproved(error_with("\"edges\"", "\"egdes\""));
  EXPECT_THAT(error_with("\"overrides\": {},", "\"overrides\": {"),
              Says("not valid UTF-8 JSON", "line"));
}

TEST_F(Baselines, FileSavedOnWindowsReadsTheSame) {
  Update(Pipeline());
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : ReadFile(file_))
    text += letter == '\n' ? "\r\n" : std::string(1, letter);
  WriteFile(file_, text);
  EXPECT_EQ(Check(Pipeline()).outcome, "passed");
}

TEST_F(Baselines, FolderThatCannotBeWrittenIsReported) {
  WriteFile(candidates_, "a file where the folder should be");
  EXPECT_THAT(Check(Pipeline()).message,
              Says("there is no baseline", "No candidate was left: cannot write"));
}

TEST_F(Baselines, EnvironmentChoosesTheFolderAndNameChoosesTheFile) {
  const ScopedVariable folder("GPUEXPECT_BASELINES", (folder_ / "elsewhere").c_str());
  const ScopedVariable update("GPUEXPECT_UPDATE", "1");
  GPU_EXPECT_BASELINE(Pipeline().Run(), ge::BaselineOptions().Name("large"));
  EXPECT_TRUE(std::filesystem::exists(
      folder_ / "elsewhere/Baselines.EnvironmentChoosesTheFolderAndNameChoosesTheFile.large.json"));
}

class EarlierBaseline : public BaselineTest {};

TEST_F(EarlierBaseline, WithoutARangesHelpersStillPassesAndSaysWhatIsUnchecked) {
  const auto step = [](bool with_helper) {
    Program p;
    const Index stream = p.AddStream("A");
    p.PushRange("step").Launch("forward", stream);
    if (with_helper) p.OnThread(1).Launch("backward", stream);
    return p.PopRange().Run().In("step");
  };
  Update(step(false));
  EXPECT_EQ(Check(step(true)).outcome, "failed");
  MarkAsOfOwnThreads();
  const Reported reported = Check(step(true));
  EXPECT_EQ(reported.outcome, "passed");
  ExpectApproved(reported.message);
  Update(step(true));
  EXPECT_THAT(ReadFile(file_), AllOf(Says("backward"), Not(Says("own threads"))));
}

}  // namespace
