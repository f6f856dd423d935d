#include "baseline/baseline.h"

#include <gpuexpect/detail/folders.h>

#include "support/program.h"

namespace {

using ge::detail::BaselineFileName;
using ge::detail::LoadBaseline;
using testing::Not;

// An upload that a kernel on another stream overlaps, and then a kernel that waits for it.
Program Pipeline(bool waits = true, Nanos overlap_from_us = 100, Nanos kernel_us = 400) {
  Program p;
  const Index a = p.AddStream("A");
  const Index b = p.AddStream("B");
  p.Upload(a, 1024).Runs(100, 600).Record(0, a);
  p.Launch("void lib::scale<float>(float*)", b).Runs(overlap_from_us, overlap_from_us + kernel_us);
  if (waits) p.Wait(b, 0);
  p.Launch("finish()", b).Runs(1000, 1010);
  return p;
}

class Baselines : public testing::Test {
 protected:
  Baselines() { ge::detail::SetTestFolders(baselines_.c_str(), candidates_.c_str()); }
  ~Baselines() override { ge::detail::SetTestFolders(nullptr, "gpuexpect-candidates"); }

  static Reported Check(const Program& program, int timed_passes = 1) {
    return ReportedBy([&] { GPU_EXPECT_BASELINE(program.Run(timed_passes)); });
  }
  static void Update(const Program& program) {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    EXPECT_EQ(Check(program).outcome, "passed");
  }

  const ScopedVariable no_update_{"GPUEXPECT_UPDATE", nullptr};
  const ScopedVariable no_folder_{"GPUEXPECT_BASELINES", nullptr};
  TemporaryFolder folder_;
  std::string baselines_ = folder_ / "baselines";
  std::string candidates_ = folder_ / "candidates";
  std::string name_ = std::string("/Baselines.") +
                      testing::UnitTest::GetInstance()->current_test_info()->name() + ".json";
  std::string file_ = baselines_ + name_;
  std::string candidate_ = candidates_ + name_;
};

TEST_F(Baselines, MissingOneFailsAndLeavesACandidateThatPasses) {
  EXPECT_THAT(Check(Pipeline()).message,
              Says("there is no baseline " + file_, "GPUEXPECT_UPDATE=1", candidate_));
  EXPECT_FALSE(std::filesystem::exists(file_));
  std::filesystem::copy(candidates_, baselines_);
  EXPECT_EQ(Check(Pipeline()).outcome, "passed");
  EXPECT_FALSE(std::filesystem::exists(candidate_));
}

TEST_F(Baselines, FileHasStructureAndFiguresAndNothingVolatile) {
  Update(Pipeline());
  EXPECT_THAT(ReadFile(file_),
              Says("\"version\": 1", "\"lib::scale<float>\": 1", "\"copy pinned to device\": 1024",
                   "\"copy pinned to device on stream 0 -> finish on stream 1\": 1",
                   "\"cudaStreamWaitEvent\": 1",
                   "\"copy_kernel_overlap\": {\n          \"centre\": 0.976"));
  EXPECT_THAT(ReadFile(file_), Not(Says("user.cu")));
}

TEST_F(Baselines, MoreWorkIsShownWithItsLineAndLeavesTheBaselineAlone) {
  Update(Pipeline());
  const std::string before = ReadFile(file_);
  const Reported reported = Check(Pipeline().Memset(1, 64).Call("cudaGetDeviceProperties").Sync(1));
  EXPECT_EQ(reported.outcome, "failed");
  EXPECT_THAT(reported.message,
              Says("  transfers\n    + memset: 0 -> 1\n        at user.cu:6 in Run()",
                   "+ memset: 0 -> 64", "+ cudaGetDeviceProperties: 0 -> 1\n        at user.cu:7",
                   "  waits\n    + synchronize in cudaStreamSynchronize: 0 -> 1"));
  EXPECT_EQ(ReadFile(file_), before);
}

TEST_F(Baselines, LostEdgeIsShown) {
  Update(Pipeline());
  EXPECT_THAT(
      Check(Pipeline(/*waits=*/false)).message,
      Says("  edges\n    - copy pinned to device on stream 0 -> finish on stream 1: 1 -> 0"));
}

TEST_F(Baselines, EdgeLostInsideAGraphIsShown) {
  const auto with_graph = [](std::vector<Index> before_second) {
    Program p = Pipeline();
    return p.LaunchGraph(p.AddGraph({NodeAfter({}), NodeAfter(std::move(before_second))}), 1,
                         {"x", "y"});
  };
  Update(with_graph({0}));
  EXPECT_THAT(Check(with_graph({})).message, Says("- x -> y in a graph: 1 -> 0"));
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
  EXPECT_THAT(Check(Pipeline()).message, Says("- cudaStreamQuery: 1 -> 0"));
}

TEST_F(Baselines, WorseTimingFailsButNoiseAndGainsPass) {
  Update(Pipeline());
  EXPECT_EQ(Check(Pipeline(true, 100, 440)).outcome, "passed");
  EXPECT_EQ(Check(Pipeline(true, 100, 250)).outcome, "passed");
  EXPECT_THAT(
      Check(Pipeline(true, 100, 600)).message,
      Says("timing on Model A", "kernel_time_us lib::scale<float>: 400 -> 600 (the limit is 505)"));
  EXPECT_THAT(Check(Pipeline(true, 400)).message, Says("copy_kernel_overlap: 0.976 -> 0.488"));

  Program slow = Pipeline();
  slow.Runs(5000, 5010).call().end += 200 * kMicrosecond;
  EXPECT_THAT(Check(slow).message, Says("launch_latency_us: 5 -> 105", "span_us: 910 -> 4910"));
}

TEST_F(Baselines, OtherModelHasItsStructureCheckedAndItsTimingReportedUnchecked) {
  Update(Pipeline());
  Program other = Pipeline(true, 100, 800);
  other.model = "Model B";
  testing::internal::CaptureStdout();
  EXPECT_EQ(Check(other).outcome, "passed");
  EXPECT_THAT(testing::internal::GetCapturedStdout(), Says("Timing is unchecked", "Model B"));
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
  EXPECT_THAT(MessageOf([] { Check(Pipeline(), 0); }), Says("baseline_test.cpp:", "no timed pass"));
  Program lossy = Pipeline();
  lossy.pass.gaps.push_back({GapKind::kRecords, "CUPTI lost 1"});
  EXPECT_THAT(MessageOf([&] { Update(lossy); }), Says("CUPTI lost 1"));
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
  EXPECT_THAT(error_with("  \"structure\"", "<<<<<<< HEAD\n  \"structure\""),
              Says(file_, "merge conflict at line 5"));
  EXPECT_THAT(error_with("\"version\": 1", "\"version\": 99"), Says("has version 99", "Upgrade"));
  EXPECT_THAT(error_with("\"finish\": 1", "\"finish\": \"1\""),
              Says("/structure/kernels/finish should be a whole number"));
  EXPECT_THAT(error_with("\"edges\"", "\"egdes\""), Says("/structure/egdes is not a known key"));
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

TEST(BaselineNames, AreSafeAndDistinct) {
  EXPECT_EQ(BaselineFileName("Sizes/Sum", "Works/4", ""), "Sizes-Sum.Works-4.json");
  EXPECT_EQ(BaselineFileName("S", "T", "../a b-c"), "S.T.%2E%2E%2Fa%20b-c.json");
}

}  // namespace
