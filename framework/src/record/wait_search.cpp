#include "record/wait_search.h"

#include <algorithm>
#include <set>

#include "analysis/waits/polls.h"
#include "analysis/waits/signs_of_waits.h"
#include "record/doubt.h"
#include "record/periods.h"
#include "trace/recurring.h"

namespace gpuexpect::detail {
namespace {

// With triple buffering, the fourth run is the first to wait.
constexpr int kRunsOnEnd = 4;

}  // namespace

std::optional<HoldPlan> PlanForEarlierRunsWork(HoldPlan plan, const HeldRun& held) {
  if (QueriesOfEarlierRuns(held.pass).empty()) return std::nullopt;
  plan.runs = kRunsOnEnd;
  plan.hurries = true;
  return plan;
}

void AddPollsForEarlierRuns(const HeldRun& on_end, HeldRun& held) {
  const auto sites_that_poll = [](const HeldRun& run) {
    std::set<SiteKey> sites;
    for (const Stall& stall : run.pass.stalls) {
      if (stall.place == StallPlace::kPolling) sites.insert(run.sites[stall.call]);
    }
    return sites;
  };
  std::set<SiteKey> sites = sites_that_poll(on_end);
  for (const SiteKey known : sites_that_poll(held)) sites.erase(known);
  for (const Index query : QueriesOfEarlierRuns(held.pass)) {
    if (sites.erase(held.sites[query]) == 0) continue;
    const Call& call = held.pass.calls[query];
    held.pass.stalls.push_back({query, StallPlace::kPolling, call.start, call.end, call.end});
  }
}

WaitSearch::WaitSearch(const Trace& trace, const std::vector<SiteKey>& sites, HoldPlan plan)
    : plan_(std::move(plan)) {
  plan_.hurries = true;
  const Pass& held = trace.passes.front();
  const std::vector<const Pass*> timed = PassesOfKind(trace, PassKind::kTimed);
  known_ = PlacesOf(FindWaits(held), sites);
  const std::vector<std::size_t> with_calls = PassesWithMoreCallsThatWait(held, timed);
  // A few passes do not say what is usual, and a wait in every run varies by itself.
  const bool times_tell =
      timed.size() >= kRunsThatCount && known_.count({WaitKind::kHostCode, 0}) == 0;
  if (!with_calls.empty() || (times_tell && SometimesOutstaysTheGpu(timed)))
    runs_left_ = period_ = RunsToMeetAgain(with_calls);
}

std::optional<HoldPlan> WaitSearch::Next() const {
  return runs_left_ > 0 ? std::optional(plan_) : std::nullopt;
}

std::optional<Pass> WaitSearch::Add(HeldRun run) {
  --runs_left_;
  if (in_doubt_) {
    MarkRepeatedStalls(*in_doubt_, run);
  } else if (AnyIsNew(PlacesOf(FindWaits(run.pass), run.sites))) {
    if (std::optional<HoldPlan> patient = PlanToConfirm(plan_, run)) {
      plan_ = std::move(*patient);
      runs_left_ = period_;
      in_doubt_ = std::move(run);
      return std::nullopt;
    }
  }
  const Places places = PlacesOf(WaitsOfAFurtherPass(run.pass), run.sites);
  if (!AnyIsNew(places)) return std::nullopt;
  for (const auto& [place, waits] : places) known_[place] = std::max(known_[place], waits);
  return std::move(run.pass);
}

WaitSearch::Places WaitSearch::PlacesOf(const std::vector<HostWait>& waits,
                                        const std::vector<SiteKey>& sites) {
  Places places;
  for (const HostWait& wait : waits) {
    if (wait.kind == WaitKind::kQueueFull) continue;
    // The call before some host code may be any thread's.
    const SiteKey site = wait.kind == WaitKind::kHostCode
                             ? 0
                             : sites[static_cast<std::size_t>(wait.call - wait.pass->calls.data())];
    ++places[{wait.kind, site}];
  }
  return places;
}

bool WaitSearch::AnyIsNew(const Places& places) const {
  return std::any_of(places.begin(), places.end(), [&](const auto& entry) {
    const auto known = known_.find(entry.first);
    return known == known_.end() || entry.second > known->second;
  });
}

}  // namespace gpuexpect::detail
