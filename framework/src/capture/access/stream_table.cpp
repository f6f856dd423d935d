#include "capture/access/stream_table.h"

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

void StreamTable::OnCall(CUpti_CallbackId id, const void* parameters, CUcontext current) {
  if (id != CUPTI_DRIVER_TRACE_CBID_cuStreamCreate &&
      id != CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority)
    return;
  const auto& call = As<cuStreamCreate_params>(parameters);  // The other begins in the same way.
  Known known{kNone, current, {}};
  known.stream.kind =
      (call.Flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking;
  const std::scoped_lock lock(mutex_);
  streams_[{*call.phStream, nullptr, 0}] = known;
}

StreamTable::Known StreamTable::Find(CUstream handle, CUcontext current) {
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  const bool is_default = per_thread || handle == CU_STREAM_LEGACY;
  const Key key{handle, is_default ? current : nullptr, per_thread ? SerialOfThisThread() : 0};
  const std::scoped_lock lock(mutex_);
  Known& known = streams_.try_emplace(key, Known{kNone, current, {}}).first->second;
  if (known.number != kNone) return known;
  known.number = stream_count_++;
  if (is_default) known.stream.kind = per_thread ? StreamKind::kPerThread : StreamKind::kLegacy;
  known.stream.handle = reinterpret_cast<std::uint64_t>(handle);
  known.stream.context = NumberWithLock(known.context);
  known.stream.name = NvtxStreamName(known.stream.handle);
  return known;
}

std::uint32_t StreamTable::NumberOf(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  return NumberWithLock(context);
}

std::uint32_t StreamTable::NumberWithLock(CUcontext context) {
  const auto [entry, added] = contexts_.try_emplace(context, context_count_);
  if (added) ++context_count_;
  return entry->second;
}

std::vector<std::uint32_t> StreamTable::LiveContexts() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint32_t> numbers;
  numbers.reserve(contexts_.size());
  for (const auto& entry : contexts_) numbers.push_back(entry.second);
  return numbers;
}

void StreamTable::ForgetStream(CUstream handle) {
  const std::scoped_lock lock(mutex_);
  streams_.erase({handle, nullptr, 0});
  ForgetNvtxStreamName(reinterpret_cast<std::uint64_t>(handle));
}

void StreamTable::ForgetContext(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  contexts_.erase(context);
  for (auto entry = streams_.begin(); entry != streams_.end();)
    entry = entry->second.context == context ? streams_.erase(entry) : std::next(entry);
}

}  // namespace gpuexpect::detail
