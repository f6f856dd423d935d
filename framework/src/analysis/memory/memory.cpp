#include "analysis/memory/memory.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <set>

#include "trace/evidence.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

using Changes = std::vector<const MemoryChange*>;

// It stops at the largest number, since a file can say anything.
std::uint64_t Sum(std::uint64_t a, std::uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

class Shares {
 public:
  void Add(const Call& allocation, std::uint64_t amount) {
    if (amount == 0) return;
    const auto [position, added] = positions_.try_emplace(allocation.stack.get(), shares_.size());
    if (added) shares_.push_back({&allocation});
    shares_[position->second].amount = Sum(shares_[position->second].amount, amount);
    sum_ = Sum(sum_, amount);
  }

  MemoryAmount Of(std::uint64_t total) && {
    std::stable_sort(shares_.begin(), shares_.end(),
                     [](const auto& a, const auto& b) { return a.amount > b.amount; });
    return {total, std::move(shares_)};
  }
  MemoryAmount Summed() && { return std::move(*this).Of(sum_); }

 private:
  std::map<const Stack*, std::size_t> positions_;
  std::vector<MemoryAmount::Share> shares_;
  std::uint64_t sum_ = 0;
};

bool Counts(const MemoryChange& change, MemoryFigure peak) {
  if (peak == MemoryFigure::kPeakManaged) return change.allocator == Allocator::kManaged;
  return (change.allocator == Allocator::kPinned) == (peak == MemoryFigure::kPeakPinned);
}

// What some changes leave behind them.
class Level {
 public:
  void Add(const MemoryChange& change) {
    std::uint64_t& sum = change.frees ? freed_ : allocated_;
    sum = Sum(sum, change.bytes);
    if (!change.frees) {
      live_[change.block] = &change;
    } else if (live_.erase(change.block) == 0) {
      older_sizes_.insert(change.bytes);
    }
  }
  [[nodiscard]] bool Holds(Index block) const { return live_.count(block) != 0; }
  [[nodiscard]] std::uint64_t AboveStart() const {
    return allocated_ - std::min(allocated_, freed_);
  }

  // A block that only takes the place of an older one of its size is not to blame.
  void Blame(const Pass& pass, Shares& shares) const {
    std::multiset<std::uint64_t> replaced = older_sizes_;
    for (const auto& [block, change] : live_) {
      if (!replaced.extract(change->bytes)) shares.Add(pass.calls[change->call], change->bytes);
    }
  }

 private:
  std::uint64_t allocated_ = 0;
  std::uint64_t freed_ = 0;
  std::map<Index, const MemoryChange*> live_;
  std::multiset<std::uint64_t> older_sizes_;  // Of the freed blocks that were there at the start.
};

MemoryAmount Peak(const Pass& pass, MemoryFigure figure) {
  Level level;
  Changes counted;
  std::uint64_t peak = 0;
  std::size_t up_to_peak = 0;
  for (const MemoryChange& change : pass.memory) {
    // A block of one occurrence of a range can be freed before the next.
    const bool in_scope = !pass.calls[change.call].out_of_scope || level.Holds(change.block);
    if (!in_scope || !Counts(change, figure)) continue;
    level.Add(*counted.emplace_back(&change));
    if (level.AboveStart() <= peak) continue;
    peak = level.AboveStart();
    up_to_peak = counted.size();
  }
  Level at_peak;
  for (std::size_t at = 0; at < up_to_peak; ++at) at_peak.Add(*counted[at]);
  Shares shares;
  at_peak.Blame(pass, shares);
  return std::move(shares).Of(peak);
}

// Freeing one kind of memory makes up for no leak of the other.
MemoryAmount Retained(const Pass& pass) {
  Shares shares;
  std::uint64_t total = 0;
  for (const MemoryFigure kind : {MemoryFigure::kPeakDevice, MemoryFigure::kPeakPinned}) {
    Level level;
    for (const MemoryChange& change : pass.memory) {
      if (!pass.calls[change.call].out_of_scope && Counts(change, kind)) level.Add(change);
    }
    if (level.AboveStart() > 0) level.Blame(pass, shares);
    total = Sum(total, level.AboveStart());
  }
  return std::move(shares).Of(total);
}

MemoryAmount PoolGrowth(const Pass& pass) {
  Shares shares;
  for (const MemoryChange& change : pass.memory) {
    const Call& call = pass.calls[change.call];
    if (!call.out_of_scope) shares.Add(call, change.pool_growth);
  }
  return std::move(shares).Summed();
}

MemoryAmount Paged(const Pass& pass, std::uint64_t Paging::* amount) {
  RequireToAnswer(pass, Question::kPaging);
  Shares shares;
  for (const Paging& paging : pass.paging) shares.Add(paging.allocation, paging.*amount);
  return std::move(shares).Summed();
}

MemoryAmount OfOneRun(const Pass& pass, MemoryFigure figure) {
  RequireToAnswer(pass, Question::kMemory);
  RequireToRuleOut(pass, Question::kMemory);
  if (figure == MemoryFigure::kPoolGrowth) return PoolGrowth(pass);
  return figure == MemoryFigure::kRetained ? Retained(pass) : Peak(pass, figure);
}

// A leak lifts both the least and the most that is allocated between runs, from the first half of
// the runs to the second. A cache that fills once lifts only one of them, and a pool that frees
// some runs later neither.
bool KeepsGrowing(const std::vector<const Pass*>& runs, MemoryFigure kind) {
  std::vector<double> levels{0};
  for (const Pass* pass : runs) {
    double level = levels.back();
    for (const MemoryChange& change : pass->memory) {
      if (!pass->calls[change.call].out_of_scope && Counts(change, kind))
        level += (change.frees ? -1 : 1) * static_cast<double>(change.bytes);
    }
    levels.push_back(level);
  }
  const auto middle = levels.begin() + static_cast<std::ptrdiff_t>(runs.size() / 2);
  const auto [early_least, early_most] = std::minmax_element(levels.begin(), middle + 1);
  const auto [late_least, late_most] = std::minmax_element(middle, levels.end());
  return *late_least > *early_least && *late_most > *early_most;
}

}  // namespace

MemoryAmount MeasureMemory(const Trace& trace, MemoryFigure figure) {
  std::vector<const Pass*> runs = PassesOfKind(trace, PassKind::kMemory);
  if (runs.empty()) runs.push_back(&PassForCalls(trace));
  if (figure == MemoryFigure::kGpuPageFaults) return Paged(*runs.front(), &Paging::gpu_faults);
  if (figure == MemoryFigure::kMigrated) return Paged(*runs.front(), &Paging::migrated_bytes);
  const RunWithMost most =
      MostThatRecurs(runs, [&](const Pass& pass) { return OfOneRun(pass, figure).total; });
  if (figure == MemoryFigure::kRetained && runs.size() > 1 &&
      !KeepsGrowing(runs, MemoryFigure::kPeakDevice) &&
      !KeepsGrowing(runs, MemoryFigure::kPeakPinned))
    return {};
  MemoryAmount amount = OfOneRun(*most.pass, figure);
  amount.often = most.often;
  return amount;
}

MemoryFigure PeakOf(MemoryKind kind) {
  if (kind == MemoryKind::kDevice) return MemoryFigure::kPeakDevice;
  if (kind == MemoryKind::kManaged) return MemoryFigure::kPeakManaged;
  if (kind == MemoryKind::kPinned) return MemoryFigure::kPeakPinned;
  throw Error(
      fmt::format("PeakMemory is for device, managed or pinned memory, not {}", Word(kind)));
}

}  // namespace gpuexpect::detail
