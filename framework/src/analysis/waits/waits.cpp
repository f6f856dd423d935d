#include "analysis/waits/waits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "analysis/blame.h"
#include "analysis/waits/confirmation.h"
#include "analysis/waits/inferred_stalls.h"
#include "analysis/waits/polls.h"
#include "trace/cuda_calls.h"
#include "trace/ops_of_call.h"
#include "trace/pending_work.h"

namespace gpuexpect::detail {
namespace {

// Launch queues hold about a thousand entries.
constexpr std::size_t kManyPendingCalls = 500;

WaitKind KindOfStalledCall(const Stall& stall, const HostWait& wait) {
  const Call& call = *wait.call;
  if (stall.queue_full) return WaitKind::kQueueFull;
  if (const auto kind = KindByFormAndMemory(*wait.pass, call.action, call.blocking_form, wait.op))
    return *kind;
  if (!Enqueues(call.action)) {
    if (FactsOf(call).Frees()) return WaitKind::kFree;
    if (FactsOf(call).role == Role::kDeviceSetting && stall.behind == kNone)
      return WaitKind::kDeviceSetting;
  }

  if (stall.grew_local_memory) return WaitKind::kLocalMemory;
  if (stall.loaded_module) return WaitKind::kModuleLoad;
  if (stall.behind != kNone) return WaitKind::kOther;
  return Enqueues(call.action) && wait.calls_before >= kManyPendingCalls ? WaitKind::kQueueFull
                                                                         : WaitKind::kOther;
}

bool AlwaysWaits(const HostWait& wait) {
  return wait.kind == WaitKind::kFree || wait.kind == WaitKind::kHostCopy ||
         (wait.op != nullptr &&
          RuleForReturn(*wait.op, FormOf(*wait.call)).blocks == Blocks::kAlways);
}

class WaitFinder {
 public:
  explicit WaitFinder(const Pass& pass)
      : pass_(pass),
        inferred_(InferStalls(pass)),
        confirmation_(pass),
        pending_(pass),
        streams_(pass.streams.size()) {
    for (Index at = 0; at < SizeOf(pass.stalls); ++at)
      stalls_.emplace(pass.stalls[at].call, std::pair(&pass.stalls[at], at));
    for (const Stall& stall : inferred_) stalls_.emplace(stall.call, std::pair(&stall, kNone));
  }

  std::vector<HostWait> Find() && {
    AddStalls(kNone);
    for (Index at = 0; at < SizeOf(pass_.calls); ++at) {
      const Call& call = pass_.calls[at];
      if (Synchronizes(call.action) && call.TookEffect()) {
        Add(ForWhatItNames(call, WaitKind::kSynchronize));
      }
      const bool waited_for_itself = AddStalls(at);
      if (!Enqueues(call.action) || !call.TookEffect()) continue;
      ++enqueued_;
      if (!waited_for_itself) NotePending(at);
    }
    return std::move(waits_);
  }

 private:
  struct StreamState {
    std::size_t work = 0;        // Calls enqueued, not counting event records.
    std::size_t waits_then = 0;  // How many waits there were at the last of those.
    Index cover = kNone;         // The last wait for the stream itself.
  };
  struct Recorded {
    Index stream;
    std::size_t work_before;
  };

  [[nodiscard]] HostWait ForWhatItNames(const Call& call, WaitKind kind) const {
    HostWait wait{&pass_, &call, kind};
    wait.device_wide = call.action == Action::kSyncDevice;
    const auto recorded = records_.find(call.event);
    wait.stream =
        call.stream == kNone && recorded != records_.end() ? recorded->second.stream : call.stream;
    wait.calls_before = enqueued_;
    return wait;
  }

