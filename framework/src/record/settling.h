#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "capture/held_run.h"

namespace gpuexpect::detail {

// Looks for the waits that can hide behind a held pass's early work. Each further pass holds only a
// few of those streams, which leaves hardware queues for all the others. What it finds is added to
// the first pass, and what it cannot settle becomes a gap there.
class Settling {
 public:
  // `first` must outlive this.
  Settling(HeldRun& first, HoldPlan plan) : first_(first), plan_(std::move(plan)) {}

  // Asks for passes that hold these streams of the first pass.
  void AddStreams(const std::set<Index>& streams);
  // From now on, passes take no more room in the launch queues than the waits need. `run` was one,
  // with every stream held.
  void ContinueFrom(const HoldPlan& plan, HeldRun run);

  // Nothing once all is settled. Each plan is run and given to Add.
  std::optional<HoldPlan> Next();
  void Add(HeldRun run);

 private:
  struct Trial {
    std::set<StreamKey> streams;
    bool retried = false;
  };

  void Split(const std::set<StreamKey>& streams, std::size_t most);
  [[nodiscard]] std::vector<Index> NewStalls(const HeldRun& run) const;
  void Graft(const HeldRun& run, Index stall);
  void GiveUp(const char* reason);

  HeldRun& first_;
  HoldPlan plan_;
  std::deque<Trial> trials_;
  std::optional<HeldRun> to_confirm_;  // A run of the front trial that found something.
  std::size_t passes_ = 0;
};

}  // namespace gpuexpect::detail
