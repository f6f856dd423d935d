#include "capture/calls/stream_table.h"

#include <atomic>
#include <iterator>

#include "capture/host/nvtx.h"

namespace gpuexpect::detail {
namespace {

// The system hands a thread's id out again.
std::uint64_t SerialOfThisThread() {
  static std::atomic<std::uint64_t> last = 0;
  thread_local const std::uint64_t kSerial = ++last;
  return kSerial;
}

}  // namespace

std::optional<StreamFacts> FactsOfDefaultStream(CUstream handle, CUcontext current) {
  if (handle == CU_STREAM_PER_THREAD) return {{StreamKind::kPerThread, current}};
  if (handle == CU_STREAM_LEGACY) return {{StreamKind::kLegacy, current}};
  return std::nullopt;
}

StreamTable::Key StreamTable::KeyOf(CUstream handle, CUcontext current) {
  if (handle == CU_STREAM_PER_THREAD) return {handle, current, SerialOfThisThread()};
  return {handle, handle == CU_STREAM_LEGACY ? current : nullptr, 0};
}

Index StreamTable::Find(CUstream handle, CUcontext current) const {
  const auto found = live_streams_.find(KeyOf(handle, current));
  return found != live_streams_.end() ? found->second : kNone;
}

Index StreamTable::Add(CUstream handle, CUcontext current, const StreamFacts& facts) {
  const Index number = live_streams_[KeyOf(handle, current)] = SizeOf(streams_);
  streams_.push_back({facts.kind, NumberOf(facts.context), reinterpret_cast<std::uint64_t>(handle),
                      "", kNone, facts.priority});
  contexts_of_streams_.push_back(facts.context);
  NameStream(number);
  return number;
}

std::uint32_t StreamTable::NumberOf(CUcontext context) {
  const auto [entry, added] = live_contexts_.try_emplace(context, context_count_);
  if (added) ++context_count_;
  return entry->second;
}

std::vector<std::uint32_t> StreamTable::LiveContexts() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(live_contexts_.size());
  for (const auto& entry : live_contexts_) numbers.push_back(entry.second);
  return numbers;
}

void StreamTable::ForgetStream(CUstream handle) {
  if (const auto live = live_streams_.extract(KeyOf(handle, nullptr))) NameStream(live.mapped());
}

void StreamTable::ForgetContext(CUcontext context) {
  live_contexts_.erase(context);
  for (auto live = live_streams_.begin(); live != live_streams_.end();)
    live = ContextOf(live->second) == context ? live_streams_.erase(live) : std::next(live);
}

void StreamTable::NameStreams() {
  for (const auto& live : live_streams_) NameStream(live.second);
}

void StreamTable::NameStream(Index stream) {
  streams_[stream].name = NvtxStreamName(streams_[stream].handle);
}

}  // namespace gpuexpect::detail
