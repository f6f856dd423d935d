// The first line of a failure, and what is folded under it, against a baseline and another build.
#include <nlohmann/json.hpp>

#include "report/comparison.h"
#include "report/text/phrases.h"
#include "support/approved.h"
#include "support/processes.h"
#include "support/program.h"

namespace {

using ge::detail::BecamePhrase;
using ge::detail::TestVerdict;

struct StepKernel {
  std::string name;
  Nanos us = 100;
  std::string code{};
  std::uint32_t local_bytes = 0;
  double occupancy = 1;
  std::uint32_t blocks = 1;
};

// They run back to back on one stream.
Program StepOf(const std::vector<StepKernel>& kernels, bool in_a_graph = false) {
  Program p;
  const Index stream = p.AddStream("A");
  std::vector<ge::detail::GraphNode> nodes;
  std::vector<std::string> names;
  for (const StepKernel& kernel : kernels) {
    if (!in_a_graph) p.Launch(kernel.name, stream);
    const auto count = static_cast<Index>(nodes.size());
    nodes.push_back(NodeAfter(count == 0 ? std::vector<Index>() : std::vector<Index>{count - 1}));
    names.push_back(kernel.name);
  }
  if (in_a_graph) p.LaunchGraph(p.AddGraph(nodes), stream, names);
  Nanos now = kMillisecond;
  for (std::size_t at = 0; at < kernels.size(); ++at) {
    ge::detail::Op& op = p.pass.ops[at];
    op.start = now;
    op.end = now += kernels[at].us * kMicrosecond;
    op.shape = {{kernels[at].blocks, 1, 1}, {32, 1, 1}};
    op.code = ge::detail::Name(kernels[at].code);
    op.resources = {32, 0, 0, kernels[at].local_bytes, kernels[at].occupancy};
    op.local_bytes_known = true;
  }
  p.pass.conditions = CalmConditions(500 * kMicrosecond);
  return p;
}

ge::detail::Trace StepTrace(const std::vector<StepKernel>& kernels, bool in_a_graph = false) {
  return StepOf(kernels, in_a_graph).ToTrace(10);
}

std::string FirstLineOf(const std::string& text) { return text.substr(0, text.find('\n')); }

class Causes : public ProcessesTest {
 protected:
  static ge::detail::TestChange Compared(const ge::detail::Trace& before,
                                         const ge::detail::Trace& after) {
    ge::detail::PairedTest test({});
    const auto run = [](const ge::detail::Trace& trace) {
      return ge::detail::TestRun{{std::make_shared<const ge::detail::Trace>(trace)}, std::nullopt};
    };
    do {
      test.Add({run(before), run(after)});
    } while (test.NeedsMorePairs());
    return test.Judge();
  }
  static std::string Words(const ge::detail::TestChange& test) {
    return ge::detail::ComparisonText({{}, {}, {test}, 0, {}});
  }

