#include "trace/stream_rules.h"

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {

bool ObeysLegacyRule(const Call& call, StreamKind kind) {
  if (kind == StreamKind::kLegacy)
    return Enqueues(call.action) || call.action == Action::kSyncStream;
  return FollowsLegacyStream(kind) && Enqueues(call.action) && !NamesEvent(call.action);
}

Op CopyBetween(MemoryKind source, MemoryKind destination) {
  Op copy;
  copy.kind = OperationKind::kCopy;
  copy.source = source;
  copy.destination = destination;
  if (IsOnHost(source)) {
    copy.direction = IsOnHost(destination) ? Direction::kHostToHost : Direction::kHostToDevice;
  } else {
    copy.direction = IsOnHost(destination) ? Direction::kDeviceToHost : Direction::kDeviceToDevice;
  }
  return copy;
}

CallForm FormOf(const CallFacts& facts) {
  if (facts.blocking_form) return CallForm::kBlocking;
  return facts.copies_by_attributes ? CallForm::kBatchInUnknownOrder : CallForm::kAsync;
}

CallForm FormOf(const Call& call) {
  if (call.blocking_form) return CallForm::kBlocking;
  return call.action == Action::kCopy && FactsOf(call).copies_by_attributes
             ? CallForm::kBatchInUnknownOrder
             : CallForm::kAsync;
}

namespace {

// What has finished is from "API synchronization behavior" in CUDA's reference. Its editions up to
// CUDA 11.1 also say that a blocking call on managed memory is fully synchronous, as it still is.
ReturnRule RuleForBlockingCall(const Op& op) {
  constexpr ReturnRule kSynchronous{Blocks::kAlways, Finished::kItself};
  if (op.kind == OperationKind::kKernel) return {Blocks::kAlways};
  if (op.source == MemoryKind::kManaged || op.destination == MemoryKind::kManaged)
    return kSynchronous;
  if (op.kind == OperationKind::kMemset)
    return op.destination == MemoryKind::kPinned ? kSynchronous : ReturnRule();
  if (op.direction == Direction::kDeviceToDevice) return {};
  if (op.direction == Direction::kUnknown) return {Blocks::kAlways};
  // From pageable memory it returns once the data is staged.
  const bool staged = op.direction == Direction::kHostToDevice && op.source != MemoryKind::kPinned;
  return {Blocks::kAlways, staged ? Finished::kEarlierWork : Finished::kItself};
}

// CUDA promises none of this. The GPU tests hold it against the driver, for each kind of memory.
Blocks BlockingOfAsyncCopy(const Op& copy, CallForm form) {
  const bool is_staged = copy.source == MemoryKind::kPageable;  // A small one goes at once.
  if (form == CallForm::kBatchInUnknownOrder) return Blocks::kSometimes;
  if (form == CallForm::kBatchInStreamOrder)
    return is_staged && !IsOnHost(copy.destination) ? Blocks::kAlways : Blocks::kNever;
  const bool cpu_copies = copy.direction == Direction::kHostToHost && copy.TouchesPageable();
  if (form == CallForm::kBatchDuringCall && !is_staged && !cpu_copies) return Blocks::kAlways;
  if (form == CallForm::kAsync &&
      (copy.direction == Direction::kHostToHost || copy.destination == MemoryKind::kPageable))
    return Blocks::kAlways;
  return is_staged ? Blocks::kSometimes : Blocks::kNever;
}

}  // namespace

ReturnRule RuleForReturn(const Op& op, CallForm form) {
  if (form == CallForm::kBlocking) return RuleForBlockingCall(op);
  return {op.kind == OperationKind::kCopy ? BlockingOfAsyncCopy(op, form) : Blocks::kNever};
}

void StreamLinks::Recent::Touch(Index stream, Stamp now) {
  Stamp& stamp = stamps[stream];
  if (stamp > last_read) return;
  streams.erase(std::exchange(stamp, now));
  streams.emplace_hint(streams.end(), now, stream);
}

std::vector<Index> StreamLinks::Recent::Since(Stamp time) const {
  std::vector<Index> since;
  for (auto entry = streams.upper_bound(time); entry != streams.end(); ++entry)
    since.push_back(entry->second);
  std::sort(since.begin(), since.end());
  return since;
}

void StreamLinks::Touch(Index stream) {
  const Stream& touched = streams_[stream];
  Context& context = contexts_[touched.context];
  context.covered.Touch(stream, ++now_);
  if (touched.parent_context != kNone)
    contexts_[touched.parent_context].covered.Touch(stream, now_);
  if (touched.kind == StreamKind::kLegacy) context.legacy = stream;
  if (FollowsLegacyStream(touched.kind)) context.blocking.Touch(stream, now_);
}

std::vector<Index> StreamLinks::ByLegacyRule(Index stream, bool whole) const {
  const StreamKind kind = streams_[stream].kind;
  const auto found = contexts_.find(streams_[stream].context);
  if (found == contexts_.end()) return {};
  const Context& context = found->second;
  if (kind == StreamKind::kLegacy)
    return context.blocking.Since(whole ? 0 : context.blocking.last_read);
  if (FollowsLegacyStream(kind) && context.legacy != kNone) return {context.legacy};
  return {};
}

void StreamLinks::FollowedLegacyRule(Index stream) {
  if (streams_[stream].kind == StreamKind::kLegacy)
    contexts_[streams_[stream].context].blocking.last_read = now_;
}

std::vector<Index> StreamLinks::TakeContext(std::uint32_t context, std::uint32_t waiter) {
  Context& taken = contexts_[context];
  taken.covered.last_read = now_;
  return taken.covered.Since(std::exchange(taken.waiters[waiter], now_));
}

}  // namespace gpuexpect::detail
