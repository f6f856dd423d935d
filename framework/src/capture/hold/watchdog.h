#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "capture/held_run.h"
#include "capture/hold/gate_ledger.h"
#include "capture/hold/patience.h"
#include "capture/hold/thread_watch.h"

namespace gpuexpect::detail {

// What CUDA's rules say of a call before it is made.
enum class Expect : std::uint8_t {
  kNothing,
  kWait,         // It is watched for a moment the first time at its site, and then believed.
  kCertainWait,  // It is believed at once.
  kSynchronize,  // Likewise, and it is a wait without a stall.
};

// Decides when the body of a held pass has stalled, opens gates for it, and writes the stalls and
// the early work into the run. It makes no CUDA call, reads no clock and is not thread-safe.
//
// Patience is counted in the time given to Tick, so that a pause of the whole process is no stall.
// Calls are positions in the pass, and `now` is on the pass's clock.
class Watchdog {
 public:
  // All three must outlive this.
  Watchdog(const HoldPlan& plan, HeldRun& run, GateLedger& gates);

  // The first is the one that runs the body.
  void AddThread(std::uint32_t thread, ThreadProbe probe);
  // For a program, which is held several times.
  void BodyEntered();
  // Opens every gate for good.
  void BodyReturned(Nanos now);
  // `elapsed` is the time since the last tick.
  void Tick(Nanos elapsed, Nanos now);

  // The steps of one call. The middle ones come once for each driver call inside it.
  void Entered(Index call);
  void InOwnCode(std::uint32_t thread);
  void InDriver(Index call, Expect expect, Nanos now);
  // `call` has its end and outcome. `held` is false if its work had no shut gate before it. Returns
  // its stall, if it had one.
  std::optional<Index> Returned(Index call, bool held);

  // Whether another thread's earlier copy has yet to show if it blocks. If this one went ahead, it
  // could miss a driver lock that it meets in a free run.
  [[nodiscard]] bool MustYield(std::uint32_t thread) const;
  [[nodiscard]] bool AnyThreadIsInACopy() const;
  // Whether the thread's call, which has returned, must be kept from it for the ThreadWatch.
  [[nodiscard]] bool MustLinger(std::uint32_t thread) const {
    return watch_ && !callers_.at(thread).repeats;
  }

  // Where each thread stands, if the body has got no further for long with every gate open.
  [[nodiscard]] std::optional<std::vector<Standing>> Deadlock() const;

 private:
  // Something a thread may be stuck in: a call, a run of not-ready queries, or host code.
  struct Attempt {
    Index call = kNone;
    SiteKey site = 0;
    Nanos deadline = 0;
    Nanos entered = 0;
    Expect expect = Expect::kNothing;
    std::optional<Nanos> in_driver_since{};  // Nothing while it is in gpuexpect's own code.
    std::optional<Nanos> due_since{};
    // Other threads' calls that began by then get their time to show if they are blocked.
    std::optional<Nanos> cutoff{};
    bool released = false;     // Gates were opened for it, so the next step is to open them all.
    bool only_oldest = false;  // Those were only to make room in its launch queue.
    std::optional<Index> stall{};
  };
  struct Caller {
    std::optional<Attempt> call;
    std::optional<Attempt> poll;
    Index last_call = kNone;
    Nanos poll_start = 0;
    std::size_t polls = 0;  // Not-ready answers in a row.
    // How many of those each site got about each stream or event, and a query that got many.
    std::map<std::tuple<SiteKey, Index, Index>, std::size_t> refusals;
    Index loop = kNone;
    bool enqueues = false;
    // Site, stream and event of each call since it last enqueued. A repeat is not progress.
    std::set<std::tuple<SiteKey, Index, Index>> tried;
    bool repeats = false;  // Its latest call is from such a site, and has not been progress.
  };
  struct Watch {
    std::uint32_t cause = 0;  // The thread whose wait was released.
    Nanos released = 0;       // On the pass's clock.
    Nanos deadline = 0;
    bool cause_returned = false;
  };

  // watchdog.cpp follows the calls.
  void NoteNotReady(Caller& caller, const Attempt& query);
  void EndPoll(Caller& caller, const Call* answer, Nanos now);
  void ResumeHostCode(Nanos now);
  void NoteProgress(Caller& caller, const Attempt& attempt);

  // releases.cpp opens the gates.
  bool MakeRoomAgain(Nanos now);
  bool ReleaseOverdueCall(Nanos now);
  bool ReleaseOverduePoll(Nanos now);
  void ReleaseHostCode(Nanos now);
  bool MayRelease(Attempt& attempt);
  [[nodiscard]] bool IsKeptWaitingBy(const Attempt& attempt, const Attempt& other) const;
  void Release(Attempt& attempt, Nanos now);
  bool MakeRoom(Attempt& attempt, Nanos now);
  void Escalate(Attempt& attempt, Nanos now);
  void NoteStall(Attempt& attempt, StallPlace place, Nanos start, Nanos now);
  void NoteRelease(const Attempt& cause, bool forced, Nanos now);
  [[nodiscard]] bool WantsWatch(const Attempt& attempt) const;
  void BeginWatch(const Attempt& attempt, Nanos now);
  void EndWatch(Nanos now);
  [[nodiscard]] std::set<std::uint32_t> ThreadsStuckInCalls() const;

  const HoldPlan& plan_;
  HeldRun& run_;
  Pass& pass_;
  GateLedger& gates_;
  Patience patience_;
  std::map<std::uint32_t, Caller> callers_;  // By thread.
  Attempt host_code_;                        // Its call is the last that made progress.
  std::set<SiteKey> sites_that_wait_;
  std::set<std::uint32_t> released_threads_;
  bool any_host_function_ = false;

  ThreadWatch threads_;
  std::uint32_t body_thread_ = 0;
  std::optional<Watch> watch_;
  std::set<SiteKey> watched_sites_;

  // In the time given to Tick.
  Nanos watched_ = 0;
  Nanos last_progress_ = 0;  // Or the last time that anything was tried for the body.
  Nanos last_headway_ = 0;   // Progress, or a gate that opened.
};

}  // namespace gpuexpect::detail
