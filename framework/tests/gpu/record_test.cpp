// `gpuexpect record` on programs that know nothing of it.
#include <csignal>

#include "support/baselines.h"

namespace {

namespace fs = std::filesystem;
using testing::Not;
using Words = std::vector<std::string>;

class Recorder : public testing::Test {
 protected:
  [[nodiscard]] CommandResult Record(Words options, const Words& program) const {
    options.insert(options.begin(), {"record", "-o", trace_});
    options.emplace_back("--");
    options.insert(options.end(), program.begin(), program.end());
    return Gpuexpect(options);
  }
  // The output, after "exit N: ".
  [[nodiscard]] std::string Check(Words options) const {
    options.insert(options.begin(), {"check", trace_});
    const CommandResult result = Gpuexpect(options);
    return "exit " + std::to_string(result.status) + ": " + result.output;
  }
  [[nodiscard]] std::string Summary() const { return Gpuexpect({"summary", trace_}).output; }

  const Words hold_{"--hold", "step", "--skip", "1"};
  WithoutSettings without_settings_;
  TemporaryFolder folder_;
  std::string trace_ = folder_ / "run.json";
};

GPU_TEST_F(Recorder, WritesThroughAPipeAndALink) {
  const CommandResult piped = RunCommand(
      {"sh", "-c", R"("$0" record -o /dev/fd/3 -- "$1" 3>&1 >/dev/null | "$0" summary /dev/stdin)",
       GPUEXPECT_COMMAND, PLAIN_PROGRAM});
  EXPECT_THAT(piped.output, Says("scale"));
  fs::create_symlink("real.json", trace_);
  EXPECT_EQ(Record({}, {PLAIN_PROGRAM}).status, 0);
  EXPECT_TRUE(fs::is_symlink(trace_));
  EXPECT_THAT(Summary(), Says("scale"));
}

GPU_TEST_F(Recorder, PassesOnOutputAndStatusAndRecordsWorkRangesAndOrder) {
  const CommandResult result = Record({}, {PLAIN_PROGRAM, "fail", "fork", "reset"});
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.output, Says("right: 1\n", "gpuexpect: wrote"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);

  const ge::Recording run = ge::Recording::Load(trace_);
  EXPECT_THAT(run, ge::Count(ge::Kernels("scale*").In("main <b>\"&\n").On("compute"), 24));
  EXPECT_THAT(run.In("step", 1), ge::HappensBefore(ge::Kernels("produce"), ge::Kernels("consume")));
  EXPECT_THAT(run.In("step", 2), ge::Independent(ge::Kernels("left"), ge::Kernels("right")));
  EXPECT_THAT(run.In("step", 2), ge::IsAsync());
  EXPECT_THAT(
      Check({"--in", "step", "--async", "--min-overlap", "copies", "kernels:scale*", "0.7"}),
      Says("exit 1", "waits once", "cudaFree at cuda_handles.h:", "inferred from the timeline",
           "ok     overlap"));
}

GPU_TEST_F(Recorder, HeldRangeIsAProofAfterTheSkippedOccurrences) {
  EXPECT_THAT(Record(hold_, {PLAIN_PROGRAM}).output, Says("right: 1"));
  for (const Words& options : {Words{"--async"}, Words{"--async", "--in", "step"}}) {
    EXPECT_THAT(Check(options),
                testing::AllOf(Says("exit 0", "never waits"), Not(Says("inferred"))));
  }
  EXPECT_THAT(Check({"--min-overlap", "copies", "kernels", "0.1"}),
              Says("exit 2", "without --hold"));
}

GPU_TEST_F(Recorder, HeldRangeShowsWaitsThatNoCallAnnounces) {
  EXPECT_THAT(Record(hold_, {PLAIN_PROGRAM, "pageable", "free"}).output, Says("right: 1"));
  EXPECT_THAT(
      Check({"--async"}),
      Says("exit 1", "16 times: cudaMemcpyAsync at chunked_pipeline.cu:", "twice: cudaFree"));
}

GPU_TEST_F(Recorder, RangeThatWasNeverHeldCannotBeJudged) {
  EXPECT_EQ(Record({"--hold", "stpe"}, {PLAIN_PROGRAM}).status, 0);
  EXPECT_THAT(Check({"--async"}), Says("exit 2", "nothing was held", "\"step\""));
}

GPU_TEST_F(Recorder, CrashKeepsWhatThereWasMarkedIncomplete) {
  EXPECT_EQ(Record({}, {PLAIN_PROGRAM, "abort"}).status, 128 + SIGABRT);
  EXPECT_THAT(Summary(), Says("36 kernels", "incomplete: the program died of signal 6"));
  EXPECT_THAT(Check({"--before", "kernels:produce", "kernels:right"}),
              Says("exit 2", "incomplete"));

  EXPECT_EQ(Record({}, {PLAIN_PROGRAM, "kill"}).status, 128 + SIGKILL);
  EXPECT_THAT(Summary(),
              Says("36 kernels", "incomplete: the program is still running, was killed"));
}

GPU_TEST_F(Recorder, EachChildAndRankHasItsOwnTrace) {
  const char* script =
      R"(export WORLD_SIZE=2; RANK=0 "$0" & RANK=1 "$0" & "$0" & "$0" & "$1" gpus & wait)";
  EXPECT_EQ(Record({}, {"sh", "-c", script, PLAIN_PROGRAM, GPUEXPECT_COMMAND}).status, 0);
  Words names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_.path())) {
    names.push_back(entry.path().filename());
    EXPECT_THAT(ge::Recording::Load(entry.path()), ge::Count(ge::Kernels(), 36));
  }
  const auto by_process = testing::MatchesRegex("run\\.[0-9]+\\.json");
  EXPECT_THAT(names, testing::UnorderedElementsAre("run.rank0.json", "run.rank1.json", by_process,
                                                   by_process));
}

