// A programmatic dependent launch is not charged for its wait.
#include "trace/dependent_launches.h"

#include "analysis/timing/schedule.h"
#include "analysis/timing/timing.h"
#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "support/input_file.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;

class DependentLaunches : public ProgramTest {
 protected:
  // Each kernel is on the GPU from about the start, and only `middle` has much to do.
  void TakeTimesOfAChain() {
    const std::vector<std::pair<Nanos, Nanos>> times{{100, 105}, {101, 205}, {102, 210}};
    for (std::size_t at = 0; at < times.size(); ++at) {
      p_.pass.ops[at].start = times[at].first * kMicrosecond;
      p_.pass.ops[at].end = times[at].second * kMicrosecond;
    }
  }
  void ChainInAStream() {
    for (const char* kernel : {"head", "middle", "tail"})
      p_.Launch(kernel, a_).call().programmatic = true;
    TakeTimesOfAChain();
  }
  void ChainInAGraph(bool programmatic = true) {
    std::vector<GraphNode> nodes(3);
    if (programmatic) nodes[1].after_start = {0};
    if (programmatic) nodes[2].after_start = {1};
    p_.LaunchGraph(p_.AddGraph(nodes), a_, {"head", "middle", "tail"});
    TakeTimesOfAChain();
  }

  // With a timed pass that knows as little as a real one.
  [[nodiscard]] Trace Recorded() const {
    Trace trace = p_.ToTrace();
    Pass& timed = trace.passes.back();
    timed.graphs.clear();
    for (Call& call : timed.calls) {
      call.graph = kNone;
      call.programmatic = call.programmatic_event = false;
    }
    return trace;
  }
  [[nodiscard]] Trace SavedAndLoaded(const Trace& trace) const {
    SaveTrace(trace, file_);
    return LoadTrace(file_);
  }

  static std::vector<Nanos> Microseconds(const Pass& pass) {
    std::vector<Nanos> times;
    times.reserve(pass.ops.size());
    for (const Op& op : pass.ops) times.push_back((op.end - op.start) / kMicrosecond);
    return times;
  }
  static void ExpectOnlyMiddleIsSlow(const Trace& trace) {
    EXPECT_THAT(Microseconds(trace.passes.back()), ElementsAre(5, 100, 5));
    EXPECT_THAT(ConcurrencySamples(PassesWithSameWork(trace), {}), ElementsAre(0));
    const Timeline timeline(trace);
    const Schedule schedule(timeline);
    std::vector<std::pair<std::string, Nanos>> path;
    for (const Stretch& stretch : schedule.critical_path) {
      if (const Index op = schedule.tasks[stretch.task].op; op != kNone && !stretch.before)
        path.emplace_back(timeline.pass.ops[op].name.str(), stretch.time / kMicrosecond);
    }
    using testing::Pair;
    EXPECT_THAT(path, ElementsAre(Pair("head", 5), Pair("middle", 100), Pair("tail", 5)));
  }

  TemporaryFolder folder_;
  std::string file_ = folder_ / "trace.json";
};

TEST_F(DependentLaunches, InAStream) {
  ChainInAStream();
  ExpectOnlyMiddleIsSlow(SavedAndLoaded(Recorded()));
}

TEST_F(DependentLaunches, InAGraphOnWhicheverStreamsItsKernelsRan) {
  ChainInAGraph();
  Trace trace = Recorded();
  trace.passes.back().ops[1].stream = b_;
  ExpectOnlyMiddleIsSlow(SavedAndLoaded(trace));
}

TEST_F(DependentLaunches, InAProgram) {
  ChainInAStream();
  Trace trace = p_.ToTrace(0);
  trace.passes.front().kind = PassKind::kProgram;
  ExpectOnlyMiddleIsSlow(SavedAndLoaded(trace));
}

TEST_F(DependentLaunches, ThroughAProgrammaticEventButNotOneThatMarksOnlyTheLaunch) {
  Call& head = p_.Launch("step", a_).Runs(100, 200).call();
  head.event = 0;
  head.programmatic_event = true;
  p_.Wait(b_, 0).Launch("step", b_).Runs(110, 205).Launch("step", b_).Runs(206, 210);
  EXPECT_THAT(Microseconds(SavedAndLoaded(Recorded()).passes.back()), ElementsAre(100, 5, 4));
  Trace program = p_.ToTrace(0);
  program.passes.front().kind = PassKind::kProgram;
  EXPECT_THAT(Microseconds(SavedAndLoaded(program).passes.back()), ElementsAre(100, 5, 4));

  p_.pass.calls.front().programmatic_event = false;
  EXPECT_THAT(Microseconds(SavedAndLoaded(Recorded()).passes.back()), ElementsAre(100, 95, 4));
}

TEST_F(DependentLaunches, BranchesOfAGraphKeepAllTheirTime) {
  ChainInAGraph(/*programmatic=*/false);
  EXPECT_THAT(Microseconds(SavedAndLoaded(Recorded()).passes.back()), ElementsAre(5, 104, 108));
}

TEST_F(DependentLaunches, OneThatEndsFirstHasNotWaited) {
  p_.Launch("head", a_).Runs(100, 200).Launch("eager", a_).Runs(110, 150);
  p_.call().programmatic = true;
  EXPECT_THAT(Microseconds(SavedAndLoaded(Recorded()).passes.back()), ElementsAre(100, 40));
}

TEST_F(DependentLaunches, FileKeepsTheTimesAsTheyWereRecorded) {
  ChainInAStream();
  ExpectOnlyMiddleIsSlow(SavedAndLoaded(SavedAndLoaded(Recorded())));
  InputFile file(file_, kLargestTrace);
  EXPECT_THAT(Microseconds(ReadTrace(file).passes.back()), ElementsAre(5, 104, 108));
}

}  // namespace
}  // namespace gpuexpect::detail
