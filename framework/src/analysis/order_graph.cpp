#include "analysis/order_graph.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// What is certain to be finished when the synchronous form of a copy or memset returns.
enum class Finished : std::uint8_t { kNothing, kEarlierWork, kItself };

Finished FinishedOnReturn(const Op& op) {
  if (op.kind == OperationKind::kMemset) {
    return op.destination == MemoryKind::kPinned ? Finished::kItself : Finished::kNothing;
  }
  if (op.source == MemoryKind::kManaged || op.destination == MemoryKind::kManaged) {
    return Finished::kNothing;
  }
  if (op.direction == Direction::kHostToDevice) {
    // From pageable memory it returns once the data is staged.
    return op.source == MemoryKind::kPinned ? Finished::kItself : Finished::kEarlierWork;
  }
  return op.direction == Direction::kDeviceToHost || op.direction == Direction::kHostToHost
             ? Finished::kItself
             : Finished::kNothing;
}

bool FollowsLegacyStream(StreamKind kind) {
  return kind == StreamKind::kBlocking || kind == StreamKind::kPerThread;
}

}  // namespace

class OrderGraph::Builder {
 public:
  explicit Builder(OrderGraph& graph)
      : graph_(graph), pass_(*graph.pass_), streams_(pass_.streams.size()) {
    graph_.stream_nodes_.assign(pass_.calls.size(), kNone);
    graph_.tails_.assign(pass_.streams.size(), kNone);
    for (Index stream = 0; stream < SizeOf(pass_.streams); ++stream) {
      if (pass_.streams[stream].kind == StreamKind::kLegacy) {
        legacy_streams_[pass_.streams[stream].context] = stream;
      }
    }
  }

  void Build() {
    auto op = pass_.ops.begin();
    for (Index at = 0; at < SizeOf(pass_.calls); ++at) {
      const Call& call = pass_.calls[at];
      while (op != pass_.ops.end() && op->call < at) ++op;
      const Op* first_op = op != pass_.ops.end() && op->call == at ? &*op : nullptr;
      if (Enqueues(call.action) && (call.TookEffect() || first_op != nullptr)) {
        AddWork(at, first_op);
      } else if (first_op != nullptr) {
        throw CannotJudge("the recording does not say how " + call.name.str() +
                          " enqueued its work");
      } else if (call.TookEffect() && (Synchronizes(call.action) || Queries(call.action))) {
        AddHostWait(at);
      }
    }
  }

 private:
  struct StreamState {
    Index floor = kNone;  // What is finished before even a programmatic launch starts.
    Index before_last = kNone;
    const Call* last_call = nullptr;
  };
  struct Return {
    Index node;
    Nanos time;
  };
  struct ThreadState {
    Index knows = kNone;  // A node after all the work that this thread has seen finish.
    std::vector<Return> returns;
    std::map<std::uint32_t, std::size_t> returns_heard;  // Of each other thread.
  };

  void Link(Index from, EdgeKind kind) {
    if (from != kNone) graph_.edges_.push_back({from, kind});
  }

  // Ends a node, which gets the edges linked since the last one.
  Index AddNode(Index call) {
    graph_.calls_.push_back(call);
    graph_.first_edge_.push_back(SizeOf(graph_.edges_));
    return graph_.size() - 1;
  }

  Index& Tail(Index stream) { return graph_.tails_[stream]; }

  void LinkStreams(std::uint32_t context, bool only_blocking, Index newer_than, EdgeKind kind) {
    for (Index other = 0; other < SizeOf(pass_.streams); ++other) {
      const Stream& stream = pass_.streams[other];
      if (stream.context == context && (!only_blocking || FollowsLegacyStream(stream.kind)) &&
          (newer_than == kNone || Tail(other) > newer_than)) {
        Link(Tail(other), kind);
      }
    }
  }

  // Links what the legacy stream's rules put before new work that already follows `follows`.
  void LinkLegacyRules(Index number, Index follows, EdgeKind kind) {
    const Stream& stream = pass_.streams[number];
    if (stream.kind == StreamKind::kLegacy) {
      LinkStreams(stream.context, /*only_blocking=*/true, follows, kind);
    } else if (const auto legacy = legacy_streams_.find(stream.context);
               legacy != legacy_streams_.end() && FollowsLegacyStream(stream.kind) &&
               (follows == kNone || Tail(legacy->second) > follows)) {
      Link(Tail(legacy->second), kind);
    }
  }

