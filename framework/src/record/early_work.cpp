#include "record/early_work.h"

#include <fmt/format.h>

#include <map>

#include "analysis/waits/waits.h"
#include "support/spelling.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

bool Needed(const HostWait& wait, const std::vector<Index>& streams) {
  if (!wait.confirmed || wait.kind == WaitKind::kQueueFull) return false;
  if (wait.device_wide) return true;
  // Host code is taken to wait for all the work so far on the one stream that it may be waiting
  // for.
  return streams.size() == 1 &&
         (wait.kind == WaitKind::kHostCode || wait.stream == streams.front());
}

}  // namespace

std::set<Index> StreamsWithEarlyWork(const HeldRun& run, OwnWork own_work) {
  if (run.early_work.empty()) return {};
  std::map<Index, HostWait> waits;  // By stall.
  for (const HostWait& wait : FindWaits(run.pass)) {
    if (wait.stall != kNone) waits.emplace(wait.stall, wait);
  }
  std::set<Index> streams;
  for (const EarlyWork& early : run.early_work) {
    const auto wait = waits.find(early.stall);
    const bool excused = early.own ? own_work == OwnWork::kExcused
                                   : wait != waits.end() && Needed(wait->second, early.streams);
    if (!excused) streams.insert(early.streams.begin(), early.streams.end());
  }
  return streams;
}

void AddGapForEarlyWork(HeldRun& run, OwnWork own_work) {
  const std::size_t streams = StreamsWithEarlyWork(run, own_work).size();
  if (streams == 0) return;
  AddGap(run.pass, Evidence::kWaits,
         fmt::format(
             "to end a stall, more work had to be let through than it needed, on {} of the "
             "streams, so a later wait for that work would go unseen. {}",
             streams,
             run.pass.kind == PassKind::kProgram
                 ? "Leave out the first occurrences with --skip, hold a range with fewer "
                   "streams, or set CUDA_DEVICE_MAX_CONNECTIONS=32"
                 : fmt::format("Record it with a warm-up and without {}, so that further passes "
                               "can settle that",
                               OnceOption())));
}

}  // namespace gpuexpect::detail
