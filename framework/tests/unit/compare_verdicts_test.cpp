// How pairs of measurements become the verdicts of `gpuexpect compare`.
#include <random>

#include "report/comparison.h"
#include "report/text/measuring_text.h"
#include "support/approved.h"
#include "support/measured_run.h"
#include "verdict/compare/paired_test.h"
#include "verdict/compare/statistics.h"
#include "verdict/drift.h"

namespace {

using namespace ge::detail;
namespace gx = ge::experimental;

TEST(CompareStatistics, StudentTailAgreesWithTheTables) {
  EXPECT_NEAR(StudentTail(12.7062, 1), 0.025, 1e-6);
  EXPECT_NEAR(StudentTail(9.92484, 2), 0.005, 1e-7);
  EXPECT_NEAR(StudentTail(4.78529, 7), 0.001, 1e-8);
  EXPECT_NEAR(StudentTail(3.64596, 30), 0.0005, 1e-8);
  EXPECT_NEAR(Estimate({{{1, 3}, {11, 13}}}).Margin(), 4.30265 * std::sqrt(0.5), 1e-4);
  EXPECT_DOUBLE_EQ(Estimate({{{1, 2, 3}, {-1, -3}}}).mean(), 0);
}

TEST(CompareStatistics, MeanOfTheMiddleIsFinerThanATickAndLeavesOutAColdPass) {
  EXPECT_DOUBLE_EQ(MiddleMean({32, 900, 64, 32, 64}), 54.4);
  EXPECT_DOUBLE_EQ(MiddleMean({7}), 7);
}

// A workload's figures, each with the standard deviation of its change between pairs.
struct Noise {
  double gpu = 0;
  double host = 0.028;
};
// As measured on an H100: arithmetic, a short kernel, a GEMM, memory, kernels side by side, and
// data that just fits in the L2 cache.
constexpr std::array kMeasuredNoise{Noise{0.0001}, Noise{0.0016}, Noise{0.0023},
                                    Noise{0.0058}, Noise{0.01},   Noise{0.028}};

enum class Shape : std::uint8_t { kNormal, kWithOutliers, kTwoGroups, kByOrder };

// Draws pairs until the figures are decided, as the command does.
class Simulation {
 public:
  explicit Simulation(unsigned seed, PairRules rules = {}) : random_(seed), rules_(rules) {}

  Finding Verdict(Noise noise, Shape shape, double gpu_change = 0, double host_change = 0) {
    PairedFigures figures;
    for (std::size_t pairs = 1;; ++pairs) {
      const bool new_first = NewStartsFirst(pairs - 1);
      const auto add = [&](FigureKind kind, double deviation, double change) {
        figures[{kind}].pairs[pairs - 1] = {200 * Luck(deviation, shape, !new_first),
                                            200 * (1 + change) * Luck(deviation, shape, new_first)};
      };
      // Each figure gets noise of its own, which gives a test the most chances to be wrong.
      for (const FigureKind kind :
           {FigureKind::kKernelTime, FigureKind::kGpuTime, FigureKind::kSpan})
        add(kind, noise.gpu, gpu_change);
      for (const FigureKind kind : {FigureKind::kHostTime, FigureKind::kLaunchLatency})
        add(kind, noise.host, host_change);
      Finding worst = Finding::kUnchanged;
      for (const FigureVerdict& figure : JudgeFigures(figures, rules_, figures.size()))
        worst = figure.pairs.minor ? worst : std::max(worst, figure.finding);
      if (worst != Finding::kUndecided || pairs == rules_.most_pairs) return worst;
    }
  }

 private:
  double Uniform() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }

  // Of one process, so that the ratio of two has that standard deviation.
  double Luck(double deviation, Shape shape, bool starts_first) {
    const double radius = std::sqrt(-2 * std::log(Uniform()));
    double draw = radius * std::cos(2 * M_PI * Uniform());
    if (shape == Shape::kWithOutliers) draw = (draw + (Uniform() < 0.05 ? 6 : 0)) / 1.65;
    if (shape == Shape::kTwoGroups) draw = (draw / 50) + (Uniform() < 0.5 ? 1 : -1);
    if (shape == Shape::kByOrder) draw = (draw / 10) + (starts_first ? M_SQRT2 : 0);
    return std::exp(draw * deviation / M_SQRT2);
  }

