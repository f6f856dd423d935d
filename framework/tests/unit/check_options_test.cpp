// --allow, --max, --each and several traces, on handwritten traces of whole programs.
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using testing::AllOf;
using testing::Not;
using Words = std::vector<std::string>;

class CheckOptions : public ProgramTest {
 protected:
  [[nodiscard]] std::string Saved(const std::string& name) const {
    ge::detail::Trace trace = p_.ToTrace(0);
    trace.passes.front().kind = ge::detail::PassKind::kProgram;
    Program::AsRecording(std::move(trace)).Save(folder_ / name);
    return folder_ / name;
  }
  // The output, after "exit N: ".
  [[nodiscard]] std::string Check(Words options) const {
    options.insert(options.begin(), {"check", Saved("run.json")});
    const CommandResult result = Gpuexpect(options);
    return "exit " + std::to_string(result.status) + ": " + result.output;
  }

  // Starts the program again, with 20 steps that each launch one kernel and wait for it.
  void RunSteps(Nanos kernel_us, bool calibrated = true, Nanos host_us = 20) {
    p_.pass.calls.clear();
    p_.pass.ops.clear();
    p_.pass.ranges.clear();
    p_.pass.calibrations.clear();
    for (Nanos step = 0; step < 20; ++step) {
      const Nanos start = step * 100 * kMillisecond;
      const Nanos launch = start + kMillisecond + (host_us * kMicrosecond);
      const Nanos done = launch + ((10 + kernel_us + (step % 3)) * kMicrosecond);
      p_.PushRange("step");
      if (step == 0) {
        p_.Memset(a_).call().start = launch;
        p_.call().end = launch;
      }
      p_.Launch("k", a_).call().start = launch;
      p_.call().end = launch + (5 * kMicrosecond);
      p_.pass.ops.back().start = launch + (10 * kMicrosecond);
      p_.pass.ops.back().end = done;
      p_.Sync(a_).call().start = launch + (6 * kMicrosecond);
      p_.call().end = done + kMicrosecond;
      p_.PopRange().pass.ranges.back().start = start + (calibrated ? 0 : kMillisecond);
      p_.pass.ranges.back().end = done + (2 * kMicrosecond);
      if (calibrated) p_.pass.calibrations.push_back({start + kMillisecond, CalmConditions(0)});
    }
  }

  const WithoutSettings without_settings_;
  const TemporaryFolder folder_;
  const std::string baseline_ = folder_ / "baseline.json";
};

TEST_F(CheckOptions, AllowByCallFunctionOrFileWithOrWithoutACount) {
  for (int round = 0; round < 2; ++round)
    p_.Launch("k", a_).Sync(a_).Under({{"/env/amp/scaler.cu", 3, "amp::Step()", "app", 0}});
  for (const char* enough : {"call:cuda*Synchronize", "call:cudaStreamSynchronize=2",
                             "in:amp::Step", "file:scaler.cu", "file:*/amp/*=2", "file:/env/*"}) {
    ExpectNextApproved(Check({"--async", "--allow", enough}));
  }
  for (const char* too_little : {"call:cudaFree", "in:amp::Step=1", "file:caler.cu", "file:amp"}) {
    ExpectNextApproved(Check({"--async", "--allow", too_little}));
  }
  EXPECT_THAT(Check({"--async", "--allow", "in:Step=1", "--allow", "file:scaler.cu=1"}),
              Says("exit 0"));
  for (const char* wrong : {"cudaFree", "call:", "line:a", "call:cudaFree=-1", "file:a.py="})
    ExpectNextApproved(Check({"--async", "--allow", wrong}));
  EXPECT_THAT(Check({"--allow", "call:*"}), Says("exit 2", "--async"));
}

TEST_F(CheckOptions, MaxCountsWorkOrCalls) {
  p_.Launch("k", a_).Launch("k", a_).Allocate(0, 64);
  EXPECT_THAT(Check({"--max", "kernels", "2", "--max", "copies", "0"}), Says("exit 0"));
  ExpectNextApproved(Check({"--max", "kernels:k", "1"}));
  ExpectNextApproved(Check({"--max", "allocations", "0"}));
  EXPECT_THAT(Check({"--max", "calls:cudaLaunch*", "1"}), Says("exit 1"));
  for (const char* wrong : {"-1", "1.5", "", "99999999999999999999"})
    EXPECT_THAT(Check({"--max", "kernels", wrong}), Says("exit 2")) << wrong;
  ExpectNextApproved(Check({"--max", "kernel", "1"}));
}

TEST_F(CheckOptions, PoolsHideLeaksInATraceOfPythonWhoeverAsks) {
  p_.Launch("k", a_);
  EXPECT_THAT(Check({"--no-leaks"}), Says("exit 0"));
  p_.Under({{"train.py", 3, "step", ge::detail::kPythonModule, 0}});
  ExpectApproved(Check({"--no-leaks"}));
}

