// Resources, counters and samples, on handwritten traces and on recordings from a real GPU.

#include "support/approved.h"
#include "support/measured_run.h"
#include "support/reports.h"

namespace {

namespace gx = gpuexpect::experimental;
using ge::Kernels;

using ge::detail::Name;
using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

constexpr const char* kScale = "void lib::scale<float>(float*)";

// Two launches of one kernel and one of another, with only a held pass.
class InsideKernels : public BaselineTest {
 protected:
  InsideKernels() {
    const Index stream = p_.AddStream("A");
    p_.Launch(kScale, stream).Launch(kScale, stream).Launch("sum(int*)", stream).Memset(stream);
    for (Index at = 0; at < 3; ++at) {
      ge::detail::Op& op = p_.pass.ops[at];
      op.shape = {{8, 2, 1}, {256, 1, 1}};
      op.resources = {32, 1024, 512, 0, 1.0};
      op.local_bytes_known = true;
      op.compiler = Name("13.0.88");
    }
  }

  void AddCounters(std::uint64_t instructions = 1000, Index run = 0) {
    p_.pass.counted = true;
    for (Index op = 0; op < 3; ++op)
      p_.pass.counters.push_back({op, run, instructions, 100 << 20, 200 << 20, 400, 100, 20, 1000,
                                  op == 0 ? 300U : 100U, op == 0 ? 0.9 : 0.5});
  }
  void AddSamples(int line, std::uint64_t count, const char* stall = "long_scoreboard") {
    p_.pass.sampled = true;
    p_.pass.samples.push_back({Name(kScale), Name(kScale),
                               Name(line > 0 ? folder_ / "scale.cu" : ""), line, Name(stall),
                               count});
  }
  void Refuse() {
    p_.pass.counted = true;
    p_.pass.counters.clear();
    p_.pass.gaps.push_back({Evidence::kProfiling, "it is for administrators. Run as root"});
  }
  [[nodiscard]] ge::Recording Run() const { return p_.Run(0); }
  ge::KernelResources& resources() { return p_.pass.ops[1].resources; }