  const StepKernel big_{"big", 5000, "big"};
  const ge::detail::Trace small_ = StepTrace({{"void small<float>()", 40, "old"}, big_});
  const ge::detail::Trace spilling_ =
      StepTrace({{"void small<float, false>()", 50, "new", 256}, big_});
};

TEST_F(Causes, GraphThatIsGoneLeadsAndKernelsThatOnlyMovedWithItAreFolded) {
  Store({StepTrace({{"a", 3}, {"b", 3}, {"c", 3}, {"d", 100}}, true)});
  ExpectNextApproved(Judge({StepTrace({{"a", 4}, {"b", 4}, {"c", 4}, {"d", 100}})}).text);
  ExpectNextApproved(Judge({StepTrace({{"a", 4}, {"b", 4}, {"c", 4}, {"d", 150}})}).text);
}

TEST_F(Causes, MoreLaunchesOfAKernelAreNoSlowerKernel) {
  Store({StepTrace({{"k"}})});
  ExpectNextApproved(Judge({StepTrace({{"k"}, {"k"}})}).text);
  EXPECT_THAT(Judge({StepTrace({{"k", 200}, {"k", 200}})}).text, Says("kernel_time_us k"));
}

TEST_F(Causes, OneSlowShapeIsNamedInPlaceOfTheSumAndSeveralAreTheSum) {
  const auto sizes = [](Nanos small_us, Nanos large_us) {
    return StepTrace({{"rows", small_us}, {"rows", large_us, "", 0, 1, 512}});
  };
  Store({sizes(100, 200)});
  ExpectNextApproved(Judge({sizes(150, 200)}).text);
  EXPECT_EQ(FirstLineOf(Judge({sizes(150, 300)}).text), "rows is 50% slower");
  const ge::detail::TestChange test = Compared(sizes(10, 5000), sizes(20, 5000));
  ExpectNextApproved(Words(test));
  const auto json = nlohmann::json::parse(ge::detail::ComparisonJson({{}, {}, {test}, 0, {}}));
  EXPECT_THAT(json["tests"][0]["figures"].dump(), Says("kernel_time_us rows <<<1, 32>>>"));
}

TEST_F(Causes, ShortestLaunchOfAShapeIsNamed) {
  const auto sizes = [](Nanos small_us) { return StepTrace({{"rows", small_us}, {"rows", 5000}}); };
  const std::string cause =
      "rows is 50% slower when launched as <<<1, 32>>> in its shortest launch";
  Store({sizes(10)});
  EXPECT_EQ(FirstLineOf(Judge({sizes(15)}).text), cause);
  EXPECT_THAT(Words(Compared(sizes(10), sizes(15))), Says(cause));
  EXPECT_EQ(Compared(sizes(2490), sizes(2510)).verdict, TestVerdict::kUnchanged);
}

TEST_F(Causes, KernelInAnothersPlaceIsShownAsAPairEverywhere) {
  Store({small_});
  ExpectNextApproved(Judge({spilling_}).text);
  ExpectNextApproved(Accept().output);
  const ge::detail::TestChange test = Compared(small_, spilling_);
  EXPECT_EQ(test.verdict, TestVerdict::kRegressed);
  ExpectNextApproved(Words(test));
}

TEST_F(Causes, ComparisonJudgesAPairByItsTimeAndSaysWhatIsOnlyARename) {
  const auto became = [&](Nanos us, const char* code) {
    return Compared(small_, StepTrace({{"tiny", us, code}, big_}));
  };
  EXPECT_EQ(became(50, "new").verdict, TestVerdict::kRegressed);
  EXPECT_EQ(became(40, "new").verdict, TestVerdict::kChanged);
  ExpectApproved(Words(became(40, "old")));
}

TEST_F(Causes, SlowRunNamesWhatIsSlowInItAndFailsAComparisonToo) {
  const auto with_slow_runs = [](Nanos kernel_us, Nanos host_us) {
    ge::detail::Trace trace = StepOf({{"scan", 100}}).ToTrace(20);
    for (std::size_t at = 1; at < trace.passes.size(); ++at) {
      ge::detail::Pass& pass = trace.passes[at];
      if (at % 10 == 0) pass.ops.front().end += kernel_us * kMicrosecond;
      if (at % 10 == 0) pass.conditions.host_time += host_us * kMicrosecond;
      pass.conditions.run_time = std::max(pass.ops.front().end, pass.conditions.host_time);
    }
    return trace;
  };
  const ge::detail::Trace steady = with_slow_runs(0, 0);
  Store({steady});
  EXPECT_EQ(FirstLineOf(Judge({with_slow_runs(2200, 0)}).text),
            "one run in ten takes 3.0 times as long, mostly in scan");
  EXPECT_THAT(FirstLineOf(Judge({with_slow_runs(0, 2800)}).text), Says("mostly in host code"));
  EXPECT_THAT(
      Words(Compared(steady, with_slow_runs(2200, 0))),
      Says("regressed after 8 pairs: one run in ten takes 3.0 times as long, mostly in scan"));
  EXPECT_EQ(Compared(steady, with_slow_runs(400, 0)).verdict, TestVerdict::kUnchanged);
}

TEST_F(Causes, ComparisonFailsOnANewSpillOrLostOccupancyAtTheSameSpeed) {
  const ge::detail::Trace plain = StepTrace({{"mix"}});
  for (const StepKernel& worse : {StepKernel{"mix", 100, "", 32}, {"mix", 100, "", 0, 0.5}}) {
    EXPECT_EQ(Compared(StepTrace({worse}), plain).verdict, TestVerdict::kChanged);
    ExpectNextApproved(Words(Compared(plain, StepTrace({worse}))));
    StepKernel faster = worse;
    faster.us = 80;
    EXPECT_EQ(Compared(plain, StepTrace({faster})).verdict, TestVerdict::kImproved);
  }
}

TEST_F(Causes, FailureFitsInItsLinesUnlessMoreIsAskedFor) {
  std::vector<StepKernel> kernels(40);
  for (std::size_t at = 0; at < kernels.size(); ++at) kernels[at].name = "k" + std::to_string(at);
  Store({StepTrace(kernels)});
  for (StepKernel& kernel : kernels) kernel = {kernel.name, 150, "", 64};
  const ge::detail::Trace worse = StepOf(kernels).Memset(0).Call("cudaMalloc").Sync(0).ToTrace(10);
  const std::string text = Judge({worse}).text;
  EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 21);
  ExpectApproved(text);
  const ScopedVariable verbose("GPUEXPECT_VERBOSE", "1");
  const std::string all = Judge({worse}).text;
  EXPECT_THAT(all,
              Says("kernel_time_us k39", "local_bytes k39", "+ cudaMemsetAsync", "+ cudaMalloc"));
  EXPECT_THAT(all, testing::Not(Says("GPUEXPECT_VERBOSE")));
}

TEST_F(Causes, LongNamesKeepThePartThatDiffers) {
  const std::string filler(80, 'x');
  const auto sort = [&](const std::string& policy) {
    return "lib::sort<" + filler + ", lib::table<lib::" + policy + ">, " + filler + ">";
  };
  const std::string start = "lib::sort<...> became one with ";
  EXPECT_EQ(BecamePhrase(sort("policy<128, 15>"), sort("policy<128, 16>")),
            start + "policy<128, 15 -> 16>");
  EXPECT_EQ(BecamePhrase(sort("policy<128, 15>"), sort("policy<1280, 15>")),
            start + "policy<128 -> 1280, 15>");
  EXPECT_EQ(BecamePhrase(sort("policy<8>"), sort("policy<8, true>")),
            start + "policy<8 -> 8, true>");
  EXPECT_EQ(BecamePhrase("f<" + filler + ", 1>", "f<" + filler + ", 2>"),
            "f<...> became one with f<..., 1 -> 2>");
  EXPECT_THAT(BecamePhrase("f<" + filler + ">", "g"), testing::EndsWith("> became g"));
}

}  // namespace
