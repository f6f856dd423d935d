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
  CUdeviceptr address = 0;  // 0 for a CUDA array, and for the physical memory of cuMemCreate.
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
};
std::vector<BlockChange> OnGraphLaunched(const std::vector<GraphMemoryNode>& nodes);

void NoteManagedVariable();
// Whether the process has had any so far.
bool HasManagedMemory();
// Where the latest managed block at that address was allocated, even if it has been freed.
std::optional<RawStack> ManagedAllocationAt(CUdeviceptr address);

}  // namespace gpuexpect::detail
