// The ordering model against a plain reference, on random programs.
#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <random>
#include <tuple>

#include "analysis/order/direct_edges.h"
#include "analysis/order/order.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

// A set of operations.
using Ops = std::bitset<64>;

// Restates the rules with whole sets: what is known to be finished at each point of the program.
class Reference {
 public:
  explicit Reference(const Pass& pass)
      : pass_(pass), streams_(pass.streams.size()), before_(pass.ops.size()) {
    for (Index call = 0; call < SizeOf(pass.calls); ++call) {
      if (pass.calls[call].TookEffect()) Apply(call);
    }
  }

  [[nodiscard]] bool Ordered(Index a, Index b) const { return before_[b][a]; }

 private:
  // What new work on the stream waits for, apart from the host.
  [[nodiscard]] Ops Ahead(Index number) const {
    const Stream& own = pass_.streams[number];
    Ops ahead = streams_[number];
    for (Index other = 0; other < SizeOf(streams_); ++other) {
      const Stream& stream = pass_.streams[other];
      const bool either_legacy =
          own.kind == StreamKind::kLegacy || stream.kind == StreamKind::kLegacy;
      if (either_legacy && own.context == stream.context && own.kind != StreamKind::kNonBlocking &&
          stream.kind != StreamKind::kNonBlocking) {
        ahead |= streams_[other];
      }
    }
    return ahead;
  }

  // Runs the call's operations at that graph node after `ahead`, and returns all that is then done.
  Ops Run(Index call, Index node, Ops ahead) {
    Ops done = ahead;
    for (Index op = 0; op < SizeOf(pass_.ops); ++op) {
      if (pass_.ops[op].call != call || pass_.ops[op].node != node) continue;
      before_[op] = ahead;
      done.set(op);
    }
    return done;
  }

  Ops RunGraph(Index call, Ops ahead) {
    const Index graph = pass_.calls[call].graph;
    ahead |= graphs_[graph];
    std::vector<Ops> done;
    for (const GraphNode& node : pass_.graphs[graph].nodes) {
      Ops before = ahead;
      for (const Index earlier : node.after_end) before |= done[earlier];
      if (node.action == Action::kWaitEvent) before |= events_[node.event];
      if (node.action == Action::kRecordEvent) events_[node.event] = before;
      done.push_back(Run(call, SizeOf(done), before));
    }
    for (const Ops& one : done) ahead |= one;
    return graphs_[graph] = ahead;
  }

  void Enqueue(Index index) {
    const Call& call = pass_.calls[index];
    Ops ahead = Ahead(call.stream) | host_;
    if (call.action == Action::kWaitEvent) ahead |= events_[call.event];
    if (call.action == Action::kRecordEvent) events_[call.event] = ahead;
    const bool legacy = pass_.streams[call.stream].kind == StreamKind::kLegacy;
    if (call.action == Action::kWaitEvent || (call.action == Action::kRecordEvent && !legacy)) {
      streams_[call.stream] |=
          host_ | (call.action == Action::kWaitEvent ? events_[call.event] : Ops());
      return;
    }
    streams_[call.stream] = call.graph != kNone ? RunGraph(index, ahead) : Run(index, kNone, ahead);
    for (const Op& op : pass_.ops) {
      if (op.call != index || !call.blocking_form || op.direction == Direction::kDeviceToDevice)
        continue;
      host_ |= op.source == MemoryKind::kPageable ? ahead : streams_[call.stream];
    }
  }

  void Apply(Index index) {
    const Call& call = pass_.calls[index];
    if (Enqueues(call.action)) {
      Enqueue(index);
    } else if (call.action == Action::kSyncDevice) {
      for (Index stream = 0; stream < SizeOf(streams_); ++stream) {
        if (pass_.streams[stream].context == call.context) host_ |= streams_[stream];
      }
    } else if (call.stream == kNone) {
      host_ |= events_[call.event];
    } else {
      const bool legacy = pass_.streams[call.stream].kind == StreamKind::kLegacy;
      host_ |=
          legacy && call.action == Action::kSyncStream ? Ahead(call.stream) : streams_[call.stream];
    }
  }