  Program p_;
};

TEST_F(InsideKernels, EachResourceMatcherHoldsAndFails) {
  EXPECT_THAT(Run(),
              AllOf(ge::Registers(ge::Operations(), 32), ge::LocalMemory(Kernels(), 0),
                    ge::SharedMemory(Kernels(), 1536), ge::GridSize(Kernels(), 16),
                    ge::BlockSize(Kernels(), 256), ge::TheoreticalOccupancy(Kernels(), 1.0)));
  resources() = {72, 1024, 4096, 48, 0.375};
  p_.pass.ops[1].occupancy_limit = ge::detail::OccupancyLimit::kRegisters;
  ExpectNextApproved(FailureOf(Run(), ge::Registers(Kernels(), ge::AtMost(64))));
  ExpectNextApproved(FailureOf(Run(), ge::LocalMemory(Kernels(), 0)));
  ExpectNextApproved(FailureOf(Run(), ge::SharedMemory(Kernels(), ge::AtMost(2048))));
  ExpectNextApproved(FailureOf(Run(), ge::TheoreticalOccupancy(Kernels(), ge::AtLeast(0.5))));
  ExpectNextApproved(FailureOf(Run(), ge::GridSize(Kernels(), ge::AtLeast(132))));
  ExpectNextApproved(FailureOf(Run(), ge::BlockSize(Kernels(), 128)));
}

TEST_F(InsideKernels, MissingEvidenceCannotBeJudgedEvenUnderNot) {
  const auto reason = [&](const ge::RecordingMatcher& matcher) {
    return MessageOf([&] { FailureOf(Run(), Not(matcher)); });
  };
  p_.pass.ops[2].local_bytes_known = false;
  ExpectNextApproved(reason(ge::LocalMemory(Kernels(), 0)));
  ExpectNextApproved(reason(ge::Registers(ge::Memsets(), 0)));
  ExpectNextApproved(reason(gx::Instructions(Kernels(), 0)));
  ExpectNextApproved(reason(gx::HottestLine(Kernels(), 0)));
  AddCounters();
  p_.pass.counters.pop_back();
  ExpectNextApproved(reason(gx::Instructions(Kernels(), 0)));
  AddSamples(2, 100);
  ExpectNextApproved(reason(gx::HottestLine(Kernels(), 0)));
  AddSamples(3, 1000);
  ExpectNextApproved(reason(gx::HottestLine(Kernels().Nth(0), 0)));
  p_.pass.gaps.push_back({Evidence::kSamples, "the GPU dropped many"});
  ExpectNextApproved(reason(gx::HottestLine(Kernels(), 0)));
}

TEST_F(InsideKernels, CountersAreSummedOverLaunchesAndEachMatcherFails) {
  AddCounters(1000, 0);
  AddCounters(5000, 1);
  AddCounters(1100, 2);
  const gx::Counters counters = gx::CountersOf(Run(), Kernels("scale"));
  EXPECT_EQ(counters.instructions, 2200U);
  EXPECT_EQ(counters.dram_bytes, 200U << 20U);
  EXPECT_EQ(counters.l2_bytes, 400U << 20U);
  EXPECT_EQ(counters.sectors_per_request, 4);
  EXPECT_EQ(counters.bank_conflicts, 40U);
  EXPECT_DOUBLE_EQ(counters.achieved_occupancy, 0.8);
  for (const auto matcher : {&gx::Instructions, &gx::DramBytes, &gx::L2Bytes, &gx::BankConflicts})
    ExpectNextApproved(FailureOf(Run(), matcher(Kernels(), ge::AtMost(1), {})));
  ExpectNextApproved(FailureOf(Run(), gx::SectorsPerRequest(Kernels(), ge::AtMost(2))));
  ExpectNextApproved(FailureOf(Run(), gx::AchievedOccupancy(Kernels("sum"), ge::AtLeast(0.6))));
}

TEST_F(InsideKernels, CounterThatTheGpuLacksCostsOnlyItsOwnFigure) {
  AddCounters();
  for (ge::detail::LaunchCounters& launch : p_.pass.counters) {
    launch.dram_bytes = 0;
    launch.missing = 0b10;
  }
  EXPECT_THAT(gx::CountersOf(Run()).missing, testing::ElementsAre("dram_bytes"));
  ExpectApproved(MessageOf([&] { FailureOf(Run(), gx::DramBytes(Kernels(), 0)); }));
  EXPECT_THAT(Run(), gx::Instructions(Kernels(), 3000));
  Update(Run());
  EXPECT_THAT(ReadFile(file_), AllOf(Says("l2_bytes"), Not(Says("dram_bytes"))));
  EXPECT_EQ(Check(Run()).outcome, "passed");
}

TEST_F(InsideKernels, RefusedProfilingSkipsOrFailsWithTheRemedy) {
  AddCounters();
  Update(Run());
  Refuse();
  for (const bool required : {false, true}) {
    const ScopedVariable require("GPUEXPECT_REQUIRE_PROFILING", required ? "1" : "0");
    for (const Reported& reported :
         {ReportedBy([&] { EXPECT_THAT(Run(), Not(gx::DramBytes(Kernels(), 0))); }),
          Check(Run())}) {
      EXPECT_EQ(reported.outcome, required ? "failed" : "skipped");
      ExpectNextApproved(reported.message);
    }
  }
  EXPECT_THAT(Run(), ge::Registers(Kernels(), 32));
  resources().local_bytes_per_thread = 8;
  EXPECT_EQ(Check(Run()).outcome, "failed");
  Update(Run());
  EXPECT_THAT(ReadFile(file_), Says("\"local_bytes\": 8", "\"instructions\": 2000"));
}

TEST_F(InsideKernels, BaselineCatchesEachResourceAndNamesTheCompiler) {
  Update(Run());
  ExpectNextApproved(Check(Run()).message);
  p_.pass.ops[0].compiler = Name("13.1.80");
  ExpectNextApproved(Update(Run()));
  resources() = {40, 2048, 512, 88, 0.75};
  p_.pass.ops[1].shape.block = {16, 16, 1};
  const Reported reported = Check(Run());
  EXPECT_EQ(reported.outcome, "failed");
  for (const char* row :
       {"registers lib::scale<float> +32 +40", "local_bytes lib::scale<float> +0 +88",
        "shared_bytes lib::scale<float> +1536 +2560",
        "theoretical_occupancy lib::scale<float> +1 +0.75"})
    EXPECT_THAT(reported.message, ContainsRegex(row + std::string("[^\n]*regressed")));
  EXPECT_THAT(reported.message,
              AllOf(Says("2 x <<<(8, 2), 256>>> became 1 x <<<(8, 2), (16, 16)>>>, 1 x",
                         "launched at user.cu:1",
                         "compiler changed from 13.0.88 to 13.1.80, which is the likely cause",
                         "spilled registers"),
                    Not(Says("sum"))));
  EXPECT_EQ(Check(Run(), ge::BaselineOptions().Ignore("* scale")).outcome, "passed");
}

TEST_F(InsideKernels, CompilerIsNotBlamedForAKernelThatTookAnothersPlace) {
  Update(Run());
  ge::detail::Op& sum = p_.pass.ops[2];
  sum.name = Name("other_sum(int*)");
  sum.compiler = Name("12.3");
  sum.resources.local_bytes_per_thread = 120;
  EXPECT_THAT(Check(Run()).message,
              AllOf(Says("sum became other_sum", "spilled registers"), Not(Says("Its compiler"))));
}

TEST_F(InsideKernels, FewerRegistersPassAndAToleranceAllowsMore) {
  Update(Run());
  resources().registers_per_thread = 34;
  EXPECT_EQ(Check(Run(), ge::BaselineOptions().Tolerance("registers *", 0.01)).outcome, "failed");
  EXPECT_EQ(Check(Run(), ge::BaselineOptions().Tolerance("registers *", 0.1)).outcome, "passed");
  p_.pass.ops[0].resources.registers_per_thread = resources().registers_per_thread = 24;
  ExpectApproved(Check(Run()).message);
}

TEST_F(InsideKernels, BaselineCatchesTwoPercentMoreInstructionsUnlessTheyVaryThatMuch) {
  AddCounters(1000);
  Update(Run());
  const auto check = [&](const std::vector<std::uint64_t>& runs) {
    p_.pass.counters.clear();
    for (Index run = 0; run < runs.size(); ++run) AddCounters(runs[run], run);
    return Check(Run());
  };
  EXPECT_EQ(check({1005}).outcome, "passed");
  EXPECT_THAT(check({1020}).message,
              ContainsRegex("instructions sum +1000 +1020 +\\+2.0% +1010 +regressed"));
  ExpectApproved(check({1000, 1020, 1030}).message);
  EXPECT_EQ(check({1300, 1320, 1330}).outcome, "failed");
}

TEST_F(InsideKernels, BaselineCatchesEachOtherCounter) {
  AddCounters();
  Update(Run());
  p_.pass.counters.back() = {2, 0, 1000, 120 << 20, 240 << 20, 800, 100, 200, 1180, 100, 0.4};
  const std::string message = Check(Run()).message;
  for (const char* figure :
       {"dram_bytes", "l2_bytes", "sectors_per_request", "bank_conflicts", "achieved_occupancy"})
    EXPECT_THAT(message, ContainsRegex(figure + std::string(" sum [^\n]*regressed")));
}

TEST_F(InsideKernels, CountersOnOneSideOnlyAreNoPass) {
  Update(Run());
  const ge::Recording plain = Run();
  AddCounters();
  EXPECT_EQ(Check(Run(), ge::BaselineOptions().Strict()).outcome, "failed");
  EXPECT_EQ(Accept().status, 0);
  ExpectApproved(MessageOf([&] { Check(plain); }));
  Update(plain);
  EXPECT_EQ(Check(plain).outcome, "passed");
}

TEST_F(InsideKernels, StoringResourcesKeepsTimingFromManyProcesses) {
  const std::string formats = SOURCE_FOLDER "/framework/tests/formats/";
  std::filesystem::create_directories(baselines_);
  WriteFile(file_, ReadFile(formats + "baseline_v2.json"));
  const ge::Recording run = ge::Recording::Load(formats + "trace_v2.json");
  const Reported before = Check(run, ge::BaselineOptions().Strict());
  EXPECT_EQ(before.outcome, "passed");
  ExpectNextApproved(before.message);
  ExpectNextApproved(Accept().output);
  ExpectNextApproved(Check(run).message);
}

TEST_F(InsideKernels, UpdateFromAHeldProgramKeepsTheTiming) {
  Update(MeasuredRun());
  ge::detail::Trace program = MeasuredRun().With(&MeasuredRun::extra_memset, true).ToTrace();
  program.passes.resize(1);
  program.passes[0].kind = ge::detail::PassKind::kProgram;
  for (ge::detail::Call& call : program.passes[0].calls) call.holding = ge::detail::Holding::kHeld;
  Update(Program::AsRecording(program));
  EXPECT_THAT(ReadFile(file_), Says("memset", "span_us"));
  ExpectApproved(MessageOf([&] { Check(Program::AsRecording(program)); }));
}

TEST_F(InsideKernels, RuleMayNameAFigureThatThisRunLacks) {
  const MeasuredRun uncalibrated = MeasuredRun().With(&MeasuredRun::calibrated, false);
  Update(uncalibrated);
  EXPECT_EQ(
      Check(uncalibrated, ge::BaselineOptions().Ignore("host_time_us").Ignore("instructions scale"))
          .outcome,
      "passed");
}

TEST_F(InsideKernels, SlowerKernelComesWithItsLinesOrWithHowToGetThem) {
  Update(MeasuredRun());
  ge::detail::Trace slower = MeasuredRun().With(&MeasuredRun::kernel_us, 448).ToTrace();
  ExpectNextApproved(Check(Program::AsRecording(slower)).message);
  AddSamples(7, 900, "barrier");
  slower.passes[0].sampled = true;
  slower.passes[0].samples = p_.pass.samples;
  ExpectNextApproved(Check(Program::AsRecording(slower)).message);
}

TEST_F(InsideKernels, SourceIsAnnotatedAsItWasSavedAndStaysText) {
  WriteFile(folder_ / "scale.cu",
            "\xEF\xBB\xBFvoid f() {\r\n\tload(); // \x1b[2J\r\n}\r\n\r\n\r\nstore();\r\n");
  AddSamples(2, 700);
  AddSamples(2, 100, "wait");
  AddSamples(6, 200, "a_new_reason");
  const gx::Profile profile = gx::ProfileOf(Run(), Kernels("scale"));
  EXPECT_EQ(profile.lines.at(0).location.line, 2);
  EXPECT_EQ(profile.lines.at(0).share, 0.8);
  EXPECT_THAT(profile.lines.at(0).stalls,
              testing::ElementsAre(std::pair("long_scoreboard", 700), std::pair("wait", 100)));
  ExpectNextApproved(profile.annotated_source);
  ExpectNextApproved(FailureOf(Run(), gx::HottestLine(Kernels("scale"), ge::AtMost(0.5))));
}

TEST_F(InsideKernels, WithoutLinesItSaysHowToGetThem) {
  AddSamples(0, 1000);
  ExpectNextApproved(gx::ProfileOf(Run()).annotated_source);
  ExpectNextApproved(MessageOf([&] { FailureOf(Run(), gx::HottestLine(Kernels(), 1.0)); }));
}

class RealKernels : public ReportTest {
 protected:
  static std::string Shipped(const std::string& name) {
    return SOURCE_FOLDER "/recordings/" + name + ".json";
  }
  static CommandResult AtTheTop(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"env", "-C", SOURCE_FOLDER, GPUEXPECT_COMMAND});
    return RunCommand(arguments);
  }
  [[nodiscard]] std::string Against(const std::string& name) const {
    AtTheTop({"check", Shipped("kernels"), "--baseline", folder_ / "baseline.json", "--update"});
    const CommandResult result =
        AtTheTop({"check", Shipped(name), "--baseline", folder_ / "baseline.json"});
    EXPECT_EQ(result.status, 1);
    return result.output;
  }
};

