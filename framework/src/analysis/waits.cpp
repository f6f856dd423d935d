#include "analysis/waits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "analysis/blame.h"
#include "analysis/inferred_stalls.h"

namespace gpuexpect::detail {
namespace {

// A call that was waiting returns this soon after what it waited for. A slow one returns whenever.
constexpr Nanos kPromptReturn = 30'000'000;

// Launch queues hold about a thousand entries.
constexpr std::size_t kManyPendingCalls = 500;

const Op* FirstOpOf(const Pass& pass, Index call) {
  const auto found = std::partition_point(pass.ops.begin(), pass.ops.end(),
                                          [&](const Op& op) { return op.call < call; });
  return found != pass.ops.end() && found->call == call ? &*found : nullptr;
}

WaitKind KindOfStalledCall(const Stall& stall, const HostWait& wait) {
  const Call& call = *wait.call;
  const Op* op = wait.op;
  if (stall.queue_full) return WaitKind::kQueueFull;
  if (call.action == Action::kCopy && wait.pass->kind != PassKind::kQueueCheck &&
      (op == nullptr || op->direction == Direction::kHostToHost)) {
    return WaitKind::kHostCopy;
  }
  if (call.blocking_form) return WaitKind::kBlockingCall;
  if (op != nullptr && call.action == Action::kCopy && op->TouchesPageable()) {
    return WaitKind::kPageableCopy;
  }
  if (!Enqueues(call.action)) {
    if (call.name.Has("Free") || call.name.Has("Unregister")) return WaitKind::kFree;
    if (call.name.Has("SetLimit") || call.name.Has("Config") || call.name.Has("Reset")) {
      return WaitKind::kDeviceSetting;
    }
  }
  if (stall.grew_local_memory) return WaitKind::kLocalMemory;
  if (stall.loaded_module) return WaitKind::kModuleLoad;
  return Enqueues(call.action) && wait.calls_before >= kManyPendingCalls ? WaitKind::kQueueFull
                                                                         : WaitKind::kOther;
}

// A call that was merely under way counts only if it is of a kind that always waits.
bool AlwaysWaits(const HostWait& wait) {
  const bool download = wait.op != nullptr && wait.op->direction == Direction::kDeviceToHost;
  return wait.kind == WaitKind::kFree || (download && (wait.kind == WaitKind::kPageableCopy ||
                                                       wait.kind == WaitKind::kBlockingCall));
}

class WaitFinder {
 public:
  explicit WaitFinder(const Pass& pass)
      : pass_(pass), inferred_(InferStalls(pass)), covered_by_(pass.streams.size()) {
    for (const Op& op : pass.ops) op_ends_.push_back(op.end);
    std::sort(op_ends_.begin(), op_ends_.end());
    for (const auto* stalls : {&pass.stalls, &inferred_}) {
      for (const Stall& stall : *stalls) stalls_.emplace(stall.call, &stall);
    }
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
      if (!waited_for_itself) NotePending(call);
    }
    return std::move(waits_);
  }

