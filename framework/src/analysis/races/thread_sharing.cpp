#include "analysis/races/thread_sharing.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "trace/block_map.h"
#include "trace/ops_of_call.h"
#include "trace/pending_work.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// A span is what a thread does between two of its links with other threads.
class ThreadSpans {
 public:
  explicit ThreadSpans(const Pass& pass) {
    std::map<std::uint32_t, Index> latest;  // By thread.
    std::map<Index, Index> told;            // By link.
    for (const Call& call : pass.calls) {
      const auto [entry, added] = latest.try_emplace(call.thread, SizeOf(spans_));
      if (added) spans_.push_back({call.thread, {}});
      of_call_.push_back(entry->second);
      if (call.action != Action::kTellThread && call.action != Action::kHearThread) continue;
      Span next = spans_[entry->second];
      if (call.action == Action::kTellThread) {
        told[call.event] = entry->second;
      } else if (const auto link = told.find(call.event); link != told.end()) {
        next.Follow(spans_[link->second], link->second);
      }
      entry->second = SizeOf(spans_);
      spans_.push_back(std::move(next));
    }
  }

  [[nodiscard]] Index Of(Index call) const { return of_call_[call]; }
  [[nodiscard]] bool AreOrdered(Index a, Index b) const {
    return spans_[a].thread == spans_[b].thread || IsBefore(a, b) || IsBefore(b, a);
  }

 private:
  struct Span {
    std::uint32_t thread = 0;
    std::map<std::uint32_t, Index> after;  // The last span of each other thread that it follows.

    void Follow(const Span& earlier, Index number) {
      for (const auto& [other, span] : earlier.after) after[other] = std::max(after[other], span);
      after[earlier.thread] = std::max(after[earlier.thread], number);
    }
  };

  [[nodiscard]] bool IsBefore(Index a, Index b) const {
    const auto known = spans_[b].after.find(spans_[a].thread);
    return known != spans_[b].after.end() && known->second >= a;
  }

  std::vector<Span> spans_;
  std::vector<Index> of_call_;
};

// By call: the one that first waited for its work.
std::vector<Index> FirstWaits(const Pass& pass) {
  std::vector<Index> waits(pass.calls.size(), kNone);
  PendingWork pending(pass);
  for (Index at = 0; at < SizeOf(pass.calls); ++at) {
    for (const Index call : pending.Follow(at, OpsOfCall(pass, at).First())) waits[call] = at;
  }
  return waits;
}

bool IsInParallelRegion(const Call& call) {
  return call.stack && std::any_of(call.stack->begin(), call.stack->end(),
                                   [](const auto& frame) { return IsOpenMp(frame.module); });
}

// Of one block, by a thread's touch, or by its call that enqueues work or waits for it.
struct Use {
  Index access = kNone;
  Index span = 0;
  bool in_parallel_region = false;
  std::shared_ptr<const ByteSet> bytes;  // Null for all.
};
using Uses = std::map<Index, std::vector<Use>>;  // By block.

class SharingFinder {
 public:
  explicit SharingFinder(const Pass& pass) : pass_(pass), spans_(pass) {}

  std::vector<Race> Find() {
    Gather();
    std::vector<Race> races;
    for (const auto& [block, touch] : touches_) {
      if (!races.empty() && races.back().first == touch.access) continue;
      const auto [first, last] =
          touch.bytes ? works_.equal_range(block) : std::pair(works_.begin(), works_.end());
      for (auto uses = first; uses != last; ++uses) {
        const std::optional<Race> race = Check(touch, uses->first, uses->second);
        if (!race) continue;
        races.push_back(*race);
        break;
      }
    }
    return races;
  }

 private:
  // What a thread does again in one span adds nothing.
  void AddWork(Index access, Index call, const BlockMap::Part& part) {
    const Use use{access, spans_.Of(call), IsInParallelRegion(pass_.calls[call]), part.bytes};
    if (seen_.emplace(part.block, use.span, use.in_parallel_region, use.bytes.get()).second)
      works_[part.block].push_back(use);
  }

  void Gather() {
    const std::vector<Index> waits = FirstWaits(pass_);
    BlockMap blocks(pass_.blocks);
    for (Index at = 0; at < SizeOf(pass_.accesses); ++at) {
      const Access& access = pass_.accesses[at];
      const Call& call = pass_.calls[access.call];
      const auto add_touch = [&](const BlockMap::Part& part) {
        touches_.push_back(
            {part.block,
             {at, spans_.Of(access.call), access.unseen == Unseen::kOpenMpWorker, part.bytes}});
      };
      if (!access.bytes && IsThreadsTouch(access)) add_touch({});
      if (!access.bytes || (call.action == Action::kHostAccess && !IsThreadsTouch(access)))
        continue;
      for (const BlockMap::Part& part : blocks.Split(access.call, access.bytes)) {
        if (part.block == kNone || pass_.blocks[part.block].kind == MemoryKind::kDevice) continue;
        if (IsThreadsTouch(access)) {
          add_touch(part);
          continue;
        }
        AddWork(at, access.call, part);
        if (waits[access.call] != kNone) AddWork(at, waits[access.call], part);
      }
    }
  }

  [[nodiscard]] std::optional<Race> Check(const Use& touch, Index block,
                                          const std::vector<Use>& works) const {
    for (const Use& work : works) {
      // The thread that began the region takes part in it, and has a touch of its own.
      const bool region_orders = touch.in_parallel_region && !work.in_parallel_region;
      if (region_orders || spans_.AreOrdered(touch.span, work.span)) continue;
      if (const auto bytes = FirstCommon(touch.bytes ? *touch.bytes : *work.bytes, *work.bytes))
        return Race{touch.access, work.access, Doubt::kAccess, block, bytes};
    }
    return std::nullopt;
  }

  const Pass& pass_;
  const ThreadSpans spans_;
  std::vector<std::pair<Index, Use>> touches_;  // With their blocks.
  Uses works_;
  std::set<std::tuple<Index, Index, bool, const ByteSet*>> seen_;
};

}  // namespace

std::vector<Race> FindThreadSharing(const Pass& pass) {
  const bool has_threads = std::any_of(pass.calls.begin(), pass.calls.end(),
                                       [](const Call& call) { return call.thread != 0; });
  return has_threads ? SharingFinder(pass).Find() : std::vector<Race>();
}

}  // namespace gpuexpect::detail
