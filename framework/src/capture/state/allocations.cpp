#include "capture/state/allocations.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace gpuexpect::detail {
namespace {

using Changes = std::vector<BlockChange>;

struct ManagedRange {
  CUdeviceptr end = 0;
  ManagedAllocation allocation;
};

struct LiveBlocks {
  std::mutex mutex;
  std::uint64_t count = 0;
  std::unordered_map<CUdeviceptr, BlockChange> by_address;
  bool has_had_managed = false;
  std::map<CUdeviceptr, ManagedRange> managed_ranges;
  // The physical memory of cuMemCreate lives while a handle or a mapping refers to it.
  std::multimap<CUmemGenericAllocationHandle, std::shared_ptr<BlockChange>> handles;
  std::map<CUdeviceptr, std::shared_ptr<BlockChange>> mappings;
  std::unordered_map<std::uint64_t, BlockChange> arrays;  // By handle.
  std::map<CUmemoryPool, std::optional<Allocator>> pools;
  std::unordered_set<CUdeviceptr> launched;  // The blocks that a graph's launch has made.

  BlockChange Add(CUdeviceptr address, Allocator allocator, std::uint64_t bytes,
                  std::optional<Allocator> pool_allocator = std::nullopt) {
    has_had_managed |= pool_allocator.value_or(allocator) == Allocator::kManaged;
    launched.erase(address);
    return by_address[address] = {++count, allocator, false, bytes, address, 0, pool_allocator};
  }
  void AddManagedRange(const BlockChange& block, const char* call) {
    const CUdeviceptr end = block.address + block.bytes.value_or(0);
    managed_ranges.erase(managed_ranges.lower_bound(block.address),
                         managed_ranges.lower_bound(end));
    managed_ranges[block.address] = {end, {call, CurrentStack()}};
  }
  BlockChange Remove(CUdeviceptr address) {
    launched.erase(address);
    const auto known = by_address.extract(address);
    BlockChange block = known ? known.mapped() : BlockChange{++count, {}, true, std::nullopt};
    block.frees = true;
    return block;
  }
};

// Never destroyed: CUDA's exit handlers make callbacks.
LiveBlocks& TheBlocks() {
  static auto* const kBlocks = new LiveBlocks();
  return *kBlocks;
}

CUdeviceptr AddressOf(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

template <typename Parameters, Allocator kAllocator>
Changes OnDeviceBlock(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<Parameters>(raw);
  if (call.bytesize == 0) return {};
  return {blocks.Add(*call.dptr, kAllocator, call.bytesize)};
}

template <typename Parameters>
Changes OnPinnedBlock(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<Parameters>(raw);
  if (call.bytesize == 0) return {};
  return {blocks.Add(AddressOf(*call.pp), Allocator::kPinned, call.bytesize)};
}

Changes OnPitchedBlock(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemAllocPitch_v2_params>(raw);
  return {blocks.Add(*call.dptr, Allocator::kPlain, *call.pPitch * call.Height)};
}

Changes OnRegistered(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemHostRegister_v2_params>(raw);
  return {blocks.Add(AddressOf(call.p), Allocator::kPinned, call.bytesize)};
}

Changes OnManagedBlock(LiveBlocks& blocks, const void* raw) {
  Changes changes = OnDeviceBlock<cuMemAllocManaged_params, Allocator::kManaged>(blocks, raw);
  if (!changes.empty()) blocks.AddManagedRange(changes.front(), "cudaMallocManaged");
  return changes;
}

Changes OnPoolCreated(LiveBlocks& blocks, const void* raw) {
  const auto& [pool, properties] = As<cuMemPoolCreate_params>(raw);
  blocks.pools[*pool] = AllocatorOfPool(properties->allocType, properties->location);
  return {};
}

// cuMemGetDefaultMemPool and cuMemGetMemPool, which older Toolkits lack.
constexpr CUpti_CallbackId kGetDefaultPool = 801;
constexpr CUpti_CallbackId kGetPool = 802;
Changes OnPoolFound(LiveBlocks& blocks, const void* raw) {
  struct Parameters {
    CUmemoryPool* pool;
    const CUmemLocation* location;
    CUmemAllocationType type;
  };
  const auto& [pool, location, type] = As<Parameters>(raw);
  blocks.pools[*pool] = AllocatorOfPool(type, location != nullptr ? *location : CUmemLocation{});
  return {};
}

template <typename Parameters>
Changes OnBlockOfPool(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<Parameters>(raw);
  if (call.bytesize == 0) return {};
  const BlockChange block =
      blocks.Add(*call.dptr, Allocator::kStreamOrdered, call.bytesize, blocks.pools[call.pool]);
  if (block.pool_allocator == Allocator::kManaged)
    blocks.AddManagedRange(block, "cudaMallocFromPoolAsync");
  return {block};
}

// The layout of a CUDA array, and so its size, is the driver's secret. Each of these calls has the
// handle first.
Changes OnArrayCreated(LiveBlocks& blocks, const void* raw) {
  const auto handle = reinterpret_cast<std::uint64_t>(*As<void**>(raw));
  return {
      blocks.arrays[handle] = {++blocks.count, Allocator::kPlain, false, std::nullopt, 0, handle}};
}

Changes OnArrayDestroyed(LiveBlocks& blocks, const void* raw) {
  const auto array = blocks.arrays.extract(reinterpret_cast<std::uint64_t>(As<void*>(raw)));
  return {{array ? array.mapped().block : ++blocks.count, Allocator::kPlain, true, std::nullopt}};
}

Changes OnCreated(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemCreate_params>(raw);
  const bool on_device = call.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const BlockChange block{
      ++blocks.count, on_device ? Allocator::kVirtual : Allocator::kPinned, false, call.size, 0,
      *call.handle};
  blocks.handles.emplace(*call.handle, std::make_shared<BlockChange>(block));
  return {block};
}

Changes OnMapped(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemMap_params>(raw);
  const auto handle = blocks.handles.find(call.handle);
  if (handle != blocks.handles.end()) blocks.mappings[call.ptr] = handle->second;
  return {};
}

Changes OnRetained(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemRetainAllocationHandle_params>(raw);
  const auto after = blocks.mappings.upper_bound(AddressOf(call.addr));
  if (after == blocks.mappings.begin()) return {};
  const auto& [start, block] = *std::prev(after);
  if (AddressOf(call.addr) - start < block->bytes) blocks.handles.emplace(*call.handle, block);
  return {};
}

void Drop(std::shared_ptr<BlockChange>& reference, Changes& changes) {
  if (reference.use_count() == 1) changes.emplace_back(*reference).frees = true;
  reference.reset();
}

// A handle that another process made is not known, and its memory is that process's.
Changes OnReleased(LiveBlocks& blocks, const void* raw) {
  Changes changes;
  if (auto handle = blocks.handles.extract(As<cuMemRelease_params>(raw).handle))
    Drop(handle.mapped(), changes);
  return changes;
}

Changes OnUnmapped(LiveBlocks& blocks, const void* raw) {
  const auto& call = As<cuMemUnmap_params>(raw);
  Changes changes;
  auto mapping = blocks.mappings.lower_bound(call.ptr);
  for (; mapping != blocks.mappings.end() && mapping->first < call.ptr + call.size;
       mapping = blocks.mappings.erase(mapping)) {
    Drop(mapping->second, changes);
  }
  return changes;
}

// What to do when each call has succeeded. A free has no handler.
const auto& AllocationHandlers() {
  using Handler = Changes (*)(LiveBlocks&, const void*);
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define GPUEXPECT_ID(function) CUPTI_DRIVER_TRACE_CBID_##function
  static const auto* const kHandlers = new std::unordered_map<CUpti_CallbackId, Handler>{
      {GPUEXPECT_ID(cuMemAlloc_v2), &OnDeviceBlock<cuMemAlloc_v2_params, Allocator::kPlain>},
      {GPUEXPECT_ID(cuMemAllocPitch_v2), &OnPitchedBlock},
      {GPUEXPECT_ID(cuMemAllocManaged), &OnManagedBlock},
      {GPUEXPECT_ID(cuMemAllocHost_v2), &OnPinnedBlock<cuMemAllocHost_v2_params>},
      {GPUEXPECT_ID(cuMemHostAlloc), &OnPinnedBlock<cuMemHostAlloc_params>},
      {GPUEXPECT_ID(cuMemHostRegister_v2), &OnRegistered},
      {GPUEXPECT_ID(cuMemAllocAsync),
       &OnDeviceBlock<cuMemAllocAsync_params, Allocator::kStreamOrdered>},
      {GPUEXPECT_ID(cuMemAllocAsync_ptsz),
       &OnDeviceBlock<cuMemAllocAsync_ptsz_params, Allocator::kStreamOrdered>},
      {GPUEXPECT_ID(cuMemAllocFromPoolAsync), &OnBlockOfPool<cuMemAllocFromPoolAsync_params>},
      {GPUEXPECT_ID(cuMemAllocFromPoolAsync_ptsz),
       &OnBlockOfPool<cuMemAllocFromPoolAsync_ptsz_params>},
      {GPUEXPECT_ID(cuMemPoolCreate), &OnPoolCreated},
      {kGetDefaultPool, &OnPoolFound},
      {kGetPool, &OnPoolFound},
      {GPUEXPECT_ID(cuArrayCreate_v2), &OnArrayCreated},
      {GPUEXPECT_ID(cuArray3DCreate_v2), &OnArrayCreated},
      {GPUEXPECT_ID(cuMipmappedArrayCreate), &OnArrayCreated},
      {GPUEXPECT_ID(cuArrayDestroy), &OnArrayDestroyed},
      {GPUEXPECT_ID(cuMipmappedArrayDestroy), &OnArrayDestroyed},
      {GPUEXPECT_ID(cuMemCreate), &OnCreated},
      {GPUEXPECT_ID(cuMemMap), &OnMapped},
      {GPUEXPECT_ID(cuMemRetainAllocationHandle), &OnRetained},
      {GPUEXPECT_ID(cuMemRelease), &OnReleased},
      {GPUEXPECT_ID(cuMemUnmap), &OnUnmapped},
      {GPUEXPECT_ID(cuMemFree_v2), nullptr},
      {GPUEXPECT_ID(cuMemFreeAsync), nullptr},
      {GPUEXPECT_ID(cuMemFreeAsync_ptsz), nullptr},
      {GPUEXPECT_ID(cuMemFreeHost), nullptr},
      {GPUEXPECT_ID(cuMemHostUnregister), nullptr}};
#undef GPUEXPECT_ID
  // NOLINTEND(bugprone-macro-parentheses)
  return *kHandlers;
}

bool Succeeded(const CUpti_CallbackData& data) {
  return As<CUresult>(data.functionReturnValue) == CUDA_SUCCESS;
}

// The block is taken out as the call begins, because another thread can be given its address before
// the call returns.
Changes OnFree(LiveBlocks& blocks, const CUpti_CallbackData& data) {
  thread_local std::optional<BlockChange> taken;
  CUdeviceptr address = 0;  // Each of these calls has it first.
  std::memcpy(&address, data.functionParams, sizeof(address));
  if (data.callbackSite == CUPTI_API_ENTER) {
    taken = address != 0 ? std::optional(blocks.Remove(address)) : std::nullopt;
    return {};
  }
  const std::optional<BlockChange> block = std::exchange(taken, std::nullopt);
  if (block && Succeeded(data)) return {*block};
  if (block && block->bytes) (blocks.by_address[address] = *block).frees = false;
  return {};
}

}  // namespace

std::vector<CUpti_CallbackId> MemoryCalls() {
  std::vector<CUpti_CallbackId> ids;
  for (const auto& entry : AllocationHandlers()) ids.push_back(entry.first);
  return ids;
}

Changes OnMemoryCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const auto handler = AllocationHandlers().find(id);
  if (handler == AllocationHandlers().end()) return {};
  LiveBlocks& blocks = TheBlocks();
  const std::scoped_lock lock(blocks.mutex);
  if (handler->second == nullptr) return OnFree(blocks, data);
  if (data.callbackSite != CUPTI_API_EXIT || !Succeeded(data)) return {};
  return handler->second(blocks, data.functionParams);
}

