// Verdicts on work that left its stream or its graph, on programmatic edges, and on a graph's
// lines.
#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "report/comparison.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "trace/dependent_launches.h"
#include "verdict/compare/paired_test.h"

namespace gpuexpect::detail {
namespace {

struct PlacedKernel {
  const char* name;
  StreamKind stream = StreamKind::kNonBlocking;
};
constexpr StreamKind kLegacy = StreamKind::kLegacy;

// Each runs for 100 us, after the one before it.
Program KernelsOn(const std::vector<PlacedKernel>& kernels) {
  Program p;
  std::map<StreamKind, Index> streams;
  Nanos start = 100;
  for (const auto& [name, kind] : kernels) {
    if (streams.count(kind) == 0) streams[kind] = p.AddStream(kind == kLegacy ? "" : "A", kind);
    p.Launch(name, streams[kind]).Runs(start, start + 100);
    start += 100;
  }
  return p;
}

Call LaunchInCapture(int line) {
  Call call;
  call.name = Name("cudaLaunchKernel");
  call.stack = std::make_shared<const Stack>(Stack{{"step.cu", line, "Capture()", "app", 0}});
  return call;
}

// One launch of a graph that has a chain of those kernels, captured from line 20 on.
Program GraphOf(const std::vector<std::string>& kernels, Nanos each_us = 100) {
  Program p;
  std::vector<GraphNode> nodes(kernels.size());
  for (Index at = 0; at < SizeOf(nodes); ++at) {
    if (at > 0) nodes[at].after_end = {at - 1};
    nodes[at].captured_by = LaunchInCapture(20 + static_cast<int>(at));
  }
  const Index graph = p.AddGraph(nodes);
  p.pass.graphs[graph].escapes_known = true;
  p.LaunchGraph(graph, p.AddStream("A"), kernels);
  Nanos start = 100 * kMicrosecond;
  for (Op& op : p.pass.ops) {
    op.start = start;
    op.end = start += each_us * kMicrosecond;
  }
  return p;
}

Program WithSecondEscaped() {
  Program p = GraphOf({"first"});
  p.pass.graphs[0].escapes = {{LaunchInCapture(21), Name("second(float*)")}};
  return p;
}

TestChange ComparedInPairs(const Program& before, const Program& after) {
  const TemporaryFolder folder;
  const auto run = [&](const Program& p) {
    SaveTrace(p.ToTrace(10), folder / "side.json");
    return TestRun{{std::make_shared<const Trace>(LoadTrace(folder / "side.json"))}, std::nullopt};
  };
  const BothSides<TestRun> runs{run(before), run(after)};
  PairedTest test({});
  do {
    test.Add(runs);
  } while (test.NeedsMorePairs());
  return test.Judge();
}

std::string TextOfPairs(const TestChange& test) { return ComparisonText({{}, {}, {test}, 0, {}}); }

class WrongStreams : public BaselineTest {
 protected:
  static Reported Against(const Program& before, const Program& after) {
    Update(before.Run(10));
    return Check(after.Run(10));
  }
};

TEST_F(WrongStreams, LaunchThatDropsItsStreamFailsTheBaselineAndTheComparison) {
  const Program before = KernelsOn({{"twice"}});
  const Program after = KernelsOn({{"twice", kLegacy}});
  const Reported reported = Against(before, after);
  EXPECT_EQ(reported.outcome, "failed");
  ExpectApproved(reported.message, "baseline");
  const TestChange test = ComparedInPairs(before, after);
  EXPECT_EQ(test.verdict, TestVerdict::kRegressed);
  ExpectApproved(TextOfPairs(test), "comparison");
}

TEST_F(WrongStreams, OnlyWorkThatWasElsewhereHasMoved) {
  const auto moves = [](const Program& before, const Program& after) {
    return ComparedInPairs(before, after).records.at(0).PutsWorkOnAWrongStream();
  };
  EXPECT_TRUE(moves(KernelsOn({{"a"}, {"a"}}), KernelsOn({{"a"}, {"a", kLegacy}})));
  EXPECT_TRUE(
      moves(KernelsOn({{"a", kLegacy}, {"b"}}), KernelsOn({{"a", kLegacy}, {"b", kLegacy}})));
  const Program on_both = KernelsOn({{"a", kLegacy}, {"a"}});
  EXPECT_TRUE(moves(on_both, KernelsOn({{"a", kLegacy}, {"a", kLegacy}})));
  EXPECT_FALSE(moves(on_both, KernelsOn({{"a", kLegacy}, {"a"}, {"a", kLegacy}})));
  EXPECT_FALSE(moves(on_both, KernelsOn({{"a", kLegacy}})));
  EXPECT_FALSE(moves(KernelsOn({{"a", kLegacy}}), KernelsOn({{"a", kLegacy}, {"new", kLegacy}})));
  EXPECT_FALSE(moves(KernelsOn({{"a", kLegacy}}), KernelsOn({{"a", kLegacy}, {"new"}})));
  EXPECT_FALSE(moves(KernelsOn({{"a"}}), KernelsOn({{"a"}, {"a", kLegacy}})));
  EXPECT_EQ(ComparedInPairs(KernelsOn({{"a", kLegacy}}), KernelsOn({{"a"}})).verdict,
            TestVerdict::kChanged);
}

TEST_F(WrongStreams, EscapeFromAnEarlierCaptureFailsTheBaselineAndTheComparison) {
  const Program before = GraphOf({"first", "second(float*)"});
  const Reported reported = Against(before, WithSecondEscaped());
  EXPECT_EQ(reported.outcome, "failed");
  ExpectApproved(reported.message, "baseline");
  const TestChange test = ComparedInPairs(before, WithSecondEscaped());
  EXPECT_EQ(test.verdict, TestVerdict::kRegressed);
  ExpectApproved(TextOfPairs(test), "comparison");
  EXPECT_EQ(Against(WithSecondEscaped(), WithSecondEscaped()).outcome, "passed");
}

TEST_F(WrongStreams, EscapeFromTheBodysOwnCaptureIsInTheStructure) {
  Program p;
  const Index stream = p.AddStream("A");
  p.Call("cudaStreamBeginCapture", Action::kBeginCapture, stream);
  p.Launch("lost", p.AddStream("", kLegacy));
  p.Call("cudaStreamEndCapture", Action::kEndCapture, stream);
  EXPECT_EQ(TakeSnapshot(p.ToTrace(0)).structure.count({Section::kEscapes, "lost"}), 1U);
}

TEST_F(WrongStreams, GainFromWorkThatIsGoneIsAChangeAndOneFromOtherWorkIsAGain) {
  const TestChange test = ComparedInPairs(KernelsOn({{"a"}, {"b"}}), KernelsOn({{"a"}}));
  EXPECT_EQ(test.verdict, TestVerdict::kChanged);
  ExpectApproved(TextOfPairs(test));
  EXPECT_EQ(ComparedInPairs(KernelsOn({{"a"}, {"b"}}), KernelsOn({{"fused"}})).verdict,
            TestVerdict::kImproved);
}

TEST_F(WrongStreams, SlowerKernelInAGraphHasTheLineThatCapturedItAndNoAdviceToCount) {
  const Reported reported = Against(GraphOf({"copy"}), GraphOf({"copy"}, 300));
  EXPECT_EQ(reported.outcome, "failed");
  ExpectApproved(reported.message);
}

class ProgrammaticBaseline : public BaselineTest {
 protected:
  // `tail` is on the GPU almost from the start.
  static Trace Chain(Nanos middle_us) {
    Program p = GraphOf({"middle", "tail"}, middle_us);
    std::swap(p.pass.graphs[0].nodes[1].after_start, p.pass.graphs[0].nodes[1].after_end);
    p.pass.ops[1].start = p.pass.ops[0].start + kMicrosecond;
    p.pass.ops[1].end = p.pass.ops[0].end + (5 * kMicrosecond);
    return p.ToTrace(10);
  }
  static Recording AsJudged(Trace trace) {
    SetAsideHeadStarts(trace);
    return Program::AsRecording(std::move(trace));
  }
};

TEST_F(ProgrammaticBaseline, BlamesOnlyThePrimaryAndNamesAnEdgeThatIsLost) {
  Update(AsJudged(Chain(100)));
  EXPECT_EQ(LoadBaseline(file_).structure.count(
                {Section::kProgrammaticEdges, "middle -> tail in a graph"}),
            1U);
  ExpectApproved(Check(AsJudged(Chain(150))).message, "slower");
  Trace plain = Chain(100);
  SetAsideHeadStarts(plain);
  GraphNode& tail = plain.passes.front().graphs[0].nodes[1];
  std::swap(tail.after_start, tail.after_end);
  ExpectApproved(Check(Program::AsRecording(plain)).message, "lost");
}

TEST_F(ProgrammaticBaseline, OneThatLacksTheEdgesAndChargedTheWaitStillPasses) {
  Update(Program::AsRecording(Chain(100)));
  Baseline older = LoadBaseline(file_);
  Structure& structure = older.structure;
  structure.erase(structure.lower_bound({Section::kLegacyStream, ""}),
                  structure.lower_bound({Section::kCountedIn, ""}));
  ASSERT_EQ(older.measurements.begin()->second.figures.count({FigureKind::kConcurrency}), 1U);
  SaveBaseline(older, file_);
  EXPECT_EQ(Check(AsJudged(Chain(100))).outcome, "passed");
}

}  // namespace
}  // namespace gpuexpect::detail
