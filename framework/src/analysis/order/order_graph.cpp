#include "analysis/order/order_graph.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <unordered_map>

#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
class OrderGraph::Builder {
 public:
  explicit Builder(OrderGraph& graph)
      : graph_(graph), pass_(*graph.pass_), streams_(pass_.streams.size()), links_(pass_.streams) {
    graph_.call_nodes_.assign(pass_.calls.size(), {kNone, kNone});
    graph_.op_nodes_.assign(pass_.ops.size(), kNone);
    graph_.tails_.assign(pass_.streams.size(), kNone);
    // Most calls have one node and two edges.
    graph_.calls_.reserve(pass_.calls.size());
    graph_.ops_.reserve(pass_.calls.size());
    graph_.first_edge_.reserve(pass_.calls.size() + 1);
    graph_.edges_.reserve(2 * pass_.calls.size());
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
      } else if (call.action == Action::kHostAccess) {
        AddHostAccess(at);
      } else if (call.action == Action::kTellThread) {
        told_[call.event] = threads_[call.thread].knows;
      } else if (call.action == Action::kHearThread) {
        Link(Lookup(told_, call.event), EdgeKind::kHostOrder);
        Link(threads_[call.thread].knows, EdgeKind::kHostOrder);
        threads_[call.thread].knows = AddNode(kNone);
      }
    }
  }

 private:
  struct StreamState {
    Index floor = kNone;  // What is finished before even a programmatic launch starts.
    Index before_last = kNone;
    const Call* last_call = nullptr;
    std::unordered_map<std::uint32_t, Index> last_by_thread;
  };
  struct ThreadState {
    Index knows = kNone;  // A node after all the work that this thread has seen finish.
    Index heard = kNone;  // What `returned_` was when it last looked.
  };
  using Return = std::pair<Nanos, Index>;  // The time at which a wait returned, and its node.

  void Link(Index from, EdgeKind kind) {
    if (from != kNone) graph_.edges_.push_back({from, kind});
  }

  // Ends a node, which gets the edges linked since the last one.
  Index AddNode(Index call) {
    graph_.calls_.push_back(call);
    graph_.ops_.push_back(kNone);
    graph_.first_edge_.push_back(SizeOf(graph_.edges_));
    return graph_.size() - 1;
  }

  Index& Tail(Index stream) { return graph_.tails_[stream]; }

  // Links what the legacy stream's rules put before new work on a stream.
  void LinkLegacyRules(Index stream, EdgeKind kind, bool whole = false) {
    for (const Index other : links_.ByLegacyRule(stream, whole)) Link(Tail(other), kind);
  }

  // The node that an event recorded now stands for.
  Index Snapshot(Index record_call) {
    const Index stream = pass_.calls[record_call].stream;
    if (!FollowsLegacyStream(pass_.streams[stream].kind)) return Tail(stream);
    Link(Tail(stream), EdgeKind::kStream);
    LinkLegacyRules(stream, EdgeKind::kLegacy);
    return AddNode(record_call);
  }

  // Any thread may have been told of a wait that returned before its call began.
  void HearFromOtherThreads(const Call& call) {
    ThreadState& thread = threads_[call.thread];
    if (threads_.size() == 1) return;
    if (!returns_.empty() && returns_.top().first <= call.start) {
      Link(returned_, EdgeKind::kOtherThread);
      for (; !returns_.empty() && returns_.top().first <= call.start; returns_.pop())
        Link(returns_.top().second, EdgeKind::kOtherThread);
      returned_ = AddNode(kNone);
    }
    if (std::exchange(thread.heard, returned_) == returned_) return;
    Link(returned_, EdgeKind::kOtherThread);
    Link(thread.knows, EdgeKind::kHostOrder);
    thread.knows = AddNode(kNone);
  }

  void LinkLegacyRulesOf(const Call& call, bool follows_tail) {
    if (!ObeysLegacyRule(call, pass_.streams[call.stream].kind)) return;
    const bool certain = call.action != Action::kWaitEvent;
    LinkLegacyRules(call.stream, certain ? EdgeKind::kLegacy : EdgeKind::kLegacyWait,
                    !follows_tail);
    if (certain) links_.FollowedLegacyRule(call.stream);
  }

  // Notes what later calls can take order from, once the call has its nodes.
  void Remember(Index at, Index follows) {
    const Call& call = pass_.calls[at];
    const auto [start, end] = graph_.call_nodes_[at];
    StreamState& stream = streams_[call.stream];
    links_.Touch(call.stream);
    stream.before_last = follows;
    stream.last_call = &call;
    stream.last_by_thread[call.thread] = end;
    if (call.action == Action::kRecordEvent) {
      records_[call.event] = Snapshot(at);
    } else {
      stream.floor = call.action == Action::kLaunch ? follows : Tail(call.stream);
    }
    // An event in a launch's attributes fires when the kernel has started, not when it has ended.
    if (call.action == Action::kLaunch && call.event != kNone) {
      Link(follows, EdgeKind::kStream);
      Link(end, EdgeKind::kInsideKernel);
      records_[call.event] = AddNode(kNone);
    }
    if (call.action == Action::kStreamWork && FactsOf(call).role == Role::kFree) {
      Link(frees_, EdgeKind::kAllocator);
      Link(end, EdgeKind::kAllocator);
      frees_ = AddNode(kNone);
    }
    if (call.action == Action::kHostFunction && pass_.kind == PassKind::kRaces) {
      Link(host_functions_, EdgeKind::kHostFunction);
      Link(end, EdgeKind::kHostFunction);
      host_functions_ = AddNode(kNone);
    }
    // A graph whose nodes are unknown may wait for any event, and record any.
    const bool unknown_graph = call.action == Action::kGraphLaunch && call.graph == kNone;
    any_unknown_graph_ = any_unknown_graph_ || unknown_graph;
    if (call.action == Action::kWaitValue || unknown_graph ||
        (call.action == Action::kWaitEvent && (any_unknown_graph_ || call.foreign_event))) {
      graph_.blind_waits_.push_back(start);
    }
  }

  void AddWork(Index at, const Op* first_op) {
    const Call& call = pass_.calls[at];
    HearFromOtherThreads(call);
    const StreamState& stream = streams_[call.stream];
    const Index tail = Tail(call.stream);
    const bool raced = stream.last_call != nullptr && stream.last_call->thread != call.thread &&
                       stream.last_call->end > call.start;
    const Index follows = call.programmatic ? stream.floor : raced ? stream.before_last : tail;

    const Finished finished =
        first_op != nullptr ? RuleForReturn(*first_op, FormOf(call)).finished : Finished::kNothing;
    if (finished == Finished::kEarlierWork) {
      Link(follows, EdgeKind::kHostWait);
      LinkLegacyRules(call.stream, EdgeKind::kHostWait);
      AddReturn(at);
    }

    Link(follows, EdgeKind::kStream);
    if (raced) Link(tail, EdgeKind::kRace);
    if (raced && !call.programmatic)
      Link(Lookup(stream.last_by_thread, call.thread), EdgeKind::kStream);
    if (call.programmatic) Link(tail, EdgeKind::kInsideKernel);
    LinkLegacyRulesOf(call, follows == tail);
    if (call.action == Action::kStreamWork && FactsOf(call).role == Role::kAllocate &&
        !call.isolated_pool)
      Link(frees_, EdgeKind::kAllocator);
    if (call.action == Action::kWaitEvent) Link(Recorded(call.event), EdgeKind::kEvent);
    Link(threads_[call.thread].knows, EdgeKind::kHostOrder);
    if (call.graph != kNone) {
      Link(Lookup(last_launches_, pass_.graphs[call.graph].executable), EdgeKind::kGraph);
    }
    const Index start = AddNode(at);
    const Index node = Tail(call.stream) = call.action == Action::kStreamWork && first_op == nullptr
                                               ? start
                                               : PlaceOps(at, first_op, start);
    graph_.call_nodes_[at] = {start, node};
    if (follows != tail) {
      // What comes next follows both.
      Link(tail, EdgeKind::kStream);
      Link(node, EdgeKind::kStream);
      Tail(call.stream) = AddNode(kNone);
    }

    Remember(at, follows);
    if (finished == Finished::kItself) {
      Link(Tail(call.stream), EdgeKind::kHostWait);
      AddReturn(at);
    }
  }

  // Gives each operation of the call its node, and returns the node at which they have all ended.
  Index PlaceOps(Index at, const Op* first_op, Index start) {
    const Call& call = pass_.calls[at];
    const std::vector<Index> nodes =
        call.graph != kNone ? AddGraphNodes(at, start) : std::vector<Index>();
    Index shared = call.graph != kNone ? kNone : start;
    const Index first =
        first_op != nullptr ? static_cast<Index>(first_op - pass_.ops.data()) : kNone;
    for (Index op = first; op < SizeOf(pass_.ops) && pass_.ops[op].call == at; ++op) {
      const bool known = call.graph != kNone && pass_.ops[op].node != kNone;
      if (!known && shared == kNone) {
        Link(start, EdgeKind::kGraph);
        shared = AddNode(at);
      }
      const Index node = graph_.op_nodes_[op] = known ? nodes[pass_.ops[op].node] : shared;
      graph_.ops_[node] = std::min(graph_.ops_[node], op);
    }
    if (call.graph == kNone) return start;

    std::vector<bool> followed(nodes.size());
    for (const GraphNode& node : pass_.graphs[call.graph].nodes) {
      for (const Index earlier : node.after_end) followed[earlier] = true;
    }
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      if (!followed[node]) Link(nodes[node], EdgeKind::kGraph);
    }
    Link(nodes.empty() ? start : kNone, EdgeKind::kGraph);
    Link(shared, EdgeKind::kGraph);
    return last_launches_[pass_.graphs[call.graph].executable] = AddNode(kNone);
  }

  std::vector<Index> AddGraphNodes(Index at, Index start) {
    std::vector<Index> nodes;
    for (const GraphNode& node : pass_.graphs[pass_.calls[at].graph].nodes) {
      if (node.after_end.empty() && node.after_start.empty()) Link(start, EdgeKind::kGraph);
      for (const Index earlier : node.after_end) Link(nodes[earlier], EdgeKind::kGraph);
      for (const Index earlier : node.after_start) {
        // What was finished when that node started. A copy, because linking moves the edges.
        const Edges into = graph_.Into(nodes[earlier]);
        for (const Edge& edge : std::vector<Edge>(into.begin(), into.end()))
          Link(edge.from, edge.kind);
        Link(nodes[earlier], EdgeKind::kInsideKernel);
      }
      if (node.action == Action::kWaitEvent) Link(Recorded(node.event), EdgeKind::kEvent);
      nodes.push_back(AddNode(at));
      if (node.action == Action::kRecordEvent) records_[node.event] = nodes.back();
      if (node.action == Action::kWaitValue) graph_.blind_waits_.push_back(nodes.back());
    }
    return nodes;
  }

  void AddHostWait(Index at) {
    const Call& call = pass_.calls[at];
    if (call.action == Action::kSyncDevice) {
      for (const Index stream : links_.TakeContext(call.context, call.thread))
        Link(Tail(stream), EdgeKind::kHostWait);
    } else if (call.action == Action::kSyncEvent || call.action == Action::kQueryEvent) {
      Link(Recorded(call.event), EdgeKind::kHostWait);
    } else {
      Link(Tail(call.stream), EdgeKind::kHostWait);
      if (ObeysLegacyRule(call, pass_.streams[call.stream].kind))
        LinkLegacyRules(call.stream, EdgeKind::kHostWait);
    }
    AddReturn(at);
    if (call.foreign_event) graph_.blind_waits_.push_back(threads_[call.thread].knows);
  }

  void AddHostAccess(Index at) {
    HearFromOtherThreads(pass_.calls[at]);
    Link(host_functions_, EdgeKind::kHostFunction);
    Link(threads_[pass_.calls[at].thread].knows, EdgeKind::kHostOrder);
    const Index node = AddNode(at);
    graph_.call_nodes_[at] = {node, node};
  }

  void AddReturn(Index at) {
    ThreadState& thread = threads_[pass_.calls[at].thread];
    Link(thread.knows, EdgeKind::kHostOrder);
    thread.knows = AddNode(at);
    returns_.emplace(pass_.calls[at].end, thread.knows);
  }

  // An event not recorded in the pass is complete, because the device was idle before it.
  [[nodiscard]] Index Recorded(Index event) const { return Lookup(records_, event); }

  static Index Lookup(const std::unordered_map<Index, Index>& nodes, Index key) {
    const auto found = nodes.find(key);
    return found == nodes.end() ? kNone : found->second;
  }

  OrderGraph& graph_;
  const Pass& pass_;
  std::vector<StreamState> streams_;
  StreamLinks links_;
  std::priority_queue<Return, std::vector<Return>, std::greater<>>
      returns_;                   // Not yet in returned_.
  Index returned_ = kNone;        // A node that may follow every wait that has returned.
  Index frees_ = kNone;           // A node that may follow every stream-ordered free.
  Index host_functions_ = kNone;  // A node that may follow every one of those.
  std::map<std::uint32_t, ThreadState> threads_;
  std::unordered_map<Index, Index> records_;        // The node that each event stands for now.
  std::unordered_map<Index, Index> last_launches_;  // Where each executable graph last ended.
  std::unordered_map<Index, Index> told_;  // What a thread knew as it started another, or ended.
  bool any_unknown_graph_ = false;
};

OrderGraph::OrderGraph(const Pass& pass) : pass_(&pass) {
  RequireEvidence(pass, Evidence::kOrder);
  Builder(*this).Build();
}

}  // namespace gpuexpect::detail