bool IsMappedTwice(CUdeviceptr address) {
  LiveBlocks& blocks = TheBlocks();
  const std::scoped_lock lock(blocks.mutex);
  const auto mapping = blocks.mappings.find(address);
  return mapping != blocks.mappings.end() &&
         std::any_of(blocks.mappings.begin(), blocks.mappings.end(), [&](const auto& other) {
           return other.first != address && other.second == mapping->second;
         });
}

bool WasFreed(const BlockChange& allocation) {
  if (allocation.address == 0) return false;
  const std::scoped_lock lock(TheBlocks().mutex);
  const auto now = TheBlocks().by_address.find(allocation.address);
  return now == TheBlocks().by_address.end() || now->second.block != allocation.block;
}

Changes OnGraphLaunched(const std::vector<GraphMemoryNode>& nodes, bool frees_on_launch) {
  LiveBlocks& blocks = TheBlocks();
  const std::scoped_lock lock(blocks.mutex);
  Changes changes;
  for (const GraphMemoryNode& node : nodes) {
    if (frees_on_launch && node.allocates && blocks.launched.count(node.address) != 0)
      changes.push_back(blocks.Remove(node.address));
  }
  for (const auto& [address, allocates, node, pool_allocator] : nodes) {
    changes.push_back(
        allocates ? blocks.Add(address, Allocator::kStreamOrdered, *allocates, pool_allocator)
                  : blocks.Remove(address));
    if (allocates) blocks.launched.insert(address);
  }
  return changes;
}