TEST_F(CheckOptions, CallsThatTheTraceLeavesOutCannotBeCounted) {
  p_.Launch("k", a_).pass.gaps.push_back({Evidence::kTrivialCalls, "they are left out"});
  for (const char* calls : {"calls", "calls:cudaGet*"})
    ExpectNextApproved(Check({"--max", calls, "9"}));
  EXPECT_THAT(Check({"--max", "calls:cudaMalloc*", "0", "--async"}), Says("exit 0"));
}

TEST_F(CheckOptions, MisspeltCallIsNotCountedAsNeverMade) {
  p_.Launch("k", a_);
  EXPECT_THAT(Check({"--max", "calls:cudaMemcpyAsync", "0"}), Says("exit 0"));
  ExpectApproved(Check({"--max", "calls:cudaMemcpyAsnyc", "0"}));
}

TEST_F(CheckOptions, UpdateWithSeveralTracesStoresTheFirstAndChecksTheRest) {
  p_.Launch("k", a_);
  const std::string first = Saved("first.json");
  p_.Launch("another", a_);
  const std::string baseline = first + ".baseline";
  EXPECT_EQ(
      Gpuexpect({"check", first, Saved("second.json"), "--baseline", baseline, "--update"}).status,
      1);
  EXPECT_EQ(Gpuexpect({"check", first, "--baseline", baseline}).status, 0);
}

TEST_F(CheckOptions, EachOfSeveralTracesIsCheckedWhateverTheOthersGive) {
  p_.Launch("k", a_);
  const std::string good = Saved("good.json");
  p_.Sync(a_);
  EXPECT_THAT(Check({good, "--async"}),
              testing::ContainsRegex("exit 1: == .*run.json\nFAILED.*== .*good.json\nok"));
  ExpectApproved(Check({folder_ / "absent.json", good, "--async"}));
}

TEST_F(CheckOptions, UnderEachACountIsForOneStep) {
  RunSteps(5000);
  ExpectNextApproved(
      Check({"--each", "step", "--max", "kernels", "1", "--async", "--allow", "call:*=1"}));
  ExpectNextApproved(Check({"--each", "step", "--max", "memsets", "0"}));
  ExpectNextApproved(Check({"--each", "step", "--async"}));
  ExpectNextApproved(Check({"--each", "stpe", "--async"}));
  EXPECT_THAT(Check({"--each", "step", "--in", "step", "--async"}), Says("exit 2"));
}

TEST_F(CheckOptions, UnderEachABaselineIsOfOneStepAndEachIsASample) {
  for (const bool calibrated : {true, false}) {
    const auto check = [&](Nanos kernel_us, Nanos host_us) {
      RunSteps(kernel_us, calibrated, host_us);
      return Check({"--each", "step", "--baseline", baseline_});
    };
    std::filesystem::remove(baseline_);
    RunSteps(5000, calibrated);
    ExpectNextApproved(Check({"--each", "step", "--baseline", baseline_, "--update"}));
    EXPECT_THAT(ReadFile(baseline_),
                AllOf(Says("\"k\": 1", "\"typical\": 5001"), Not(Says("memset"))));
    EXPECT_THAT(check(5020, 20), Says("exit 0"));
    ExpectNextApproved(check(5250, 20));
    ExpectNextApproved(check(5000, 9000));
    EXPECT_THAT(check(5170, 20), Says(calibrated ? "exit 1" : "clock was not measured"));
  }
}

TEST_F(CheckOptions, FirstStepsThatDifferAreNotTimedAndSkipLeavesThemOutOfEveryCheck) {
  // Each step also makes another number of calls, so that none does the usual work.
  const auto step = [&](int number, int reductions) {
    const Nanos start_us = Nanos{1000} * (number + 1);
    p_.PushRange("step").Launch("backward", a_).Runs(start_us, start_us + 100);
    for (int at = 0; at < reductions; ++at)
      p_.Launch("ncclDevKernel_AllReduce", b_).Runs(start_us, start_us + 50);
    for (int at = 0; at < number % 4; ++at) p_.Call("cudaEventCreateWithFlags");
    if (number < 3) p_.Sync(a_);
    p_.PopRange();
  };
  const auto check = [&](Words more) {
    more.insert(more.begin(), {"--each", "step"});
    return Check(more);
  };
  const Words overlap{"--min-overlap", "collectives", "kernels:!nccl*", "0.9"};
  for (int number = 0; number < 12; ++number) step(number, number < 2 ? 3 + number : 2);
  EXPECT_THAT(check(overlap), Says("exit 0", "leaves out 2 of 12 steps"));
  EXPECT_THAT(check({"--max", "collectives", "2"}), Says("exit 1", "in step 1 of 12"));
  EXPECT_THAT(check({"--skip", "2", "--max", "collectives", "2"}), Says("exit 0", "in 10 steps"));
  EXPECT_THAT(check({"--skip", "2", "--async"}), Says("exit 1", "waits once"));
  EXPECT_THAT(check({"--skip", "3", "--async"}), Says("exit 0"));
  EXPECT_THAT(check({"--skip", "12", "--async"}), Says("exit 2", "left out every occurrence"));
  EXPECT_THAT(Check({"--skip", "1", "--async"}), Says("exit 2", "--skip requires --each"));
  step(12, 5);
  EXPECT_THAT(check(overlap),
              AllOf(Says("exit 2", "timed step 11", "--skip"), Not(Says("Warmup"))));
}

