// Changes of structure: what is still compared, what is harmless, and what a test can allow.
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"

namespace {

using ge::BaselineOptions;
using testing::ContainsRegex;
using testing::Not;

// Each iteration is a kernel of 100 us.
Program Solver(int iterations, const std::string& kernel = "jacobi", Nanos kernel_us = 100) {
  Program p;
  p.pass.conditions = CalmConditions(10 * kMicrosecond * iterations);
  const Index stream = p.AddStream("A");
  for (int at = 0; at < iterations; ++at)
    p.Launch(kernel, stream).Runs(50 + (at * kernel_us), 50 + ((at + 1) * kernel_us));
  return p;
}

class Structure : public BaselineTest {
 protected:
  Structure() { Update(Solver(100).Run(10)); }

  static Reported Check(const Program& program, const BaselineOptions& options = {}) {
    return BaselineTest::Check(program.Run(10), options);
  }
  void StartFrom(const Program& program) const {
    std::filesystem::remove(file_);
    Update(program.Run(10));
  }
};

TEST_F(Structure, SlowKernelIsShownBeforeANewCallAndAcceptRepeatsIt) {
  const auto slowdown =
      ContainsRegex("kernel_time_us jacobi +10000.0 +30000.0 .* regressed.*\\+ cudaEventCreate");
  EXPECT_THAT(Check(Solver(100, "jacobi", 300).Call("cudaEventCreate")).message, slowdown);
  EXPECT_THAT(Accept().output, slowdown);
}

TEST_F(Structure, AcceptListsBaselinesWithARegressionFirst) {
  Check(Solver(1), BaselineOptions().Name("a"));
  Check(Solver(100, "jacobi", 300));
  EXPECT_THAT(Accept().output, ContainsRegex("regressed.*\\.a\\.json"));
}

TEST_F(Structure, ReadingASettingIsHarmlessButASlowQueryIsNot) {
  EXPECT_EQ(Check(Solver(100).Call("cudaGetDevice").Call("cuCtxGetLimit")).outcome, "passed");
  ExpectApproved(Check(Solver(100).Call("cudaGetDeviceProperties")).message);
}

TEST_F(Structure, OtherKernelIsJudgedByTheTotalGpuTime) {
  const auto any_kernel = BaselineOptions().IgnoreStructure("kernels *");
  ExpectApproved(Check(Solver(100, "tuned")).message);
  EXPECT_EQ(Check(Solver(100, "tuned"), any_kernel).outcome, "passed");
  EXPECT_THAT(Check(Solver(100, "tuned", 106), any_kernel).message,
              ContainsRegex("gpu_time_us .* regressed"));
  EXPECT_THAT(Check(Solver(200), any_kernel).message, ContainsRegex("gpu_time_us .* regressed"));
}

TEST_F(Structure, CountToleranceCoversAKernelsCallsAndItsTimeButNoMore) {
  const auto tenth = BaselineOptions().CountTolerance("kernels jacobi*", 0.1);
  ExpectNextApproved(Check(Solver(101), BaselineOptions().Ignore("*")).message);
  for (const int iterations : {90, 101, 110})
    ExpectNextApproved(Check(Solver(iterations), tenth).message);
  EXPECT_EQ(Check(Solver(111), tenth).outcome, "failed");
  EXPECT_EQ(Check(Solver(101).Launch("other", 0), tenth).outcome, "failed");
  EXPECT_THAT(Check(Solver(105, "jacobi", 105), tenth).message,
              ContainsRegex("kernel_time_us jacobi .* regressed"));
}

TEST_F(Structure, NewWaitOrSlowerKernelIsOfferedNoOption) {
  EXPECT_THAT(Check(Solver(101, "jacobi", 110)).message, Not(Says("BaselineOptions")));
  EXPECT_THAT(Check(Solver(101).Sync(0)).message, Not(Says("BaselineOptions")));
}

TEST_F(Structure, CandidatesThatDifferWithinTheirRulesArePooled) {
  const ScopedVariable collect("GPUEXPECT_COLLECT", "1");
  for (const int iterations : {99, 100, 101})
    Check(Solver(iterations), BaselineOptions().CountTolerance("*", 0.1));
  EXPECT_THAT(Accept().output, Says("3 processes"));
}

TEST_F(Structure, CommandHasTheSameOptionsAndNamesThem) {
  Solver(101).Run(10).Save(folder_ / "run.json");
  const auto check = [&](std::vector<std::string> options) {
    options.insert(options.begin(), {"check", folder_ / "run.json", "--baseline", file_});
    return Gpuexpect(options);
  };
  ExpectNextApproved(check({}).output);
  EXPECT_EQ(check({"--count-tolerance", "kernels jacobi", "0.05"}).status, 0);
  EXPECT_EQ(check({"--ignore-structure", "*"}).status, 0);
  EXPECT_EQ(check({"--ignore-structure", "calls *"}).status, 1);
  EXPECT_EQ(check({"--count-tolerance", "*", ""}).status, 2);
  ExpectNextApproved(check({"--ignore-structure", "jacobi"}).output);
}

TEST_F(Structure, LambdaKeepsItsNameWhenItsFunctionGainsAParameter) {
  const auto each = [](const std::string& parameters) {
    return Solver(1, "void each<lib::Scale(" + parameters + ") const::{lambda(int)#1}>(int)");
  };
  StartFrom(each("float*"));
  EXPECT_EQ(Check(each("float*, void (*)(int)")).outcome, "passed");

  WriteFile(file_, R"x({
    "format": "gpuexpect baseline", "version": 4, "structure_from": "Model A", "overrides": {},
    "structure": {"kernels": {"each<lib::Scale(float*) const::{lambda(int)#1}>": 1},
                  "calls": {"cudaGetDevice": 1, "cudaLaunchKernel": 1}, "transfers": {}, "bytes": {},
                  "queries": [], "waits": {}, "edges": {}},
    "kernels": {}, "memory": {}, "measurements": {}})x");
  const Reported old_file = BaselineTest::Check(each("float*").Call("cudaGetDevice").Run(0));
  EXPECT_EQ(old_file.outcome, "passed") << old_file.message;
}

