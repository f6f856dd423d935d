#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "capture/held_run.h"
#include "trace/pending_work.h"

namespace gpuexpect::detail {

// Knows which gates are shut and opens them. It makes no CUDA call and is not thread-safe.
//
// Each stream has a host word and numbered gates: gate n holds the stream until the word reaches n.
// A wait is given just the work that it needs. Everything else stays held, so that a later wait for
// it still shows, and the ledger notes the streams for which that was not possible.
class GateLedger {
 public:
  using Word = std::atomic<std::uint32_t>;
  using Gate = std::uint32_t;

  // Both must outlive this.
  GateLedger(const HoldPlan& plan, HeldRun& run) : plan_(plan), run_(run), pending_(run.pass) {}

  // For the stream that was last added to the run.
  void AddStream(Word* word);
  // The context's private stream. It carries no work, so only a device-wide wait feels its gate.
  void AddContext(std::uint32_t context, Word* word);

  // Each returns the gate that must be enqueued now, if any, and counts it as shut.
  std::optional<Gate> GateForWork(Index stream);
  // A stream that the body itself has waited for must go on saying that it is ready.
  std::optional<Gate> GateForQuery(Index stream);
  // None while one of its streams is shut, since each shut stream blocks a hardware queue.
  std::optional<Gate> GateForContext(std::uint32_t context);

  [[nodiscard]] Gate LastGate(Index stream) const { return lanes_[stream].last_gate; }
  // Notes a call that has enqueued something behind `gate`. Returns false if that was open by then.
  bool Enqueued(Index call, Gate gate);

  // Each returns whether it opened a gate, and opens the private streams too.
  bool OpenFor(const Call& call);  // What a synchronise, query, copy or free needs.
  // Makes room in a stream's launch queue, unless too little is pending there to fill it.
  bool OpenOldest(Index stream, bool more_than_last_time);
  bool Force();  // Everything, for a stall whose need is not known.
  bool OpenPrivateStreams();
  void OpenForGood();

  // The streams whose work was let through without need since this was last asked.
  std::vector<Index> TakeEarlyStreams() { return std::exchange(early_, {}); }

  [[nodiscard]] bool IsEverHeld(Index stream) const { return lanes_[stream].held; }
  [[nodiscard]] bool HoldsAnyStream() const { return !shut_lanes_.empty(); }
  [[nodiscard]] bool HoldsWorkOn(Index stream) const;
  // As it was at NoteWasFull, or until then as another stream was.
  [[nodiscard]] bool IsAboutAsFullAsBefore(Index stream) const;
  // A call on this stream needed nothing more than room in the queue.
  void NoteWasFull(Index stream);

  // For the age of the gates.
  void SetTime(Nanos time) { time_ = time; }
  [[nodiscard]] Nanos LongestShut() const;

 private:
  // A shut gate, and the calls between it and the next.
  struct Section {
    Gate gate = 0;
    std::size_t position = 0;
    Nanos shut_at = 0;
    Index last_call = kNone;
    Index last_work = kNone;
    std::size_t slots = 0;  // About how many it takes in the launch queue.
  };
  struct Lane {
    Word* word = nullptr;
    bool held = true;
    Gate last_gate = 0;
    std::deque<Section> shut;
    std::size_t calls = 0;
    std::size_t slots = 0;
    std::size_t slots_when_stalled = 0;
    std::size_t slots_when_full = 0;
    std::size_t slots_to_free = 0;
    bool was_followed = false;  // An event or another stream stands for its work so far.
    bool held_for_queries = false;
  };
  struct PrivateLane {
    Word* word = nullptr;
    Gate last_gate = 0;
  };

  Gate Shut(Index stream);
  bool OpenBefore(const std::vector<Index>& finished);
  bool OpenUpTo(Index stream, Gate gate);
  [[nodiscard]] std::size_t SlotsOf(const Call& call) const;

  const HoldPlan& plan_;
  HeldRun& run_;
  PendingWork pending_;
  std::vector<Lane> lanes_;
  std::set<Index> shut_lanes_;
  std::map<std::uint32_t, PrivateLane> contexts_;
  std::vector<Gate> gate_of_call_;
  std::vector<Index> early_;
  std::size_t slots_of_a_full_queue_ = 0;
  Nanos time_ = 0;
};

}  // namespace gpuexpect::detail