  std::mt19937 random_;
  PairRules rules_;
};

TEST(CompareSimulation, UnchangedCodeRaisesAtMostOneAlarmInTenThousand) {
  constexpr int kRounds = 2000;
  Simulation simulation(1);
  std::map<Finding, int> counts;
  int verdicts = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (const Noise noise : kMeasuredNoise) {
      for (const Shape shape :
           {Shape::kNormal, Shape::kWithOutliers, Shape::kTwoGroups, Shape::kByOrder}) {
        ++counts[simulation.Verdict(noise, shape)];
        ++verdicts;
      }
    }
  }
  const int alarms = counts[Finding::kRegressed] + counts[Finding::kImproved];
  std::printf("%d verdicts: %d false alarms, %d undecided\n", verdicts, alarms,
              counts[Finding::kUndecided]);
  EXPECT_LE(alarms, verdicts / 10'000);
  EXPECT_LE(counts[Finding::kUndecided], verdicts / 20);
}

TEST(CompareSimulation, ChangesOfTwiceTheThresholdAreCaughtNineteenTimesInTwenty) {
  const auto caught = [](Noise noise, double gpu_change, double host_change, PairRules rules = {}) {
    Simulation simulation(2, rules);
    int count = 0;
    for (int round = 0; round < 200; ++round)
      count +=
          simulation.Verdict(noise, Shape::kNormal, gpu_change, host_change) == Finding::kRegressed
              ? 1
              : 0;
    return count;
  };
  EXPECT_GE(caught({0.0016}, 0.02, 0), 190);
  EXPECT_GE(caught({0.0058}, 0.02, 0), 190);
  EXPECT_GE(caught({0.0016}, 0.01, 0, {0.005}), 190);
  EXPECT_GE(caught({0.0016}, 0, 0.15), 190);
  EXPECT_EQ(caught({0.0001}, 0.008, 0), 0) << "it is certain, but below the threshold";
}

// Each pair's new time is its old one times the next of these factors.
PairedFigure Paired(double old_us, const std::vector<double>& factors, std::size_t pairs) {
  PairedFigure figure;
  for (std::size_t at = 0; at < pairs; ++at)
    figure.pairs[at] = {old_us, old_us * factors[at % factors.size()]};
  return figure;
}

FigureVerdict SmallKernel(const std::vector<double>& factors, std::size_t pairs,
                          Launches launches = Launches::kSame) {
  return JudgeFigures({{{FigureKind::kGpuTime}, Paired(3000, {1}, pairs)},
                       {{FigureKind::kKernelTime, "small"}, Paired(10, factors, pairs)}},
                      {}, 2, launches)
      .back();
}

TEST(CompareFigures, NoisyKernelThatIsASmallPartHoldsNothingUpUnlessItSeemsToHaveMoved) {
  EXPECT_TRUE(SmallKernel({0.9, 0.9, 1.1, 1.1}, 4).pairs.minor);
  EXPECT_TRUE(NeedsMorePairs(SmallKernel({1.2, 1.2, 1.8, 1.8}, 4)));
  EXPECT_EQ(SmallKernel({1.2, 1.2, 1.8, 1.8}, 24).finding, Finding::kRegressed);
}

TEST(CompareFigures, OrderOfStartingIsNoNoiseButBothOrdersMustShowAChange) {
  const auto finding = [](double old_first, double new_first, std::size_t pairs) {
    return JudgeFigures({{{FigureKind::kGpuTime}, Paired(200, {old_first, new_first}, pairs)}}, {},
                        1)
        .front()
        .finding;
  };
  EXPECT_EQ(finding(0.88, 1 / 0.88, 5), Finding::kUnchanged);
  EXPECT_EQ(finding(1.005, 1.035, 8), Finding::kRegressed);
  EXPECT_EQ(finding(1, 1.26, 32), Finding::kUndecided);
}

