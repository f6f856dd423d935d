#include "trace/pending_work.h"

#include <utility>

namespace gpuexpect::detail {

std::vector<Index> PendingWork::Add(Index call) {
  const Call& added = pass_.calls[call];
  const Index first = SizeOf(earlier_);
  const auto follow = [&](Index earlier) {
    if (IsPending(earlier)) earlier_.push_back(earlier);
  };
  std::vector<Index> recorded{call};
  follow(Tail(added.stream));
  std::vector<Index> others = links_.ByLegacyRule(added.stream);
  if (ObeysLegacyRule(added, pass_.streams[added.stream].kind)) {
    for (const Index other : others) follow(Tail(other));
    links_.FollowedLegacyRule(added.stream);
  } else {
    // The event covers the legacy stream's work, although its own stream does not.
    for (const Index other : others) recorded.push_back(Tail(other));
  }

  const auto use_event = [&](Action action, Index event) {
    if (action == Action::kWaitEvent) {
      for (const Index earlier : events_[event]) follow(earlier);
    } else if (event != kNone) {
      events_[event] = recorded;
    }
  };
  use_event(added.action, added.event);
  if (added.graph != kNone) {
    const Graph& graph = pass_.graphs[added.graph];
    Index& last_launch = last_launches_.try_emplace(graph.executable, kNone).first->second;
    follow(last_launch);
    if (added.action == Action::kGraphLaunch) {
      last_launch = call;
      for (const GraphNode& node : graph.nodes) use_event(node.action, node.event);
    }
  }

  if (call >= nodes_.size()) nodes_.resize(std::size_t{call} + 1);
  nodes_[call] = {first, SizeOf(earlier_) - first, true};
  if (added.stream >= tails_.size()) tails_.resize(std::size_t{added.stream} + 1, kNone);
  tails_[added.stream] = call;
  links_.Touch(added.stream);
  return others;
}

std::vector<Index> PendingWork::FinishFor(const Call& wait) {
  if (wait.action == Action::kSyncDevice) return FinishContext(wait.context);
  if (wait.stream == kNone) return Finish(events_[wait.event]);
  std::vector<Index> needed{Tail(wait.stream)};
  if (ObeysLegacyRule(wait, pass_.streams[wait.stream].kind)) {
    for (const Index other : links_.ByLegacyRule(wait.stream)) needed.push_back(Tail(other));
    links_.FollowedLegacyRule(wait.stream);  // Finished work needs no following.
  }
  return Finish(std::move(needed));
}

std::vector<Index> PendingWork::FinishContext(std::uint32_t context) {
  std::vector<Index> needed = links_.TakeContext(context, /*waiter=*/0);
  for (Index& stream : needed) stream = Tail(stream);
  return Finish(std::move(needed));
}

std::vector<Index> PendingWork::Follow(Index at, const Op* op) {
  const Call& call = pass_.calls[at];
  if (!call.TookEffect()) return {};
  if (Synchronizes(call.action) || Queries(call.action)) return FinishFor(call);
  if (!Enqueues(call.action)) return {};
  const Finished rule =
      op != nullptr ? RuleForReturn(*op, FormOf(call)).finished : Finished::kNothing;
  std::vector<Index> finished;
  if (rule == Finished::kEarlierWork) finished = FinishFor(call);
  Add(at);
  return rule == Finished::kItself ? FinishThrough(at) : finished;
}

std::vector<Index> PendingWork::Finish(std::vector<Index> calls) {
  std::vector<Index> finished;
  while (!calls.empty()) {
    const Index call = calls.back();
    calls.pop_back();
    if (!IsPending(call)) continue;
    Node& node = nodes_[call];
    node.pending = false;
    finished.push_back(call);
    const auto first = earlier_.begin() + node.first_earlier;
    calls.insert(calls.end(), first, first + node.earlier_count);
  }
  return finished;
}

}  // namespace gpuexpect::detail