TEST_F(Structure, KernelWithALambdaInsideALambdaMatchesItsOwnBaseline) {
  const Program nested =
      Solver(1, "void each<Sum(int)::{lambda()#3}::operator()() const::{lambda(float)#1}>(int)");
  StartFrom(nested);
  ExpectApproved(Check(nested).message);
}

TEST_F(Structure, MoreRegistersPassWithANoteUnlessTheyCostOccupancyOrSpill) {
  const auto with = [](std::uint32_t registers, double occupancy, std::uint32_t local_bytes) {
    Program p = Solver(1);
    p.pass.ops[0].resources = {registers, 0, 0, local_bytes, occupancy};
    p.pass.ops[0].local_bytes_known = true;
    return p;
  };
  StartFrom(with(16, 1, 0));
  const Reported harmless = Check(with(32, 1, 0));
  EXPECT_EQ(harmless.outcome, "passed");
  ExpectApproved(harmless.message);
  EXPECT_EQ(Check(with(32, 1, 0), BaselineOptions().Tolerance("registers *", 0.1)).outcome,
            "failed");
  for (const Program& worse : {with(64, 0.5, 0), with(32, 1, 8)})
    EXPECT_THAT(Check(worse).message, ContainsRegex("registers jacobi[^\n]* regressed"));
}

TEST_F(Structure, PriorityAndEventFlagsCountWhereBothSidesKnowThem) {
  const auto with = [](int priority, std::uint32_t flags) {
    Program p = Solver(1).Record(0, 0);
    p.pass.streams[0].priority = priority;
    p.call().event_flags = flags;
    return p;
  };
  StartFrom(with(-5, 2));
  ExpectNextApproved(Check(with(0, 2)).message);
  ExpectNextApproved(Check(with(-5, 0)).message);
  Program unknown = with(0, kNone);
  unknown.pass.collected.Remove(Evidence::kPriorities);
  ExpectNextApproved(Check(unknown).message);

  StartFrom(unknown);
  const Reported reported = Check(with(-5, 2));
  EXPECT_EQ(reported.outcome, "passed");
  ExpectNextApproved(reported.message);
}

TEST_F(Structure, WaitThatDependsOnAProgramsTimelineIsNoPartOfIt) {
  const auto program = [](Nanos kernel_ends_us) {
    Program p;
    p.Launch("k", p.AddStream("A")).Runs(1, kernel_ends_us).Call("cudaFree").call().end =
        200 * kMicrosecond;
    ge::detail::Trace trace = p.ToTrace(0);
    trace.passes[0].kind = ge::detail::PassKind::kProgram;
    return Program::AsRecording(trace);
  };
  std::filesystem::remove(file_);
  Update(program(2));
  EXPECT_EQ(BaselineTest::Check(program(199), BaselineOptions().Ignore("*")).outcome, "passed");
}

TEST_F(Structure, WorkThatVariesBetweenPassesLeavesTheRestJudged) {
  const auto varying = [](Nanos kernel_us) {
    ge::detail::Trace trace = Solver(1, "fixed", kernel_us).Upload(0).ToTrace(10);
    for (std::size_t at = 0; at < trace.passes.size(); ++at) trace.passes[at].ops[1].bytes += at;
    return Program::AsRecording(trace);
  };
  EXPECT_EQ(varying(100).KernelTime(ge::Kernels("fixed")), std::chrono::microseconds(100));
  ExpectApproved(MessageOf([&] { varying(100).Span(); }));
  Update(varying(100));
  EXPECT_THAT(BaselineTest::Check(varying(110)).message,
              ContainsRegex("kernel_time_us fixed .* regressed"));
}

}  // namespace
