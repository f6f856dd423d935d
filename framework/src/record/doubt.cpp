#include "record/doubt.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/waits/waits.h"

namespace gpuexpect::detail {
namespace {

// Something may take this many times as long as it did before, and still only be slow.
constexpr Nanos kSlowCallFactor = 4;
constexpr Nanos kLeastPatience = 20'000'000;

SiteKey SiteOf(const HeldRun& run, const Stall& stall) {
  return stall.call != kNone ? run.sites[stall.call] : 0;
}

// With several threads, the call before some host code may be any thread's.
std::pair<StallPlace, SiteKey> PlaceOf(const HeldRun& run, const Stall& stall, bool any_thread) {
  return {stall.place,
          any_thread && stall.place == StallPlace::kAfterCall ? 0 : SiteOf(run, stall)};
}

}  // namespace

std::optional<HoldPlan> PlanToConfirm(HoldPlan plan, const HeldRun& run) {
  std::set<Index> in_doubt = run.hurried_stalls;
  for (const HostWait& wait : FindWaits(run.pass)) {
    if (wait.stall != kNone &&
        (!wait.confirmed || wait.kind == WaitKind::kOther || wait.kind == WaitKind::kHostCode))
      in_doubt.insert(wait.stall);
  }
  if (in_doubt.empty()) return std::nullopt;
  plan.hurries = false;
  for (const Index number : in_doubt) {
    const Stall& stall = run.pass.stalls[number];
    const Nanos patience =
        std::max(kLeastPatience, kSlowCallFactor * (stall.resumed - stall.start));
    plan.patience = std::max(plan.patience, patience);
    if (stall.place == StallPlace::kBystander) continue;
    Nanos& at_site = plan.patience_at[SiteOf(run, stall)];
    at_site = std::max(at_site, patience);
  }
  return plan;
}

void MarkRepeatedStalls(const HeldRun& first, HeldRun& second) {
  const bool any_thread =
      std::any_of(second.pass.threads.begin(), second.pass.threads.end(),
                  [](const Thread& thread) { return thread.role != ThreadRole::kMain; });
  std::set<std::pair<StallPlace, SiteKey>> places;
  for (const Stall& stall : first.pass.stalls) places.insert(PlaceOf(first, stall, any_thread));
  for (Stall& stall : second.pass.stalls)
    stall.repeated = places.count(PlaceOf(second, stall, any_thread)) != 0;
}

}  // namespace gpuexpect::detail
