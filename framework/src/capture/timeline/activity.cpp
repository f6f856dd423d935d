#include "capture/timeline/activity.h"

#include <cstdlib>
#include <mutex>
#include <utility>

#include "capture/state/graphs.h"

// The process may have loaded an older CUPTI, which lacks it.
#if CUPTI_API_VERSION >= 24
#pragma weak cuptiActivityEnableDriverApi
#pragma weak cuptiActivityEnableRuntimeApi
#endif

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 20U;

struct Buffer {
  std::uint8_t* data;
  std::size_t valid_bytes;
};

// Filled buffers wait here and are decoded after the passes, so that CUPTI's thread does no work
// while they are timed. Empty ones are reused, because a request blocks the thread being measured.
struct Buffers {
  std::mutex mutex;
  std::vector<Buffer> filled;
  std::vector<std::uint8_t*> empty;
  std::size_t dropped_records = 0;
};

// Never destroyed: CUPTI returns buffers at exit.
Buffers& TheBuffers() {
  static auto* const kBuffers = new Buffers();
  return *kBuffers;
}

// Reading the count resets it.
std::size_t TakeDroppedCount(CUcontext context, std::uint32_t stream) {
  std::size_t dropped = 0;
  cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
  return dropped;
}

void CUPTIAPI OnBufferRequested(std::uint8_t** buffer, std::size_t* size,
                                std::size_t* most_records) {
  Buffers& buffers = TheBuffers();
  const std::scoped_lock lock(buffers.mutex);
  if (buffers.empty.empty()) {
    // malloc aligns to more than the 8 bytes CUPTI needs. If it fails, records count as dropped.
    *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  } else {
    *buffer = buffers.empty.back();
    buffers.empty.pop_back();
  }
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

void CUPTIAPI OnBufferCompleted(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                                std::size_t /*size*/, std::size_t valid_bytes) {
  const std::size_t dropped = TakeDroppedCount(context, stream);
  Buffers& buffers = TheBuffers();
  const std::scoped_lock lock(buffers.mutex);
  buffers.filled.push_back({buffer, valid_bytes});
  buffers.dropped_records += dropped;
}

void Decode(const Buffer& buffer, ActivityDecoder& decoder, Activity& activity) {
  if (buffer.valid_bytes == 0) return;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cuptiActivityGetNextRecord(buffer.data, buffer.valid_bytes, &record)) ==
         CUPTI_SUCCESS) {
    decoder.Add(*record, activity);
  }
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) ++activity.lost;
}

Activity TakeActivity() {
  constexpr std::size_t kMostKept = 16;
  Activity activity;
  activity.lost = TakeDroppedCount(nullptr, 0);
  Buffers& buffers = TheBuffers();
  std::unique_lock lock(buffers.mutex);
  const std::vector<Buffer> filled = std::exchange(buffers.filled, {});
  activity.lost += std::exchange(buffers.dropped_records, 0);
  lock.unlock();

  ActivityDecoder decoder;
  for (const Buffer& buffer : filled) Decode(buffer, decoder, activity);
  for (GpuRecord& record : activity.gpu) {
    if (record.graph_node == 0) continue;
    const KnownNode node = FindGraphNode(record.graph_node);
    record.op.node = node.position;
    record.node_kernel = node.kernel;
    record.op.bytes = node.bytes.value_or(record.op.bytes);
  }

  lock.lock();
  for (const Buffer& buffer : filled) {
    if (buffers.empty.size() < kMostKept) {
      buffers.empty.push_back(buffer.data);
    } else {
      std::free(buffer.data);
    }
  }
  return activity;
}

}  // namespace

void RegisterActivityBuffers() {
  GPUEXPECT_CUPTI(cuptiActivityRegisterCallbacks, &OnBufferRequested, &OnBufferCompleted);
}

void PreallocateOneActivityBuffer() {
  std::size_t buffers = 1;
  std::size_t bytes = sizeof buffers;
  // A refusal costs only time.
  cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_PRE_ALLOCATE_VALUE, &bytes, &buffers);
}

ActivityTracing::ActivityTracing(const std::vector<CUpti_ActivityKind>& kinds) {
  TakeActivity();  // Whatever a pass that threw left behind.
  for (const CUpti_ActivityKind kind : kinds) {
    const CUptiResult result = cuptiActivityEnable(kind);
    if (result != CUPTI_SUCCESS) Stop();
    CheckCupti(result, "cuptiActivityEnable");
    enabled_.push_back(kind);
    if (kind == CUPTI_ACTIVITY_KIND_DRIVER) LeaveOutNameLookups();
  }
}

ActivityTracing::~ActivityTracing() { Stop(); }

void ActivityTracing::Stop() noexcept {
  if (enabled_.empty()) return;
  // A flush that fails shows as launches without records.
  cuptiActivityFlushAll(0);
  for (const CUpti_ActivityKind kind : enabled_) cuptiActivityDisable(kind);
  enabled_.clear();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

Activity ActivityTracing::TakeFinished() {
  cuptiActivityFlushAll(0);
  return TakeActivity();
}

Activity ActivityTracing::TakeAll() {
  cuptiActivityFlushAll(0);
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return TakeActivity();
}

Activity ActivityTracing::Finish() {
  Stop();
  return TakeActivity();
}

void LeaveOutNameLookups() {
#if CUPTI_API_VERSION >= 24
  if (&cuptiActivityEnableDriverApi != nullptr)
    cuptiActivityEnableDriverApi(CUPTI_DRIVER_TRACE_CBID_cuKernelGetName, 0);
#endif
}

void LeaveOutTrivialCalls() {
#if CUPTI_API_VERSION >= 24
  for (const TrivialCallback& call : TrivialCallbacks()) {
    auto* const enable = call.domain == CUPTI_CB_DOMAIN_DRIVER_API ? &cuptiActivityEnableDriverApi
                                                                   : &cuptiActivityEnableRuntimeApi;
    if (enable != nullptr) enable(call.id, 0);
  }
#endif
}

std::vector<CUpti_ActivityKind> CallsAndGpuWork() {
  return {CUPTI_ACTIVITY_KIND_RUNTIME,           CUPTI_ACTIVITY_KIND_DRIVER,
          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
          CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET};
}

}  // namespace gpuexpect::detail