  void HearFromOtherThreads(const Call& call) {
    ThreadState& thread = threads_[call.thread];
    const std::size_t edges_before = graph_.edges_.size();
    for (const auto& [id, other] : threads_) {
      if (id == call.thread || other.returns.empty()) continue;
      std::size_t& heard = thread.returns_heard[id];
      const std::size_t heard_before = heard;
      while (heard < other.returns.size() && other.returns[heard].time <= call.start) ++heard;
      if (heard > heard_before) Link(other.returns[heard - 1].node, EdgeKind::kOtherThread);
    }
    if (graph_.edges_.size() == edges_before) return;
    Link(thread.knows, EdgeKind::kHostOrder);
    thread.knows = AddNode(kNone);
  }

  void AddWork(Index at, const Op* first_op) {
    const Call& call = pass_.calls[at];
    HearFromOtherThreads(call);
    StreamState& stream = streams_[call.stream];
    const Index tail = Tail(call.stream);
    const bool raced = stream.last_call != nullptr && stream.last_call->thread != call.thread &&
                       stream.last_call->end > call.start;
    const Index follows = call.programmatic ? stream.floor : raced ? stream.before_last : tail;

    const Finished finished = call.blocking_form && first_op != nullptr
                                  ? FinishedOnReturn(*first_op)
                                  : Finished::kNothing;
    if (finished == Finished::kEarlierWork) {
      Link(follows, EdgeKind::kHostWait);
      LinkLegacyRules(call.stream, follows, EdgeKind::kHostWait);
      AddReturn(at);
    }

    Link(follows, EdgeKind::kStream);
    if (raced) Link(tail, EdgeKind::kRace);
    LinkLegacyRules(call.stream, follows, EdgeKind::kLegacy);
    if (call.action == Action::kWaitEvent) Link(Recorded(call.event), EdgeKind::kEvent);
    Link(threads_[call.thread].knows, EdgeKind::kHostOrder);
    const Index node = graph_.stream_nodes_[at] = Tail(call.stream) = AddNode(at);
    if (follows != tail) {
      // What comes next follows both.
      Link(tail, EdgeKind::kStream);
      Link(node, EdgeKind::kStream);
      Tail(call.stream) = AddNode(kNone);
    }

    stream.before_last = follows;
    stream.last_call = &call;
    if (call.action == Action::kRecordEvent) {
      records_[call.event] = Tail(call.stream);
    } else {
      stream.floor = call.action == Action::kLaunch ? follows : Tail(call.stream);
    }
    // An event in a launch's attributes fires when the kernel has started, not when it has ended.
    if (call.action == Action::kLaunch && call.event != kNone) records_[call.event] = follows;
    if (call.action == Action::kWaitValue) graph_.blind_waits_.push_back(node);
    if (finished == Finished::kItself) {
      Link(Tail(call.stream), EdgeKind::kHostWait);
      AddReturn(at);
    }
  }

  void AddHostWait(Index at) {
    const Call& call = pass_.calls[at];
    if (call.action == Action::kSyncDevice) {
      LinkStreams(call.context, /*only_blocking=*/false, kNone, EdgeKind::kHostWait);
    } else if (call.action == Action::kSyncEvent || call.action == Action::kQueryEvent) {
      Link(Recorded(call.event), EdgeKind::kHostWait);
    } else {
      Link(Tail(call.stream), EdgeKind::kHostWait);
      if (call.action == Action::kSyncStream &&
          pass_.streams[call.stream].kind == StreamKind::kLegacy) {
        LinkLegacyRules(call.stream, Tail(call.stream), EdgeKind::kHostWait);
      }
    }
    AddReturn(at);
  }

  void AddReturn(Index at) {
    ThreadState& thread = threads_[pass_.calls[at].thread];
    Link(thread.knows, EdgeKind::kHostOrder);
    thread.knows = AddNode(at);
    thread.returns.push_back({thread.knows, pass_.calls[at].end});
  }

  // An event not recorded in the pass is complete, because the device was idle before it.
  [[nodiscard]] Index Recorded(Index event) const {
    const auto found = records_.find(event);
    return found == records_.end() ? kNone : found->second;
  }

  OrderGraph& graph_;
  const Pass& pass_;
  std::vector<StreamState> streams_;
  std::map<std::uint32_t, Index> legacy_streams_;  // By context.
  std::map<std::uint32_t, ThreadState> threads_;
  std::unordered_map<Index, Index> records_;  // The node that each event stands for now.
};

OrderGraph::OrderGraph(const Pass& pass) : pass_(&pass) {
  RequireNoGap(pass, GapKind::kOrder);
  Builder(*this).Build();
}

}  // namespace gpuexpect::detail