  // Returns whether the call is a copy that waited, and so left nothing pending.
  bool AddStalls(Index call) {
    bool copy_waited = false;
    const auto [first, last] = stalls_.equal_range(call);
    for (auto entry = first; entry != last; ++entry) {
      const auto [stall, number] = entry->second;
      if (number != kNone && OnlyWatches(pass_, *stall)) continue;
      HostWait wait{&pass_, call != kNone ? &pass_.calls[call] : nullptr, WaitKind::kHostCode};
      if (stall->place == StallPlace::kPolling) {
        wait = ForWhatItNames(pass_.calls[call], WaitKind::kPoll);
        // A loop that had to be released did not give up, though another event may have ended it.
        wait.gave_up = number != kNone && stall->resumed == stall->released && GaveUp(pass_, call);
        if (wait.gave_up && MayBeAnAllocators(*wait.call)) continue;
      } else if (stall->place == StallPlace::kAfterCall) {
        wait.confirmed = confirmation_.OfHostCode(*stall);
        wait.calls_before = enqueued_;
      } else {
        wait = StalledCall(*stall);
      }
      wait.stall = number;
      // A call that was merely under way counts only if it always waits, or was kept for long.
      if (stall->place == StallPlace::kBystander && !AlwaysWaits(wait) && wait.behind == nullptr)
        continue;
      Add(wait);
      if (stall->place == StallPlace::kInCall || stall->place == StallPlace::kBystander)
        copy_waited = wait.call->action == Action::kCopy && wait.kind != WaitKind::kQueueFull;
    }
    return copy_waited;
  }

  [[nodiscard]] HostWait StalledCall(const Stall& stall) const {
    HostWait wait = ForWhatItNames(pass_.calls[stall.call], WaitKind::kOther);
    wait.op = OpsOfCall(pass_, stall.call).First();
    wait.kind = KindOfStalledCall(stall, wait);
    if (stall.behind != kNone) wait.behind = &pass_.calls[stall.behind];
    wait.confirmed = confirmation_.OfCall(stall) || (wait.op != nullptr && AlwaysWaits(wait));
    wait.device_wide = (wait.stream == kNone && wait.behind == nullptr) ||
                       wait.kind == WaitKind::kModuleLoad || wait.kind == WaitKind::kLocalMemory;
    return wait;
  }

  // Gates shut again after a wait, so a download right after a synchronise stalls although nothing
  // is pending. And to its caller, a library function that waits twice for the same work waits
  // once.
  [[nodiscard]] static bool Absorbs(const HostWait& cover, const HostWait& wait) {
    if (cover.call->thread != wait.call->thread ||
        cover.call->out_of_scope != wait.call->out_of_scope ||
        cover.call->holding != wait.call->holding) {
      return false;
    }
    const bool guaranteed = cover.kind == WaitKind::kSynchronize || cover.kind == WaitKind::kPoll;
    const bool only_if_busy = wait.kind == WaitKind::kPageableCopy ||
                              wait.kind == WaitKind::kFree || wait.kind == WaitKind::kHostCopy;
    return (guaranteed && only_if_busy) || InSameLibraryCall(*cover.call, *wait.call);
  }

  // The last wait for the stream, or kNone if something has been enqueued on it since.
  [[nodiscard]] Index CoverOf(Index stream) const {
    Index cover = streams_[stream].cover;
    const auto whole = context_covers_.find(pass_.streams[stream].context);
    if (whole != context_covers_.end() && (cover == kNone || whole->second > cover))
      cover = whole->second;
    return cover != kNone && cover >= streams_[stream].waits_then ? cover : kNone;
  }

  // Returns whether the wait had work to wait for.
  bool Finish(const HostWait& wait) {
    if (!wait.device_wide && wait.call->action == Action::kNone) return true;
    const std::vector<Index> finished = wait.device_wide
                                            ? pending_.FinishContext(wait.call->context)
                                            : pending_.FinishFor(*wait.call);
    return std::any_of(finished.begin(), finished.end(),
                       [&](Index call) { return MakesWork(pass_.calls[call].action); });
  }

