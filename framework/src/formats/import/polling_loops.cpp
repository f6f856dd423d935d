#include "formats/import/polling_loops.h"

#include <algorithm>
#include <map>
#include <vector>

#include "trace/cuda_calls.h"

namespace gpuexpect::detail {
namespace {

// Fewer may be one query for each of a few events.
constexpr std::size_t kQueriesOfALoop = 5;
// A thread that enqueues nothing and asks less often than this is a watchdog, such as NCCL's.
constexpr Nanos kWatchdogPeriod = 20'000'000;

struct Run {
  Index first = kNone;
  Index last = kNone;
  std::size_t queries = 0;
  bool thread_enqueues = false;
};

void Judge(const Run& run, const std::vector<Nanos>& op_ends, Pass& pass) {
  if (run.queries < 2) return;
  Call& first = pass.calls[run.first];
  const Nanos end = pass.calls[run.last].end;
  const auto op_end = std::upper_bound(op_ends.begin(), op_ends.end(), first.start);
  if (end - first.start < kShortestPoll || op_end == op_ends.end() ||
      *op_end > end + kClockTolerance)
    return;
  if (!run.thread_enqueues &&
      (end - first.start) / static_cast<Nanos>(run.queries) > kWatchdogPeriod)
    return;
  if (run.queries < kQueriesOfALoop) {
    first.unexplained = true;
  } else {
    pass.stalls.push_back({run.first, StallPlace::kPolling, first.start, end, end});
  }
}

}  // namespace

void AddPollingLoops(Pass& pass) {
  std::vector<Nanos> op_ends;
  op_ends.reserve(pass.ops.size());
  for (const Op& op : pass.ops) op_ends.push_back(op.end);
  std::sort(op_ends.begin(), op_ends.end());
  std::map<std::uint32_t, Run> runs;  // By thread.
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    const Call& call = pass.calls[at];
    const CallFacts& facts = FactsOf(call);
    Run& run = runs[call.thread];
    // Inside an operator it is PyTorch's allocator, which asks once about each of its events.
    if (Queries(facts.action) && !call.stack) {
      if (run.queries++ == 0) run.first = at;
      run.last = at;
    } else if (facts.action != Action::kNone) {
      Judge(run, op_ends, pass);
      run = {kNone, kNone, 0, run.thread_enqueues || Enqueues(facts.action)};
    }
  }
  for (const auto& [thread, run] : runs) Judge(run, op_ends, pass);
}

}  // namespace gpuexpect::detail