std::optional<Allocator> AllocatorOfPool(CUmemAllocationType type, const CUmemLocation& location) {
  constexpr int kManaged = 2;  // CU_MEM_ALLOCATION_TYPE_MANAGED, from CUDA 13.0.
  if (static_cast<int>(type) == kManaged) return Allocator::kManaged;
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return std::nullopt;
  return Allocator::kPinned;
}

void NoteManagedVariable() {
  const std::scoped_lock lock(TheBlocks().mutex);
  TheBlocks().has_had_managed = true;
}

bool HasManagedMemory() {
  const std::scoped_lock lock(TheBlocks().mutex);
  return TheBlocks().has_had_managed;
}

std::optional<ManagedAllocation> ManagedAllocationAt(CUdeviceptr address) {
  const std::scoped_lock lock(TheBlocks().mutex);
  const auto& ranges = TheBlocks().managed_ranges;
  const auto after = ranges.upper_bound(address);
  // A record has the address of its page, which can begin before a small block does.
  constexpr CUdeviceptr kLargestPage = 2 << 20;
  if (after != ranges.begin() && address < std::prev(after)->second.end)
    return std::prev(after)->second.allocation;
  if (after != ranges.end() && after->first - address < kLargestPage)
    return after->second.allocation;
  return std::nullopt;
}

}  // namespace gpuexpect::detail