  void Add(const HostWait& wait) {
    if (wait.kind == WaitKind::kHostCode || wait.kind == WaitKind::kQueueFull || wait.gave_up) {
      // Once full, a queue fills again and again.
      if (wait.kind != WaitKind::kQueueFull || wait.call->out_of_scope ||
          full_queues_.insert(wait.stream).second)
        waits_.push_back(wait);
      return;
    }
    const bool has_stream = !wait.device_wide && wait.stream != kNone;
    const bool had_work = !wait.confirmed || Finish(wait);
    const Index cover = has_stream ? CoverOf(wait.stream) : device_cover_;
    if (!had_work && cover != kNone && Absorbs(waits_[cover], wait)) return;
    const Index number = SizeOf(waits_);
    waits_.push_back(wait);
    if (!wait.confirmed) return;
    if (wait.call->action == Action::kCopy) device_cover_ = kNone;
    if (wait.device_wide) {
      device_cover_ = context_covers_[wait.call->context] = number;
    } else if (has_stream &&
               (wait.call->stream != kNone ||
                records_.at(wait.call->event).work_before == streams_[wait.stream].work)) {
      streams_[wait.stream].cover = number;
    }
  }

  void NotePending(Index at) {
    const Call& call = pass_.calls[at];
    pending_.Add(at);
    StreamState& stream = streams_[call.stream];
    if (call.action == Action::kRecordEvent) {
      records_[call.event] = {call.stream, stream.work};
      return;
    }
    ++stream.work;
    stream.waits_then = waits_.size();
    device_cover_ = kNone;
  }

  const Pass& pass_;
  const std::vector<Stall> inferred_;
  const Confirmation confirmation_;
  std::multimap<Index, std::pair<const Stall*, Index>> stalls_;  // By call, with their numbers.
  PendingWork pending_;
  std::vector<StreamState> streams_;
  // Positions in waits_: the last wait for each context, and that for the device if nothing has
  // been enqueued since.
  std::map<std::uint32_t, Index> context_covers_;
  Index device_cover_ = kNone;
  std::map<Index, Recorded> records_;  // By event.
  std::set<Index> full_queues_;
  std::size_t enqueued_ = 0;
  std::vector<HostWait> waits_;
};

}  // namespace

std::optional<WaitKind> KindByFormAndMemory(const Pass& pass, Action action, bool blocking_form,
                                            const Op* op) {
  if (action == Action::kCopy && pass.kind != PassKind::kQueueCheck &&
      (op == nullptr || op->direction == Direction::kHostToHost)) {
    return WaitKind::kHostCopy;
  }
  if (blocking_form) return WaitKind::kBlockingCall;
  if (op != nullptr && action == Action::kCopy && op->TouchesPageable())
    return WaitKind::kPageableCopy;
  return std::nullopt;
}

std::vector<HostWait> FindWaits(const Pass& pass) { return WaitFinder(pass).Find(); }

std::vector<HostWait> WaitsOfAFurtherPass(const Pass& pass) {
  const std::set<std::uint32_t> working = WorkingThreads(pass);
  const auto counts = [&](const HostWait& wait) {
    switch (wait.kind) {
      case WaitKind::kHostCode:
        return pass.stalls[wait.stall].repeated;
      case WaitKind::kPoll:
        return working.count(wait.call->thread) != 0;
      case WaitKind::kModuleLoad:
        return FactsOf(*wait.call).role == Role::kLoad;
      case WaitKind::kOther:
        return FactsOf(*wait.call).drains_device;
      default:
        return wait.kind != WaitKind::kQueueFull;
    }
  };
  std::vector<HostWait> waits;
  for (HostWait wait : FindWaits(pass)) {
    wait.in_some_runs = true;
    wait.recurs = wait.kind == WaitKind::kModuleLoad;
    if (wait.confirmed && wait.InScope() && counts(wait)) waits.push_back(wait);
  }
  return waits;
}

}  // namespace gpuexpect::detail
