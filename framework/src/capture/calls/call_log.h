#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "capture/calls/driver_call.h"
#include "capture/held_run.h"
#include "capture/host/call_stacks.h"
#include "capture/state/graphs.h"

namespace gpuexpect::detail {

// What the callbacks of a held pass saw. Times are absolute and threads are system thread ids.
struct HeldCalls {
  HeldRun run;  // With its streams, calls and stalls.
  std::unordered_map<std::uint32_t, Index> call_by_correlation;
  std::unordered_map<Index, std::uint32_t> local_bytes_by_call;  // Of the launches that use any.
  std::set<Index> unfinished_calls;  // Other threads were still in them when the pass ended.
};

// Writes calls into a pass, and numbers the events, graphs and blocks that they name. Not
// thread-safe.
class CallLog {
 public:
  explicit CallLog(HeldRun& run) : run_(run) {}

  Index Add(Call call, const RawStack& stack);
  // Gives the call the action and the handles of a driver call inside it.
  void Describe(Index call, const DriverCall& driver_call, Index stream);
  void AddMemoryChange(Index call, const BlockChange& change, std::uint64_t pool_growth);
  void ForgetEvent(CUevent event) { live_events_.erase(event); }

  // A polling loop makes thousands of identical queries, of which the first says it all. Returns
  // the position that `call` has now.
  Index FoldRepeatedQuery(Index call, Index previous_query);

  // After a change to a call that has been added.
  void NoteChange(Index call) {
    if (call < calls_taken_) changed_calls_.insert(call);
  }
  // Those that were added or changed since the last time, in ascending order.
  std::vector<Index> TakeChangedCalls();

  using ReadStacks = std::unordered_map<SiteKey, std::shared_ptr<const Stack>>;
  // Cheap to copy, so that the slow reading of debug information needs no lock.
  struct Stacks {
    std::unordered_map<SiteKey, RawStack> by_site;
    std::map<Index, std::shared_ptr<const GraphOrigins>> by_graph;

    // Those of a part that has only these graphs, by their positions in it.
    [[nodiscard]] std::map<Index, std::shared_ptr<const GraphOrigins>> OfGraphs(
        const std::vector<Index>& graphs) const;
    void AddTo(HeldRun& run) const;
    // `read` has the stacks of the run's other sites, and gets these too.
    void AddTo(HeldRun& run, ReadStacks& read) const;
  };
  [[nodiscard]] const Stacks& stacks() const { return stacks_; }
  void KeepOnlyStacksOf(const std::set<SiteKey>& sites);

 private:
  Index EventNumber(CUevent event);
  Index GraphNumber(CUgraphExec executable);

  HeldRun& run_;
  Stacks stacks_;
  Index calls_taken_ = 0;
  std::set<Index> changed_calls_;  // Among those.
  std::map<CUevent, Index> live_events_;
  std::unordered_map<std::uint64_t, Index> blocks_;
  Index event_count_ = 0;
  std::map<std::shared_ptr<const GraphTopology>, Index> graphs_;
};

}  // namespace gpuexpect::detail
