#include "capture/hold/gate_ledger.h"

#include <algorithm>

namespace gpuexpect::detail {
namespace {

// A gate behind an event record keeps later work held when the event is waited for. But gates take
// room in the launch queue, and many would fill it for a body that fits.
constexpr int kMostGatesAfterEvents = 8;

template <typename Clock>
void Merge(const Clock& from, Clock& into) {
  for (const auto& [stream, gate] : from) into[stream] = std::max(into[stream], gate);
}

}  // namespace

bool GateLedger::Lane::OpenUpTo(Gate gate) const {
  if (*word >= gate) return false;
  *word = gate;
  return true;
}

void GateLedger::AddStream(const Stream& stream, Word* word) {
  *word = 0;
  StreamLane& lane = streams_.emplace_back();
  lane.word = word;
  lane.kind = stream.kind;
  lane.context = stream.context;
}

void GateLedger::AddContext(std::uint32_t context, Word* word) {
  *word = 0;
  contexts_[context] = {word};
}

std::optional<GateLedger::Gate> GateLedger::GateForContext(std::uint32_t context) {
  Lane& lane = contexts_.at(context);
  if (lane.IsShut()) return std::nullopt;
  return ++lane.last_gate;
}

std::optional<GateLedger::Gate> GateLedger::GateForWork(Index stream) {
  StreamLane& lane = streams_[stream];
  if (!lane.IsShut()) return Shut(stream);
  if (!lane.event_recorded || lane.gates_after_events == kMostGatesAfterEvents) return std::nullopt;
  ++lane.gates_after_events;
  return Shut(stream);
}

std::optional<GateLedger::Gate> GateLedger::GateForQuery(Index stream) {
  if (streams_[stream].held_for_queries) return std::nullopt;
  return Shut(stream);
}

GateLedger::Gate GateLedger::Shut(Index stream) {
  StreamLane& lane = streams_[stream];
  if (!lane.IsShut()) lane.gates_after_events = 0;
  lane.held_for_queries = true;
  lane.event_recorded = false;
  return lane.clock[stream] = ++lane.last_gate;
}

void GateLedger::FollowLegacyRules(StreamLane& lane) {
  if (lane.kind == StreamKind::kNonBlocking) return;
  for (const StreamLane& other : streams_) {
    if (other.context == lane.context && other.kind != StreamKind::kNonBlocking &&
        (lane.kind == StreamKind::kLegacy) != (other.kind == StreamKind::kLegacy)) {
      Merge(other.clock, lane.clock);
    }
  }
}

void GateLedger::Enqueued(const Call& call, const Graph* launched) {
  StreamLane& lane = streams_[call.stream];
  FollowLegacyRules(lane);
  const auto use_event = [&](Action action, Index event) {
    if (action == Action::kWaitEvent) {
      Merge(events_[event].clock, lane.clock);
    } else if (event != kNone) {
      events_[event] = {lane.clock};
      lane.event_recorded = true;
    }
  };
  use_event(call.action, call.event);
  if (launched == nullptr) return;
  for (const GraphNode& node : launched->nodes) use_event(node.action, node.event);
}

bool GateLedger::OpenFor(const Call& call) {
  if (call.action == Action::kSyncDevice) return OpenContext(call.context);
  if (call.stream == kNone) return Open(events_[call.event].clock);
  StreamLane& lane = streams_[call.stream];
  lane.held_for_queries = true;
  FollowLegacyRules(lane);
  return Open(lane.clock);
}

bool GateLedger::Open(const Clock& clock) {
  bool opened = false;
  for (const auto& [stream, gate] : clock) opened |= streams_[stream].OpenUpTo(gate);
  return opened;
}

bool GateLedger::OpenContext(std::uint32_t context) {
  bool opened = false;
  for (StreamLane& lane : streams_) {
    if (lane.context != context) continue;
    lane.held_for_queries = true;
    opened |= Open(lane.clock);
  }
  const auto found = contexts_.find(context);
  if (found != contexts_.end()) opened |= found->second.OpenUpTo(found->second.last_gate);
  return opened;
}

bool GateLedger::OpenAll() {
  bool opened = false;
  for (const StreamLane& lane : streams_) opened |= lane.OpenUpTo(lane.last_gate);
  for (const auto& [context, lane] : contexts_) opened |= lane.OpenUpTo(lane.last_gate);
  return opened;
}

bool GateLedger::ForceStreamsOpen() {
  for (auto& entry : events_) {
    for (const auto& [stream, gate] : entry.second.clock) {
      entry.second.forced |= *streams_[stream].word < gate;
    }
  }
  bool opened = false;
  for (StreamLane& lane : streams_) {
    if (!lane.OpenUpTo(lane.last_gate)) continue;
    lane.held_for_queries = false;
    opened = true;
  }
  return opened;
}

bool GateLedger::ForceAllOpen() {
  const bool opened_streams = ForceStreamsOpen();
  return OpenAll() || opened_streams;
}

bool GateLedger::WasForced(Index event) const {
  const auto found = events_.find(event);
  return found != events_.end() && found->second.forced;
}

}  // namespace gpuexpect::detail