GPU_TEST_F(Recorder, TestCommandRecordsChecksAndKeepsABaseline) {
  const auto test = [&](const char* word) {
    return Gpuexpect({"test", "-o", trace_, "--in", "step", "--baseline", folder_ / "steps.json",
                      "--ignore", "*", "--", PLAIN_PROGRAM, word});
  };
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    EXPECT_EQ(test("").status, 0);
  }
  EXPECT_EQ(test("").status, 0);
  const CommandResult changed = test("free");
  EXPECT_EQ(changed.status, 1);
  EXPECT_THAT(changed.output, Says("+ cudaMalloc: 1 -> 3", "gpuexpect report"));
}

GPU_TEST_F(Recorder, TrivialCallsAreLeftOutUnlessTheyAreAskedFor) {
  const Words no_checks{"--max", "calls:cudaGetLastError", "0"};
  EXPECT_EQ(Record({}, {PLAIN_PROGRAM}).status, 0);
  EXPECT_THAT(Check(no_checks), Says("exit 2", "--all-calls"));
  EXPECT_THAT(Check({"--baseline", folder_ / "all.json", "--update"}), Says("exit 0"));
  EXPECT_EQ(Record({"--all-calls"}, {PLAIN_PROGRAM}).status, 0);
  EXPECT_THAT(Check(no_checks), Says("exit 1", "cudaGetLastError at "));
  EXPECT_THAT(Check({"--baseline", folder_ / "all.json", "--ignore", "*"}), Says("exit 0"));
}

GPU_TEST_F(Recorder, OnlyKeepsTheWorkOfItsRange) {
  EXPECT_EQ(Record({"--only", "chunk"}, {PLAIN_PROGRAM}).status, 0);
  const ge::Recording run = ge::Recording::Load(trace_);
  EXPECT_THAT(run, ge::Count(ge::Kernels(), 24));
  EXPECT_THAT(run, ge::Count(ge::Kernels("scale*").In("chunk"), 24));
  EXPECT_THAT(ReadFile(trace_), Not(Says("produce")));
  EXPECT_THAT(run, ge::IsAsync());
}

