#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "capture/hold/gate_ledger.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Decides when the body of a held pass has stalled, opens gates for it, and writes the stalls into
// the pass. It makes no CUDA call, reads no clock and is not thread-safe.
//
// Patience is counted in the time given to Tick, so that a pause of the whole process is no stall.
// Calls are positions in pass.calls, and a `site` stands for a call stack.
class Watchdog {
 public:
  Watchdog(Pass& pass, GateLedger& gates, Nanos patience);

  // For a program, which is held several times.
  void BodyEntered();
  void Entered(Index call, Index site);
  // The call turned out to be an explicit synchronise, which needs no patience to be called a wait.
  void Synchronizing(Index call, Nanos now);
  // `call` has its end and outcome. Returns its stall, if it had one.
  std::optional<Index> Returned(Index call);
  void Tick(Nanos elapsed, Nanos now);
  // Opens every gate for good.
  void BodyReturned(Nanos now);

 private:
  // Something a thread may be stuck in: a call, or a run of not-ready queries.
  struct Attempt {
    Index call = kNone;
    Index site = kNone;
    Nanos deadline = 0;
    bool released = false;  // Gates were opened for it, so the next step is to open them all.
    std::optional<Index> stall;
  };
  struct Thread {
    std::optional<Attempt> call;
    std::optional<Attempt> poll;
    Nanos poll_start = 0;
    bool asked_again = false;
    // Site, stream and event of each call since it last enqueued. A repeat is not progress.
    std::set<std::tuple<Index, Index, Index>> tried;
  };

  bool ReleaseOverdueCall(Nanos now);
  bool ReleaseOverduePoll(Nanos now);
  void ReleaseHostCode(Nanos now);
  void Escalate(Attempt& attempt, Nanos now);
  void NoteRelease(Attempt& attempt, StallPlace place, Nanos start, Nanos now);
  void NoteBystanders(const Attempt* cause, Nanos now);
  void NoteNotReady(Thread& thread, const Attempt& query);
  void EndPoll(Thread& thread, bool answered, Nanos now);
  void ResumeHostCode(Nanos now);
  void AddGap(const char* reason);
  [[nodiscard]] Nanos PatienceAt(Index site) const;

  Pass& pass_;
  GateLedger& gates_;
  Nanos patience_;
  Nanos escalation_delay_;
  std::map<Index, Nanos> patience_at_;  // Shrinks at sites that have stalled.
  std::map<std::uint32_t, Thread> threads_;
  Nanos watched_ = 0;
  Nanos last_progress_ = 0;
  Nanos last_all_open_ = 0;
  Attempt host_code_;  // Its call is the last that made progress.
};

}  // namespace gpuexpect::detail