 private:
  // A wait after which nothing has been enqueued on what it waited for.
  using Cover = std::optional<HostWait>;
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
      const Stall& stall = *entry->second;
      if (stall.place == StallPlace::kAfterCall) {
        waits_.push_back({&pass_, call != kNone ? &pass_.calls[call] : nullptr, WaitKind::kHostCode,
                          IsConfirmed(stall)});
      } else if (stall.place == StallPlace::kPolling) {
        Add(ForWhatItNames(pass_.calls[call], WaitKind::kPoll));
      } else if (const std::optional<HostWait> wait = StalledCall(stall)) {
        Add(*wait);
        copy_waited = wait->call->action == Action::kCopy && wait->kind != WaitKind::kQueueFull;
      }
    }
    return copy_waited;
  }

  [[nodiscard]] std::optional<HostWait> StalledCall(const Stall& stall) const {
    HostWait wait = ForWhatItNames(pass_.calls[stall.call], WaitKind::kOther);
    wait.op = FirstOpOf(pass_, stall.call);
    wait.kind = KindOfStalledCall(stall, wait);
    wait.confirmed = IsConfirmed(stall);
    wait.device_wide = wait.stream == kNone || wait.kind == WaitKind::kModuleLoad ||
                       wait.kind == WaitKind::kLocalMemory;
    if (stall.place == StallPlace::kBystander && !AlwaysWaits(wait)) return std::nullopt;
    return wait;
  }

  // The GPU work that was let through can itself take long, so its end counts like the release.
  [[nodiscard]] bool IsConfirmed(const Stall& stall) const {
    const auto op_end =
        std::lower_bound(op_ends_.begin(), op_ends_.end(), stall.resumed - kPromptReturn);
    return stall.repeated || stall.queue_full || stall.resumed - stall.released <= kPromptReturn ||
           (op_end != op_ends_.end() && *op_end <= stall.resumed);
  }

  // Gates shut again after a wait, so a download right after a synchronise stalls although nothing
  // is pending. And to its caller, a library function that waits twice for the same work waits
  // once.
  [[nodiscard]] static bool Absorbs(const Cover& cover, const HostWait& wait) {
    if (!cover || cover->call->thread != wait.call->thread ||
        cover->call->out_of_scope != wait.call->out_of_scope ||
        cover->call->holding != wait.call->holding) {
      return false;
    }
    const bool guaranteed = cover->kind == WaitKind::kSynchronize || cover->kind == WaitKind::kPoll;
    const bool only_if_busy = wait.kind == WaitKind::kPageableCopy ||
                              wait.kind == WaitKind::kFree || wait.kind == WaitKind::kHostCopy;
    return (guaranteed && only_if_busy) || InSameLibraryCall(*cover->call, *wait.call);
  }

  void Add(const HostWait& wait) {
    if (wait.kind == WaitKind::kQueueFull) {
      // Once full, a queue fills again and again.
      if (wait.call->out_of_scope || full_queues_.insert(wait.stream).second)
        waits_.push_back(wait);
      return;
    }
    const bool has_stream = !wait.device_wide && wait.stream != kNone;
    if (Absorbs(has_stream ? covered_by_[wait.stream] : device_covered_by_, wait)) return;
    waits_.push_back(wait);
    if (!wait.confirmed) return;
    if (wait.call->action == Action::kCopy) device_covered_by_.reset();
    if (wait.device_wide) {
      device_covered_by_ = wait;
      for (Index stream = 0; stream < SizeOf(covered_by_); ++stream) {
        if (pass_.streams[stream].context == wait.call->context) covered_by_[stream] = wait;
      }
    } else if (has_stream && (wait.call->stream != kNone ||
                              records_.at(wait.call->event).work_before == work_[wait.stream])) {
      covered_by_[wait.stream] = wait;
    }
  }

  void NotePending(const Call& call) {
    if (call.action == Action::kRecordEvent) {
      records_[call.event] = {call.stream, work_[call.stream]};
      return;
    }
    ++work_[call.stream];
    covered_by_[call.stream].reset();
    device_covered_by_.reset();
  }

  const Pass& pass_;
  const std::vector<Stall> inferred_;
  std::vector<Nanos> op_ends_;
  std::multimap<Index, const Stall*> stalls_;  // By call.
  std::vector<Cover> covered_by_;              // By stream.
  Cover device_covered_by_;
  std::map<Index, Recorded> records_;  // By event.
  std::map<Index, std::size_t> work_;  // By stream: calls enqueued, not counting event records.
  std::set<Index> full_queues_;
  std::size_t enqueued_ = 0;
  std::vector<HostWait> waits_;
};

}  // namespace

std::vector<HostWait> FindWaits(const Pass& pass) { return WaitFinder(pass).Find(); }

}  // namespace gpuexpect::detail