GPU_TEST_F(Recorder, EachStepIsCalibratedAndTestNeedsNoOutput) {
  const std::string baseline = folder_ / "step.json";
  const CommandResult result = Gpuexpect({"test", "--each", "step", "--max", "kernels", "12",
                                          "--baseline", baseline, "--update", "--", PLAIN_PROGRAM});
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.output, Says("it holds in 3 steps", "leaves out 1 of 3 steps"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
  EXPECT_THAT(ReadFile(baseline),
              testing::AllOf(Says("gpu_mhz", "reference_launch_us", "host_time_us"),
                             Not(Says("gpuexpect_"))));
}

class PythonRecorder : public Recorder {
 protected:
  static Words Script(const std::string& name, Words arguments = {}) {
    arguments.insert(arguments.begin(),
                     {"python3", SOURCE_FOLDER "/kernels_under_test/python/" + name + ".py"});
    return arguments;
  }
  static bool Has(const std::string& package) {
    return RunCommand({"python3", "-c",
                       "import importlib.util as u; assert u.find_spec('" + package + "')"})
               .status == 0;
  }

  const Words overlap_{"--in", "epoch", "--min-overlap", "copies:h2d", "kernels", "0.7"};
};

class PyTorch : public PythonRecorder {
  void SetUp() override {
    if (!Has("torch")) GTEST_SKIP() << "PyTorch is not installed";
  }
};

GPU_TEST_F(PyTorch, TrainingStepIsAsynchronous) {
  EXPECT_THAT(Record(hold_, Script("training_loop")).output, Says("total loss"));
  EXPECT_THAT(Check({"--async"}),
              testing::AllOf(Says("exit 0", "never waits"), Not(Says("inferred"))));
}

GPU_TEST_F(PyTorch, TrainingStepMatchesTheBaselineOfAnotherProcess) {
  const std::string file = folder_ / "step.json";
  EXPECT_EQ(Record({}, Script("training_loop")).status, 0);
  EXPECT_THAT(Check({"--in", "step", "--baseline", file, "--update"}), Says("exit 0"));
  EXPECT_EQ(Record({}, Script("training_loop")).status, 0);
  EXPECT_THAT(Check({"--in", "step", "--baseline", file, "--ignore", "*"}),
              Says("exit 0", "matches"));
}

GPU_TEST_F(PyTorch, ItemIsAWaitOnItsLineOfPython) {
  EXPECT_THAT(Record(hold_, Script("training_loop", {"--read-loss"})).output, Says("total loss"));
  EXPECT_THAT(Check({"--async"}),
              Says("exit 1", "3 times: ", " at training_loop.py:21 in train()", ".item()"));
}

GPU_TEST_F(PyTorch, StepOf50000LaunchesIsProved) {
  EXPECT_EQ(Record(hold_, Script("long_step", {"50000"})).status, 0);
  EXPECT_THAT(Check({"--async"}), Says("exit 0", "never waits", "Note: the launch queue filled"));
}

GPU_TEST_F(PyTorch, RangeCoversTheBackwardPass) {
  EXPECT_EQ(Record({}, Script("long_step", {"1", "--read-in-backward"})).status, 0);
  EXPECT_THAT(Check({"--async", "--in", "step"}), Says("exit 1", "for the backward pass"));
}

GPU_TEST_F(PyTorch, PrefetchingOverlaps) {
  EXPECT_EQ(Record({}, Script("prefetch_loop")).status, 0);
  EXPECT_THAT(Check(overlap_), Says("exit 0"));
}

GPU_TEST_F(PyTorch, SerialTwinDoesNot) {
  EXPECT_EQ(Record({}, Script("prefetch_loop", {"--serial"})).status, 0);
  EXPECT_THAT(Check(overlap_), Says("exit 1", "FAILED overlap", "ordered"));
}

GPU_TEST_F(PyTorch, ItsOwnProfilersTraceIsRead) {
  EXPECT_EQ(RunCommand(Script("prefetch_loop", {"--profile", trace_})).status, 0);
  EXPECT_THAT(Check(overlap_), Says("exit 0"));
  EXPECT_THAT(Check({"--async"}), Says("exit 1", "cudaDeviceSynchronize", "inferred"));
}

GPU_TEST_F(PythonRecorder, CuPyIsRecordedAndHeld) {
  if (!Has("cupy")) GTEST_SKIP() << "CuPy is not installed";
  EXPECT_THAT(Record(hold_, Script("cupy_steps")).output, Says("result 1.0"));
  EXPECT_THAT(Check({"--async", "--before", "kernels:halve*", "copies:d2h"}), Says("exit 0"));
  EXPECT_THAT(Summary(), Says("4 kernels, 1 copy"));
}

}  // namespace
