#include "capture/hold/gate_ledger.h"

#include <algorithm>

namespace gpuexpect::detail {
namespace {

// A launch queue has about a thousand slots, of which a launch, an event or a gate takes one. With
// a gate after every so many, a full queue can be given room and keep its newer work held.
constexpr std::size_t kSlotsOfASection = 128;
constexpr std::size_t kSlotsThatMayFill = 2 * kSlotsOfASection;
constexpr std::size_t kSlotsOfAHostFunction = 17;

bool HasEvents(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(),
                     [](const GraphNode& node) { return node.action == Action::kRecordEvent; });
}

}  // namespace

void GateLedger::AddStream(Word* word) {
  *word = 0;
  const Index stream = SizeOf(lanes_);
  Lane& lane = lanes_.emplace_back();
  lane.word = word;
  lane.held = plan_.delayed.value_or(stream) == stream &&
              (!plan_.only_streams || plan_.only_streams->count(run_.stream_keys[stream]) != 0);
}

void GateLedger::AddContext(std::uint32_t context, Word* word) {
  *word = 0;
  contexts_[context] = {word};
}

std::optional<GateLedger::Gate> GateLedger::GateForContext(std::uint32_t context) {
  PrivateLane& lane = contexts_.at(context);
  const auto in_context = [&](Index stream) {
    return run_.pass.streams[stream].context == context;
  };
  if (plan_.delayed || plan_.only_streams || *lane.word < lane.last_gate ||
      std::any_of(shut_lanes_.begin(), shut_lanes_.end(), in_context)) {
    return std::nullopt;
  }
  return ++lane.last_gate;
}

std::optional<GateLedger::Gate> GateLedger::GateForWork(Index stream) {
  const Lane& lane = lanes_[stream];
  if (!lane.held) return std::nullopt;
  if (lane.shut.empty()) return Shut(stream);
  const Section& last = lane.shut.back();
  const bool wanted =
      plan_.only_gates
          ? plan_.only_gates->count({run_.stream_keys[stream], lane.calls}) != 0
          : last.slots >= kSlotsOfASection ||
                (lane.was_followed && lane.shut.size() <= plan_.most_gates_after_events);
  return wanted && last.last_call != kNone ? std::optional(Shut(stream)) : std::nullopt;
}

std::optional<GateLedger::Gate> GateLedger::GateForQuery(Index stream) {
  const Lane& lane = lanes_[stream];
  return lane.held && !lane.held_for_queries ? std::optional(Shut(stream)) : std::nullopt;
}

GateLedger::Gate GateLedger::Shut(Index stream) {
  Lane& lane = lanes_[stream];
  lane.held_for_queries = true;
  lane.was_followed = false;
  lane.shut.push_back({++lane.last_gate, lane.calls, time_});
  shut_lanes_.insert(stream);
  return lane.last_gate;
}

std::size_t GateLedger::SlotsOf(const Call& call) const {
  if (call.action == Action::kHostFunction) return kSlotsOfAHostFunction;
  if (call.action != Action::kGraphLaunch) return 1;
  return call.graph != kNone ? 1 + run_.pass.graphs[call.graph].nodes.size() : kSlotsOfASection;
}

bool GateLedger::Enqueued(Index call, Gate gate) {
  const Call& enqueued = run_.pass.calls[call];
  for (const Index other : pending_.Add(call)) lanes_[other].was_followed = true;
  Lane& lane = lanes_[enqueued.stream];
  ++lane.calls;
  lane.was_followed |= enqueued.action == Action::kGraphLaunch
                           ? enqueued.graph != kNone && HasEvents(run_.pass.graphs[enqueued.graph])
                           : enqueued.action != Action::kWaitEvent && enqueued.event != kNone;
  gate_of_call_.resize(std::max<std::size_t>(gate_of_call_.size(), call + 1));
  gate_of_call_[call] = lane.last_gate;
  if (!lane.shut.empty()) {
    Section& section = lane.shut.back();
    section.last_call = call;
    if (MakesWork(enqueued.action)) section.last_work = call;
    section.slots += SlotsOf(enqueued);
    lane.slots += SlotsOf(enqueued);
  }
  return !lane.held || *lane.word < gate;
}

bool GateLedger::OpenUpTo(Index stream, Gate gate) {
  Lane& lane = lanes_[stream];
  if (lane.shut.empty() || lane.shut.front().gate > gate) return false;
  bool early = false;
  for (; !lane.shut.empty() && lane.shut.front().gate <= gate; lane.shut.pop_front()) {
    early = early || pending_.IsPending(lane.shut.front().last_work);
    lane.slots -= lane.shut.front().slots;
  }
  *lane.word = gate;
  if (early) early_.push_back(stream);
  if (lane.shut.empty()) shut_lanes_.erase(stream);
  return true;
}