TEST(CompareFigures, KernelMayTakeOverTheWorkOfOthers) {
  EXPECT_EQ(SmallKernel({2}, 8).finding, Finding::kRegressed);
  EXPECT_EQ(SmallKernel({2}, 8, Launches::kDiffer).finding, Finding::kExplained);
}

TEST(CompareFigures, SpanGetsTheHostsThresholdAsFarAsTheHostPacesIt) {
  PairedFigure span = Paired(100, {1.025}, 8);
  EXPECT_EQ(JudgeFigures({{{FigureKind::kSpan}, span}}, {}, 1).front().finding,
            Finding::kRegressed);
  span.paced_share = 0.5;
  const FigureVerdict paced = JudgeFigures({{{FigureKind::kSpan}, span}}, {}, 1).front();
  EXPECT_DOUBLE_EQ(paced.pairs.threshold, 0.03);
  EXPECT_EQ(paced.finding, Finding::kUnchanged);
}

// `make` is given whether it is for NEW, and the number of the pair.
template <typename Make>
TestChange Judged(Make make) {
  PairedTest test({});
  int pair = 0;
  do {
    const auto run = [&](bool is_new) {
      return TestRun{{std::make_shared<const Trace>(make(is_new, pair))}, std::nullopt};
    };
    test.Add({run(false), run(true)});
    ++pair;
  } while (test.NeedsMorePairs());
  return test.Judge();
}

std::string TextOf(const TestChange& test) { return ComparisonText({{}, {}, {test}, 0, {}}); }

// With no timed pass.
template <typename Change>
Trace Launching(Change change) {
  Program p;
  change(p.Launch("scale", p.AddStream("A")));
  return p.ToTrace(0);
}

TEST(CompareTests, NewWaitOrLeakRegressesWithNoChangeInTime) {
  const TestChange waits = Judged([](bool is_new, int /*pair*/) {
    return Launching([&](Program& p) {
      if (is_new) p.Sync(0).Stalls();
    });
  });
  ExpectNextApproved(TextOf(waits));
  const TestChange leaks = Judged([](bool is_new, int /*pair*/) {
    return Launching([&](Program& p) {
      if (is_new) p.Allocate(0, 4096);
    });
  });
  ExpectNextApproved(TextOf(leaks));
}

TEST(CompareTests, OtherDifferencesAreShownAndThoseThatComeAndGoAreNot) {
  const TestChange reshaped = Judged([](bool is_new, int /*pair*/) {
    return Launching([&](Program& p) {
      p.pass.ops.back().shape.block = {is_new ? 128U : 256U, 1, 1};
      if (!is_new) p.Sync(0).Stalls();
    });
  });
  ExpectNextApproved(TextOf(reshaped));
  const TestChange varying = Judged([](bool is_new, int pair) {
    return Launching([&](Program& p) {
      if (is_new && pair < 5) p.Sync(0).Stalls();
    });
  });
  ExpectNextApproved(TextOf(varying));
}

TEST(CompareTests, EachPassIsSetAgainstItsTwinSoThatAChangeOfTheCoresSpeedCancels) {
  // The core slows down between one side's second turn and the other's.
  const TestChange test = Judged([](bool is_new, int /*pair*/) {
    Trace trace = MeasuredRun()
                      .With(&MeasuredRun::host_code_us, 200)
                      .With(&MeasuredRun::passes, 30)
                      .ToTrace();
    for (std::size_t at = is_new ? 11 : 16; at < trace.passes.size(); ++at)
      trace.passes[at].conditions.host_time += 80 * kMicrosecond;
    return trace;
  });
  ExpectApproved(TextOf(test));
}