class RareSteps : public CheckOptions {
 protected:
  // Starts the program again, with 20 steps of which those named do `more` after their launch.
  void RunWith(const std::set<int>& rare, const std::function<void()>& more) {
    p_.pass.calls.clear();
    p_.pass.ops.clear();
    p_.pass.ranges.clear();
    p_.pass.stalls.clear();
    for (int step = 0; step < 20; ++step) {
      p_.PushRange("step").Launch("k", a_);
      if (rare.count(step) != 0) more();
      p_.PopRange();
    }
  }
  [[nodiscard]] std::string CheckBaseline(Words options = {}) const {
    options.insert(options.end(), {"--each", "step", "--baseline", baseline_});
    return Check(options);
  }
};

TEST_F(RareSteps, NewWorkOrANewWaitFailsTheBaselineWithItsLine) {
  RunWith({}, nullptr);
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  EXPECT_THAT(ReadFile(baseline_), Not(Says("other_steps")));
  RunWith({9, 19}, [&] { p_.Sync(a_); });
  ExpectNextApproved(CheckBaseline());
  RunWith({1}, [&] { p_.Launch("k", a_).Allocate(0, 64); });
  ExpectNextApproved(CheckBaseline());
}

TEST_F(RareSteps, WorkThatTheBaselineHasPassesButNotMoreOfIt) {
  const auto log = [&] { p_.Launch("norm", a_); };
  RunWith({9, 19}, log);
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  RunWith({5, 15}, log);
  ExpectNextApproved(CheckBaseline());
  RunWith({5, 10, 15}, log);
  ExpectNextApproved(CheckBaseline());
  for (const char* entries : {"other_steps *", "kernels norm"})
    EXPECT_THAT(CheckBaseline({"--ignore-structure", entries}), Says("exit 0")) << entries;
}

TEST_F(RareSteps, KernelMayNotMoveToTheLegacyStream) {
  const Index legacy = p_.AddStream("", StreamKind::kLegacy);
  RunWith({9, 19}, [&] { p_.Launch("norm", a_); });
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  RunWith({9, 19}, [&] { p_.Launch("norm", legacy); });
  EXPECT_THAT(CheckBaseline(), Says("exit 1", "norm moved to the legacy default stream"));
}

TEST_F(RareSteps, OnlyTheProgramsFirstStepIsAWarmUp) {
  RunWith({}, nullptr);
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  RunWith({0}, [&] { p_.Launch("autotuned", a_).Sync(a_); });
  EXPECT_THAT(CheckBaseline(), Says("exit 0"));
  RunWith({1}, [&] { p_.Sync(a_); });
  p_.pass.calls.front().holding = ge::detail::Holding::kSkipped;
  ExpectApproved(CheckBaseline());
}

TEST_F(RareSteps, CopyOfOneSizeToOtherMemoryIsOtherWork) {
  std::set<int> all;
  for (int step = 0; step < 20; ++step) all.insert(step);
  RunWith(all, [&] { p_.Download(a_, MemoryKind::kPinned); });
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  p_.pass.ops.at(11).destination = MemoryKind::kPageable;
  ExpectApproved(CheckBaseline());
}

TEST_F(RareSteps, HeldStepThatSpinsHasNoCallToShowForIt) {
  const auto hold = [&] {
    for (ge::detail::Call& call : p_.pass.calls) call.holding = ge::detail::Holding::kHeld;
  };
  RunWith({}, nullptr);
  hold();
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  RunWith({7}, [&] { p_.Stalls(StallPlace::kAfterCall, kMicrosecond); });
  p_.stall().released = p_.pass.ranges.at(7).end - 1;
  p_.stall().resumed = p_.stall().released + kMillisecond;
  hold();
  ExpectApproved(CheckBaseline());
}

TEST_F(RareSteps, UnknownCallInOneOfThemCannotBeJudged) {
  RunWith({}, nullptr);
  ASSERT_THAT(CheckBaseline({"--update"}), Says("exit 0"));
  RunWith({7}, [&] { p_.Call("cuTeleportAsync"); });
  ExpectApproved(CheckBaseline());
}

TEST_F(CheckOptions, IncompleteTraceIsTheCauseOfAMissingRange) {
  p_.Launch("k", a_).pass.gaps.push_back({Evidence::kEnd, "the program was killed"});
  for (const char* option : {"--in", "--each"})
    ExpectNextApproved(Check({option, "step", "--async"}));
}

TEST_F(CheckOptions, SummaryHasEachKernelsTime) {
  p_.Launch("void k<int>(int*)", a_).Runs(10, 30).Launch("void k<int>(int*)", a_).Runs(40, 45);
  EXPECT_EQ(
      nlohmann::json::parse(Gpuexpect({"summary", Saved("run.json"), "--json"}).output)["kernels"],
      nlohmann::json::parse(R"x([{"name": "void k<int>(int*)", "launches": 2, "time_us": 25}])x"));
}

}  // namespace