  const Pass& pass_;
  std::vector<Ops> streams_;
  std::map<Index, Ops> events_;
  std::map<Index, Ops> graphs_;
  Ops host_;
  std::vector<Ops> before_;
};

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Pass Generate() {
    for (std::uint32_t context = 0; context < 2; ++context)
      p_.AddStream("", StreamKind::kLegacy, context);
    for (const StreamKind kind : {StreamKind::kBlocking, StreamKind::kPerThread,
                                  StreamKind::kNonBlocking, StreamKind::kNonBlocking}) {
      p_.AddStream("", kind, Below(5) == 0 ? 1 : 0);
    }
    AddGraph();
    for (Index steps = 4 + Below(12); steps > 0; --steps) AddStep();
    return std::move(p_.pass);
  }

  Index Below(std::size_t limit) { return static_cast<Index>(random_() % limit); }

 private:
  // At most one event node, since two on separate branches would race.
  void AddGraph() {
    std::vector<GraphNode> nodes(4);
    for (Index at = 0; at < SizeOf(nodes); ++at) {
      for (Index earlier = 0; earlier < at; ++earlier) {
        if (Below(2) == 0) nodes[at].after_end.push_back(earlier);
      }
    }
    const Index special = Below(nodes.size());
    kernels_[special] = "";
    nodes[special].action =
        std::array{Action::kNone, Action::kRecordEvent, Action::kWaitEvent}.at(Below(3));
    nodes[special].event = Below(kEvents);
    p_.AddGraph(std::move(nodes));
  }

  void AddStep() {
    const Index stream = Below(p_.pass.streams.size());
    const Index event = Below(kEvents);
    const Index choice = Below(24);
    if (choice < 8) {
      p_.Launch("k", stream);
    } else if (choice < 12) {
      p_.Record(event, stream);
    } else if (choice < 16) {
      p_.Wait(stream, event);
    } else if (choice < 18) {
      p_.LaunchGraph(0, stream, kernels_);
    } else if (choice < 19) {
      const MemoryKind from =
          std::array{MemoryKind::kPageable, MemoryKind::kPinned, MemoryKind::kDevice}.at(Below(3));
      const bool download = from == MemoryKind::kDevice && Below(2) == 0;
      p_.PlainCopy(Below(2), from, download ? MemoryKind::kPinned : MemoryKind::kDevice);
    } else if (choice < 20) {
      p_.Call("cudaLaunchHostFunc", Action::kHostFunction, stream);
    } else {
      const Action action = std::array{Action::kSyncStream, Action::kQueryStream,
                                       Action::kSyncEvent, Action::kQueryEvent, Action::kSyncDevice}
                                .at(Below(5));
      const bool on_stream = action == Action::kSyncStream || action == Action::kQueryStream;
      Call& call =
          p_.Call("wait", action, on_stream ? stream : kNone, on_stream ? kNone : event).call();
      if (Queries(action) && Below(2) == 0) call.outcome = Outcome::kNotReady;
    }
  }

  static constexpr Index kEvents = 2;
  std::mt19937 random_;
  Program p_;
  std::vector<std::string> kernels_{4, "node"};
};

// Every pair, and then two random sets.
testing::AssertionResult Agrees(Generator& generator, std::map<bool, std::size_t>& pairs) {
  const Pass pass = generator.Generate();
  const Reference reference(pass);
  const OrderGraph graph(pass);
  std::array<std::vector<Index>, 4> sets;
  for (Index a = 0; a < SizeOf(pass.ops); ++a) {
    sets.at(generator.Below(sets.size())).push_back(a);
    for (Index b = 0; b < SizeOf(pass.ops); ++b) {
      ++pairs[reference.Ordered(a, b)];
      if (FindPath(graph, {a, b}).has_value() != reference.Ordered(a, b)) {
        return testing::AssertionFailure() << "operations " << a << " and " << b;
      }
    }
  }
  bool all = true;
  bool any = false;
  for (const Index a : sets[0]) {
    for (const Index b : sets[1]) {
      all = all && reference.Ordered(a, b);
      any = any || reference.Ordered(a, b) || reference.Ordered(b, a);
    }
  }
  // "Cannot judge" claims no order, and only an event wait on a legacy stream may cause it.
  const bool may_be_unknown =
      std::any_of(pass.calls.begin(), pass.calls.end(), [&](const Call& call) {
        return call.action == Action::kWaitEvent &&
               pass.streams[call.stream].kind == StreamKind::kLegacy;
      });
  const auto claims = [&](const auto& query) {
    try {
      return query();
    } catch (const CannotJudge&) {
      if (!may_be_unknown) throw;
      return false;
    }
  };
  if (claims([&] { return !FindUnordered(graph, sets[0], sets[1]); }) != all) {
    return testing::AssertionFailure() << "HappensBefore";
  }
  const auto finds_path = [&] {
    return FindDependence(graph, sets[0], sets[1]).value_or(Dependence{}).path.has_value();
  };
  if (claims(finds_path) != any) return testing::AssertionFailure() << "Independent";
  return testing::AssertionSuccess();
}

TEST(OrderProperty, ModelAgreesWithPlainReachabilityOnTenThousandPrograms) {
  std::map<bool, std::size_t> pairs;
  for (unsigned seed = 0; seed < 10'000; ++seed) {
    Generator generator(seed);
    ASSERT_TRUE(Agrees(generator, pairs)) << "seed " << seed;
  }
  EXPECT_GT(pairs[true], 50'000U);
  EXPECT_GT(pairs[false], 50'000U);
}

auto EdgesOf(const Pass& pass) {
  std::vector<std::tuple<Index, Index, Index, Index, EdgeKind>> edges;
  for (const DirectEdge& edge : FindDirectEdges(OrderGraph(pass)))
    edges.emplace_back(edge.from, edge.to, edge.to_stream, edge.to_call, edge.through);
  return edges;
}

// With one thread, the search for edges takes a short cut past what the host has waited for.
TEST(OrderProperty, IdleSecondThreadChangesNoEdge) {
  for (unsigned seed = 0; seed < 3'000; ++seed) {
    Pass pass = Generator(seed).Generate();
    const auto alone = EdgesOf(pass);
    Call& query = pass.calls.emplace_back();
    query.action = Action::kQueryStream;
    query.outcome = Outcome::kNotReady;
    query.stream = 0;
    query.thread = 1;
    ASSERT_EQ(EdgesOf(pass), alone) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpuexpect::detail