TEST(CompareTests, MissingEvidenceIsNoPass) {
  ExpectNextApproved(MessageOf([] {
    Judged([](bool is_new, int /*pair*/) {
      return MeasuredRun().With(&MeasuredRun::passes, is_new ? 0 : 5).ToTrace();
    });
  }));
  const auto with_gap = [](std::size_t pass, Evidence kind, int passes) {
    return [=](bool /*is_new*/, int /*pair*/) {
      Trace trace = MeasuredRun().With(&MeasuredRun::passes, passes).ToTrace();
      trace.passes[pass].gaps.push_back({kind, "some were lost"});
      return trace;
    };
  };
  ExpectNextApproved(MessageOf([&] { Judged(with_gap(1, Evidence::kRecords, 5)); }));
  ExpectNextApproved(MessageOf([&] { Judged(with_gap(0, Evidence::kWaits, 0)); }));
  ExpectNextApproved(TextOf(Judged(with_gap(0, Evidence::kWaits, 5))));
}

// Its kernel outlasts the upload, and takes that share longer in each pass.
Trace Drifting(double share) {
  Trace trace = MeasuredRun().With(&MeasuredRun::noise, 0.002).ToTrace();
  for (std::size_t at = 1; at < trace.passes.size(); ++at)
    trace.passes[at].ops[1].end += static_cast<Nanos>(400e3 * share * static_cast<double>(at));
  return trace;
}

TEST(Measuring, BodyWhoseLastPassesDifferFromItsFirstGetsAWarning) {
  const std::string text =
      TextOf(Judged([](bool is_new, int /*pair*/) { return Drifting(is_new ? -0.003 : 0); }));
  EXPECT_THAT(text, testing::ContainsRegex(
                        "the body in NEW is not repeatable: its last passes take 4..% less"));
  EXPECT_THAT(text, testing::Not(Says("in OLD")));
  const ge::Recording growing = Program::AsRecording(Drifting(0.02));
  ExpectApproved(BaselineDiff(MeasuredRun(), growing, ge::BaselineOptions().Strict()));
  const Trace scattered = MeasuredRun().With(&MeasuredRun::noise, 0.3).ToTrace();
  EXPECT_EQ(DriftOf(MeasureTiming(scattered), 0.02), std::nullopt);
}

TEST(Measuring, FewTicksMoreForEachOfManyTinyKernelsAreNoDrift) {
  Timing timing;
  timing.samples[{FigureKind::kGpuTime}] = {24.5, 24.5, 24.5, 26.3, 26.3, 26.3};
  double& launches = timing.measurements.figures[{FigureKind::kGpuTime}].launches;
  launches = 32;
  EXPECT_EQ(DriftOf(timing, 0.02), std::nullopt);
  launches = 1;
  EXPECT_NEAR(DriftOf(timing, 0.02).value_or(0), 0.073, 0.001);
}

TEST(Measuring, TwoKindsOfRunInTurnAreNoDrift) {
  Timing timing;
  timing.measurements.figures[{FigureKind::kGpuTime}].launches = 1;
  timing.samples[{FigureKind::kGpuTime}] = {100, 140, 100, 140, 100, 140, 100, 140, 100, 140};
  EXPECT_EQ(DriftOf(timing, 0.02), std::nullopt);
}

TEST(Measuring, DeclaredWorkMustBeAnAmountAndNameAKernel) {
  ExpectNextApproved(MessageOf<ge::Error>([] { gx::WithBytes("scale", -1); }));
  ExpectNextApproved(MessageOf<ge::Error>([] { gx::WithOperations("scale", NAN); }));
  Trace trace = MeasuredRun().ToTrace();
  const ge::Options options = gx::WithOperations("scale", 2e9, gx::WithBytes("scale", 1e6));
  trace.declared = PlanOf(options).declared;
  EXPECT_EQ(MeasuringLines(trace, MeasureTiming(trace)),
            "\n  lib::scale<float>: 2.5 GB/s, 5000 GFLOP/s");
  EXPECT_EQ(MeasuringLines(trace, {}), "") << "as when the kernel is outside a chosen range";
  trace.declared.front().kernels = "scael";
  ExpectNextApproved(MessageOf<ge::Error>([&] { MeasuringLines(trace, MeasureTiming(trace)); }));
}

}  // namespace
