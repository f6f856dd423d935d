#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "capture/timeline/activity.h"

namespace gpuexpect::detail {
namespace {

MemoryKind MemoryKindOf(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
      return MemoryKind::kPageable;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return MemoryKind::kPinned;
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
      return MemoryKind::kDevice;
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
      return MemoryKind::kArray;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
      return MemoryKind::kManaged;
    default:
      return MemoryKind::kUnknown;
  }
}

Direction DirectionOf(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Direction::kHostToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return Direction::kDeviceToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return Direction::kDeviceToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return Direction::kHostToHost;
    default:
      return Direction::kUnknown;
  }
}

// A timestamp of zero means "not measured".
template <typename Record>
bool WasMeasured(const Record& record) {
  return record.start != 0 && record.end >= record.start;
}

template <typename Record>
void AddGpuWork(const Record& record, Op op, Activity& activity) {
  if (!WasMeasured(record)) {
    activity.unmeasured.push_back(record.correlationId);
    return;
  }
  op.start = static_cast<Nanos>(record.start);
  op.end = static_cast<Nanos>(record.end);
  activity.gpu.push_back({std::move(op),
                          record.correlationId,
                          {record.contextId, record.streamId},
                          record.graphNodeId,
                          record.graphId});
}

template <typename Record>
void AddCopy(const Record& record, Activity& activity) {
  Op op;
  op.kind = OperationKind::kCopy;
  op.bytes = record.bytes;
  op.direction = DirectionOf(record.copyKind);
  op.source = MemoryKindOf(record.srcKind);
  op.destination = MemoryKindOf(record.dstKind);
#if CUPTI_API_VERSION >= 26
  static const bool kCountsCopies = CuptiVersion() >= 26;
  if constexpr (std::is_same_v<Record, CopyRecord>) {
    if (kCountsCopies)
      op.copies = static_cast<std::uint32_t>(std::max<std::uint64_t>(1, record.copyCount));
  }
#endif
  AddGpuWork(record, std::move(op), activity);
}

void AddMemset(const MemsetRecord& record, Activity& activity) {
  Op op;
  op.kind = OperationKind::kMemset;
  op.bytes = record.bytes;
  op.destination = MemoryKindOf(record.memoryKind);
  AddGpuWork(record, std::move(op), activity);
}

void AddOverhead(const OverheadRecord& record, Activity& activity) {
  const CUpti_ActivityOverheadKind kind = record.overheadKind;
  const bool queue_full = kind == CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL;
  if (queue_full || kind == CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING ||
      kind == CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING) {
    activity.overheads.push_back({queue_full, static_cast<Nanos>(record.start),
                                  static_cast<Nanos>(record.end), record.correlationId});
  }
  std::free(record.overheadData);  // CUPTI hands it over to the client.
}

void AddPageEvent(const PagingRecord& record, Activity& activity) {
  const bool fault =
      record.counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT;
  activity.pages.push_back({record.address, fault ? record.value : 0, fault ? 0 : record.value});
}

}  // namespace

Outcome OutcomeOf(std::uint32_t result) {
  static_assert(int{CUDA_ERROR_NOT_READY} == int{cudaErrorNotReady});
  if (result == CUDA_SUCCESS) return Outcome::kSucceeded;
  return result == CUDA_ERROR_NOT_READY ? Outcome::kNotReady : Outcome::kFailed;
}

void ActivityDecoder::Add(const CUpti_Activity& record, Activity& activity) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      AddKernel(reinterpret_cast<const KernelRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      AddCopy(reinterpret_cast<const CopyRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      AddCopy(reinterpret_cast<const PeerCopyRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      AddMemset(reinterpret_cast<const MemsetRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      AddOverhead(reinterpret_cast<const OverheadRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      AddPageEvent(reinterpret_cast<const PagingRecord&>(record), activity);
      break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      AddApi(record, activity);
      break;
    default:
      break;
  }
}

void ActivityDecoder::AddKernel(const KernelRecord& record, Activity& activity) {
  const char* text = record.name != nullptr ? record.name : "";
  auto& [symbol, name] = kernel_names_[text];
  if (symbol.str() != text) {
    symbol = Name(text);
    name = Name(Demangle(text));
  }
  const auto size = [](std::int32_t value) { return static_cast<std::uint32_t>(value); };
  Op op;
  op.name = name;
  op.shape.grid = {size(record.gridX), size(record.gridY), size(record.gridZ)};
  op.shape.block = {size(record.blockX), size(record.blockY), size(record.blockZ)};
  op.resources = {record.registersPerThread, size(record.staticSharedMemory),
                  size(record.dynamicSharedMemory)};
  AddGpuWork(record, std::move(op), activity);
  if (!WasMeasured(record)) return;
  GpuRecord& added = activity.gpu.back();
  added.symbol = symbol;
  added.device = record.deviceId;
}

void ActivityDecoder::AddApi(const CUpti_Activity& record, Activity& activity) {
  const auto& api = reinterpret_cast<const CUpti_ActivityAPI&>(record);
  if (!WasMeasured(api)) {
    ++activity.lost;
    return;
  }
  const CUpti_CallbackDomain domain = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                          ? CUPTI_CB_DOMAIN_RUNTIME_API
                                          : CUPTI_CB_DOMAIN_DRIVER_API;
  const auto [name, added] = call_names_.try_emplace((std::uint64_t{domain} << 32U) | api.cbid);
  if (added) {
    const char* raw = nullptr;
    name->second = Name(cuptiGetCallbackName(domain, api.cbid, &raw) == CUPTI_SUCCESS
                            ? PlainCallName(raw)
                            : fmt::format("CUDA call {}", api.cbid));
  }
  Call call;
  call.name = name->second;
  call.thread = api.threadId;
  call.start = static_cast<Nanos>(api.start);
  call.end = static_cast<Nanos>(api.end);
  call.outcome = OutcomeOf(api.returnValue);
  activity.api.push_back({std::move(call), api.correlationId});
}

}  // namespace gpuexpect::detail
