// The blocks of memory that the process holds. A free does not say how large its block is, so this
// is kept whether or not a recording is running. Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "capture/host/call_stacks.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct BlockChange {
  std::uint64_t block = 0;  // No two blocks of a process share one.
  Allocator allocator = Allocator::kPlain;
  bool frees = false;
  std::optional<std::uint64_t> bytes;
  CUdeviceptr address = 0;   // 0 for a CUDA array, and for the physical memory of cuMemCreate.
  std::uint64_t handle = 0;  // Of those two.
  // For a pool of pinned or managed memory, which of the two.
  std::optional<Allocator> pool_allocator = std::nullopt;
};

// The driver calls that OnMemoryCall needs.
std::vector<CUpti_CallbackId> MemoryCalls();
// Returns what a driver call has changed, as it returns.
std::vector<BlockChange> OnMemoryCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

// Always false for a block without an address.
bool WasFreed(const BlockChange& allocation);

// Whether the memory that cuMemMap has put at that address is at another one too.
bool IsMappedTwice(CUdeviceptr address);

// An allocation node or a free node of a graph.
struct GraphMemoryNode {
  CUdeviceptr address = 0;
  std::optional<std::uint64_t> allocates;
  Index node = kNone;
  std::optional<Allocator> pool_allocator = std::nullopt;
};
// With `frees_on_launch`, the blocks that are left of the graph's last launch go first.
std::vector<BlockChange> OnGraphLaunched(const std::vector<GraphMemoryNode>& nodes,
                                         bool frees_on_launch);
// As BlockChange has it.
std::optional<Allocator> AllocatorOfPool(CUmemAllocationType type, const CUmemLocation& location);

void NoteManagedVariable();
// Whether the process has had any so far.
bool HasManagedMemory();

struct ManagedAllocation {
  const char* call = nullptr;
  RawStack stack;
};
// Where the latest managed block at that address was allocated, even if it has been freed.
std::optional<ManagedAllocation> ManagedAllocationAt(CUdeviceptr address);

}  // namespace gpuexpect::detail
