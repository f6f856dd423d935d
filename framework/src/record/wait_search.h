// Looks for the waits that one held run of the body cannot show.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/waits/waits.h"
#include "capture/held_run.h"

namespace gpuexpect::detail {

// The plan for a pass of several runs on end, if `held` may poll for an earlier run's work.
std::optional<HoldPlan> PlanForEarlierRunsWork(HoldPlan plan, const HeldRun& held);
// Gives `held` a stall for each such polling loop that this pass showed.
void AddPollsForEarlierRuns(const HeldRun& on_end, HeldRun& held);

// Holds further runs, if the timed passes show signs of a wait that the held pass lacks.
class WaitSearch {
 public:
  // `sites` are those of the calls of the trace's held pass.
  WaitSearch(const Trace& trace, const std::vector<SiteKey>& sites, HoldPlan plan);

  // Nothing once the search is over. Each plan is run and given to Add.
  [[nodiscard]] std::optional<HoldPlan> Next() const;
  // Returns the pass if it has a wait that no pass before it had.
  std::optional<Pass> Add(HeldRun run);

 private:
  using Places =
      std::map<std::pair<WaitKind, SiteKey>, std::size_t>;  // With their numbers of waits.

  static Places PlacesOf(const std::vector<HostWait>& waits, const std::vector<SiteKey>& sites);
  [[nodiscard]] bool AnyIsNew(const Places& places) const;

  HoldPlan plan_;
  std::size_t period_ = 0;
  std::size_t runs_left_ = 0;
  Places known_;
  std::optional<HeldRun> in_doubt_;
};

}  // namespace gpuexpect::detail
