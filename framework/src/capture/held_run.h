// What a held pass is asked to do, and what it reports. This header needs no CUDA Toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Each is the same in every pass of one body in one process.
using SiteKey = std::uint64_t;    // A call stack.
using StreamKey = std::uint64_t;  // A stream, even one that the body makes anew each time.
using GateKey = std::pair<StreamKey, std::size_t>;  // With how many calls the stream had before it.

// Where a thread of a deadlocked body stands.
struct Standing {
  Index call = kNone;  // Its last, if it has made one.
  bool in_call = false;
};

struct HoldPlan {
  PassKind kind = PassKind::kHeld;  // Or kMemory, or kQueueCheck, which traces no GPU work.
  bool traces_paging = false;       // If there is managed memory. That takes about 50 ms.
  bool keeps_trivial_calls = true;
  bool lasts_for_good = false;  // The hold is never destroyed.
  int runs = 1;  // Of the body, one after the other, with the work of each still held in the next.
  // How long the body may make no progress before gates are opened for it.
  Nanos patience = 0;
  std::map<SiteKey, Nanos> patience_at;

  // The patience comes from a warm-up, and the body can run again to confirm what is in doubt.
  bool warm = false;
  // Each stall shortens the patience for the next, so that a hundred waits are found quickly.
  bool hurries = false;

  // Only these are held.
  std::optional<std::set<StreamKey>> only_streams;
  // A call on any other stream returns only when its work has run. The driver then has idle
  // hardware queues, and puts no stream behind a held one.
  bool paces_other_streams = false;
  // A stream that is shut gets no further gate but these. Gates take room in the launch queue.
  std::optional<std::set<GateKey>> only_gates;
  std::size_t most_gates_after_events = std::numeric_limits<std::size_t>::max();  // In a stream.

  // Only this stream is held, numbered by first use, and even a synchronise has to sit out the
  // patience, so that the other streams get ahead. kNone holds nothing.
  std::optional<Index> delayed;

  // Called on a thread of gpuexpect's when the body gets no further although every gate is open.
  std::function<void(const Pass&, const std::vector<Standing>&)> on_deadlock;
};

// Work that was let through although no wait is known to have needed it. A later wait for it in
// host code, or in a polling loop, would go unseen.
struct EarlyWork {
  Index stall = kNone;  // That it was let through for. The stall may turn out to have needed it.
  std::vector<Index> streams;
  bool own = false;  // It is only the work of the call that stalled.
};

// What the times and the thread numbers of an assembled pass stand for.
struct PassFrame {
  Nanos origin = 0;                       // On CUPTI's clock.
  std::vector<std::uint32_t> thread_ids;  // The system's, by number.
};

struct HeldRun {
  Pass pass;
  PassFrame frame;
  std::vector<SiteKey> sites;          // By call.
  std::vector<StreamKey> stream_keys;  // By stream.
  std::vector<EarlyWork> early_work;
  std::set<GateKey>
      useful_gates;  // Each kept later work held when a wait was given what it needed.
  std::set<Index> hurried_stalls;   // They had less than the full patience.
  bool has_managed_memory = false;  // The process had had some by the end of the pass.
};

}  // namespace gpuexpect::detail