TEST_F(RealKernels, EachRegressionHasItsCauseAndItsLine) {
  ExpectApproved(Against("kernels_spill_uncoalesced"));
  const ScopedVariable verbose("GPUEXPECT_VERBOSE", "1");
  EXPECT_THAT(Against("kernels_spill_uncoalesced"),
              Says("spilled registers", "minima[at]", "not coalesced", "tile[row][column] = in["));
  EXPECT_THAT(
      Against("kernels_hot_line_bank_conflict"),
      Says("does more work", "weight += (key >> bit)", "one bank", "= tile[threadIdx.x][step]"));
}

TEST_F(RealKernels, CommandAndReportsShowAnnotatedSource) {
  const std::string trace = Shipped("kernels_hot_line_bank_conflict");
  const auto hot_line = ContainsRegex("[5-9][0-9]% +[0-9]+ +for \\(unsigned bit");
  EXPECT_THAT(
      AtTheTop({"kernels", trace, "buck*"}).output,
      AllOf(hot_line, Says("BucketOf<true>", "instructions", "registers"), Not(Says("transpose"))));
  EXPECT_THAT(Report("run.md", {trace, "--against", Shipped("kernels")}),
              AllOf(hot_line, Says("`bank_conflicts workloads::transpose`")));
  EXPECT_THAT(AtTheTop({"kernels", trace, "bukcet"}).output,
              Says("Nearest kernels: \"workloads::bucket\""));
}

TEST_F(RealKernels, AnnotationGoesOnTheLineInTheKernel) {
  const ScopedVariable actions("GITHUB_ACTIONS", "true");
  const ScopedVariable workspace("GITHUB_WORKSPACE", SOURCE_FOLDER);
  const ge::Recording run = ge::Recording::Load(Shipped("kernels_hot_line_bank_conflict"));
  const int line = gx::ProfileOf(run, Kernels("bucket")).lines.at(0).location.line;
  EXPECT_THAT(Against("kernels_hot_line_bank_conflict"),
              Says("::error file=kernels_under_test/sketch.cu,line=" + std::to_string(line) + ","));
}

}  // namespace
