#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Knows which gates are shut and opens them. It makes no CUDA call and is not thread-safe.
//
// Each stream has a host word and numbered gates: gate n holds the stream until the word reaches n.
// The ledger tracks which gates each stream and event is behind, so that a wait is given just the
// work it needs. Everything else stays held, and a later wait for it still shows.
class GateLedger {
 public:
  using Word = std::atomic<std::uint32_t>;
  using Gate = std::uint32_t;

  // Streams are numbered in the order they are added.
  void AddStream(const Stream& stream, Word* word);
  // The context's private stream. It carries no work, so only a device-wide wait feels its gate.
  void AddContext(std::uint32_t context, Word* word);

  // Each returns the gate that must be enqueued now, if any, and counts it as shut.
  std::optional<Gate> GateForContext(std::uint32_t context);
  std::optional<Gate> GateForWork(Index stream);
  // A stream that the body itself has waited for must go on saying that it is ready.
  std::optional<Gate> GateForQuery(Index stream);

  // Notes a call that has enqueued something.
  void Enqueued(const Call& call, const Graph* launched = nullptr);

  // Each returns whether it opened a gate.
  bool OpenFor(const Call& call);  // What a synchronise, query or copy needs in order to finish.
  bool OpenAll();                  // For a call that waits for the whole device.
  // For a stall that needs less than everything, though it is not known what.
  bool ForceStreamsOpen();
  bool ForceAllOpen();

  // Whether the event completed only because gates were forced open. A loop that polls it would
  // then end at once and go unseen.
  [[nodiscard]] bool WasForced(Index event) const;

 private:
  using Clock = std::map<Index, Gate>;  // The last gate of each stream that something is behind.

  struct Lane {
    Word* word = nullptr;
    Gate last_gate = 0;

    [[nodiscard]] bool IsShut() const { return *word < last_gate; }
    bool OpenUpTo(Gate gate) const;
  };
  struct StreamLane : Lane {
    StreamKind kind = StreamKind::kUnknown;
    std::uint32_t context = 0;
    Clock clock;
    bool held_for_queries = false;
    bool event_recorded = false;  // Since its last gate.
    int gates_after_events = 0;
  };
  struct Event {
    Clock clock;
    bool forced = false;
  };

  Gate Shut(Index stream);
  void FollowLegacyRules(StreamLane& lane);
  bool Open(const Clock& clock);
  bool OpenContext(std::uint32_t context);

  std::vector<StreamLane> streams_;
  std::map<std::uint32_t, Lane> contexts_;
  std::map<Index, Event> events_;
};

}  // namespace gpuexpect::detail
