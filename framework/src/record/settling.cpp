#include "record/settling.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "record/doubt.h"
#include "record/early_work.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// With this many held, the other streams share out the rest of the usual eight hardware queues.
constexpr std::size_t kStreamsOfATrial = 4;
constexpr std::size_t kMostPasses = 256;

// A call's site, and how many calls were answered there before it. A run of not-ready queries is
// one with the query that ends it.
using CallKey = std::pair<SiteKey, std::size_t>;

std::vector<CallKey> CallKeys(const HeldRun& run) {
  std::map<SiteKey, std::size_t> answered;
  std::vector<CallKey> keys;
  for (std::size_t at = 0; at < run.sites.size(); ++at) {
    std::size_t& count = answered[run.sites[at]];
    keys.emplace_back(run.sites[at], count);
    if (run.pass.calls[at].outcome != Outcome::kNotReady) ++count;
  }
  return keys;
}

CallKey KeyOf(const Stall& stall, const std::vector<CallKey>& keys) {
  return stall.call != kNone ? keys[stall.call] : CallKey();
}

// A wait inside a call meets a gate of its own, so early work cannot hide it.
bool CanHide(const Stall& stall) {
  return stall.place == StallPlace::kAfterCall || stall.place == StallPlace::kPolling;
}

std::vector<Nanos> RangeEdgesAfter(const Pass& pass, Nanos time) {
  std::vector<Nanos> edges;
  for (const Range& range : pass.ranges) {
    for (const Nanos edge : {range.start, range.end}) {
      if (edge > time) edges.push_back(edge);
    }
  }
  std::sort(edges.begin(), edges.end());
  return edges;
}

// The moment of `to` that is as many range edges after `to_start` as the stall is after its own.
Nanos InSameRanges(const Pass& from, const Stall& stall, const Pass& to, Nanos to_start) {
  const std::vector<Nanos> own = RangeEdgesAfter(from, stall.start);
  const std::vector<Nanos> others = RangeEdgesAfter(to, to_start);
  const auto passed = std::min(
      others.size(), static_cast<std::size_t>(
                         std::upper_bound(own.begin(), own.end(), stall.released) - own.begin()));
  return passed == 0 ? to_start : others[passed - 1] + 1;
}

std::set<StreamKey> KeysOf(const HeldRun& run, const std::set<Index>& streams) {
  std::set<StreamKey> keys;
  for (const Index stream : streams) keys.insert(run.stream_keys[stream]);
  return keys;
}

}  // namespace

void Settling::AddStreams(const std::set<Index>& streams) {
  Split(KeysOf(first_, streams), kStreamsOfATrial);
}

void Settling::ContinueFrom(const HoldPlan& plan, HeldRun run) {
  plan_ = plan;
  trials_.push_front({{first_.stream_keys.begin(), first_.stream_keys.end()}});
  Add(std::move(run));
}

void Settling::Split(const std::set<StreamKey>& streams, std::size_t most) {
  std::size_t count = 0;
  for (const StreamKey stream : streams) {
    if (count++ % most == 0) trials_.emplace_back();
    trials_.back().streams.insert(stream);
  }
}

std::optional<HoldPlan> Settling::Next() {
  if (!trials_.empty() && ++passes_ > kMostPasses)
    GiveUp("there are too many such streams to hold each in a further pass");
  if (trials_.empty()) return std::nullopt;
  HoldPlan plan = to_confirm_ ? PlanToConfirm(plan_, *to_confirm_).value_or(plan_) : plan_;
  plan.only_streams = trials_.front().streams;
  return plan;
}

void Settling::Add(HeldRun run) {
  const std::set<StreamKey> used(run.stream_keys.begin(), run.stream_keys.end());
  const std::set<StreamKey>& wanted = trials_.front().streams;
  if (!std::includes(used.begin(), used.end(), wanted.begin(), wanted.end()))
    return GiveUp("the body uses other streams from one run to the next");
  if (WhyMissing(run.pass, Evidence::kRecords) || WhyMissing(run.pass, Evidence::kWaits))
    return GiveUp("a further pass lacks evidence too");

  if (const std::optional<HeldRun> earlier = std::exchange(to_confirm_, std::nullopt)) {
    MarkRepeatedStalls(*earlier, run);
  } else if (!NewStalls(run).empty()) {
    to_confirm_ = std::move(run);
    return;
  }
  const Trial trial = std::move(trials_.front());
  trials_.pop_front();
  for (const Index stall : NewStalls(run)) Graft(run, stall);
  // What is left of the stalls has been confirmed in the first pass.
  for (Stall& stall : run.pass.stalls) stall.repeated |= CanHide(stall);

  const std::set<StreamKey> early = KeysOf(run, StreamsWithEarlyWork(run, OwnWork::kCounts));
  if (early.empty()) return;
  plan_.paces_other_streams = true;
  if (trial.streams.size() > 1) {
    Split(early, std::min(kStreamsOfATrial, (trial.streams.size() + 1) / 2));
  } else if (!trial.retried) {
    trials_.push_back({trial.streams, true});  // Threads may only have raced.
  } else {
    GiveUp(
        "a further pass that held just one of those streams had to let it through too. If "
        "CUDA_DEVICE_MAX_CONNECTIONS is set, raise it");
  }
}

std::vector<Index> Settling::NewStalls(const HeldRun& run) const {
  if (std::none_of(run.pass.stalls.begin(), run.pass.stalls.end(), &CanHide)) return {};
  const std::vector<CallKey> first_keys = CallKeys(first_);
  std::set<CallKey> known;
  for (const Stall& stall : first_.pass.stalls) {
    if (CanHide(stall)) known.insert(KeyOf(stall, first_keys));
  }
  const std::vector<CallKey> keys = CallKeys(run);
  std::vector<Index> added;
  for (Index at = 0; at < SizeOf(run.pass.stalls); ++at) {
    const Stall& stall = run.pass.stalls[at];
    if (CanHide(stall) && known.count(KeyOf(stall, keys)) == 0) added.push_back(at);
  }
  return added;
}

void Settling::Graft(const HeldRun& run, Index stall) {
  Stall added = run.pass.stalls[stall];
  Pass& pass = first_.pass;
  const std::vector<CallKey> first_keys = CallKeys(first_);
  const auto same_call =
      std::find(first_keys.begin(), first_keys.end(), KeyOf(added, CallKeys(run)));
  const auto same_place = [&](const Stall& other) { return other.place == added.place; };
  // Threads take turns differently in each run, so it may be a wait that the first pass has.
  const bool may_be_known =
      pass.threads.size() > 1 && std::any_of(pass.stalls.begin(), pass.stalls.end(), same_place);
  if (!added.repeated || may_be_known || (added.call != kNone && same_call == first_keys.end())) {
    AddGap(pass, Evidence::kWaits,
           "a further pass, with only some streams held, stalled in a place that the held pass "
           "cannot be matched to");
    return;
  }
  added.call = added.call != kNone ? static_cast<Index>(same_call - first_keys.begin()) : kNone;
  const Nanos start = added.call != kNone ? pass.calls[added.call].end : 0;
  added.released = added.resumed = InSameRanges(run.pass, added, pass, start);
  added.start = start;
  pass.stalls.push_back(added);
}

void Settling::GiveUp(const char* reason) {
  trials_.clear();
  AddGap(first_.pass, Evidence::kWaits,
         std::string("to end a stall, more work had to be let through than it needed, so a later "
                     "wait for that work would go unseen, and ") +
             reason);
}

}  // namespace gpuexpect::detail