bool GateLedger::OpenBefore(const std::vector<Index>& finished) {
  std::map<Index, Gate> needed;  // By stream.
  for (const Index call : finished) {
    Gate& gate = needed[run_.pass.calls[call].stream];
    gate = std::max(gate, gate_of_call_[call]);
  }
  bool opened = OpenPrivateStreams();
  for (const auto& [stream, gate] : needed) opened |= OpenUpTo(stream, gate);
  return opened;
}

bool GateLedger::OpenFor(const Call& call) {
  const bool whole_context = call.stream == kNone && call.event == kNone;
  const std::vector<Index> finished =
      whole_context ? pending_.FinishContext(call.context) : pending_.FinishFor(call);
  bool opened = OpenBefore(finished);
  // A gate may have no call behind it yet.
  const auto open_whole = [&](Index stream) {
    lanes_[stream].held_for_queries = true;
    opened |= OpenUpTo(stream, LastGate(stream));
  };
  if (call.stream != kNone) open_whole(call.stream);
  for (Index stream = 0; whole_context && stream < SizeOf(lanes_); ++stream) {
    if (ContextCovers(call.context, run_.pass.streams[stream])) open_whole(stream);
  }
  for (const Index done : finished) {
    const Index stream = run_.pass.calls[done].stream;
    if (!lanes_[stream].shut.empty())
      run_.useful_gates.emplace(run_.stream_keys[stream], lanes_[stream].shut.front().position);
  }
  return opened;
}

bool GateLedger::OpenOldest(Index stream, bool more_than_last_time) {
  Lane& lane = lanes_[stream];
  if (lane.slots < kSlotsThatMayFill) return false;
  if (!more_than_last_time) lane.slots_when_stalled = lane.slots;
  // Each time costs milliseconds, so a queue that keeps filling is given up to half of itself.
  if (more_than_last_time || 4 * lane.slots_to_free <= lane.slots_when_full + kSlotsOfASection)
    lane.slots_to_free = std::max(kSlotsOfASection, 2 * lane.slots_to_free);
  // The newest section stays shut if it can, so that a call that needs more than room still shows.
  auto section = lane.shut.begin();
  for (std::size_t freed = section->slots;
       freed < lane.slots_to_free && lane.shut.end() - section > 2;)
    freed += (++section)->slots;
  const Gate gate = section->gate;
  // The newest work is more than a full queue needs, so it counts as early.
  if (section + 1 != lane.shut.end()) OpenBefore(pending_.FinishThrough(section->last_call));
  OpenPrivateStreams();
  OpenUpTo(stream, gate);
  return true;
}

bool GateLedger::Force() {
  bool opened = OpenPrivateStreams();
  for (const Index stream : std::vector(shut_lanes_.begin(), shut_lanes_.end())) {
    opened |= OpenUpTo(stream, LastGate(stream));
    lanes_[stream].held_for_queries = false;
  }
  return opened;
}

bool GateLedger::OpenPrivateStreams() {
  bool opened = false;
  for (const auto& [context, lane] : contexts_)
    opened |= lane.word->exchange(lane.last_gate) < lane.last_gate;
  return opened;
}

void GateLedger::OpenForGood() {
  Force();
  early_.clear();
}

bool GateLedger::HoldsWorkOn(Index stream) const {
  const std::deque<Section>& shut = lanes_[stream].shut;
  return std::any_of(shut.rbegin(), shut.rend(),
                     [&](const Section& section) { return pending_.IsPending(section.last_work); });
}

bool GateLedger::IsAboutAsFullAsBefore(Index stream) const {
  const Lane& lane = lanes_[stream];
  if (lane.slots < kSlotsThatMayFill) return false;
  if (lane.slots_when_full > 0) return 4 * lane.slots >= 3 * lane.slots_when_full;
  return slots_of_a_full_queue_ > 0 && lane.slots >= slots_of_a_full_queue_;
}

void GateLedger::NoteWasFull(Index stream) {
  Lane& lane = lanes_[stream];
  if (lane.slots_when_full == 0) lane.slots_when_full = lane.slots_when_stalled;
  slots_of_a_full_queue_ = std::max(slots_of_a_full_queue_, lane.slots_when_full);
}

Nanos GateLedger::LongestShut() const {
  Nanos longest = 0;
  for (const Index stream : shut_lanes_)
    longest = std::max(longest, time_ - lanes_[stream].shut.front().shut_at);
  return longest;
}

}  // namespace gpuexpect::detail
