// What the Sanitizer API calls before each instruction that touches global memory.
#include <sanitizer_patching.h>

#include "capture/access/device/shadow_layout.h"

namespace gpuexpect::detail::shadow {
namespace {

struct Launch {
  Table* table;
  std::uint32_t* state;
  bool wants_sites;
};

__device__ Launch LaunchOf(void* user_data) {
  const Word offset = reinterpret_cast<Word>(user_data) % kTableAlignment;
  auto* table = reinterpret_cast<Table*>(static_cast<char*>(user_data) - offset);
  return {table, &table->states[offset / sizeof(std::uint32_t)], (offset & kWantsSites) != 0};
}

__device__ Word Mixed(Word value) {
  value *= 0x9e3779b97f4a7c15ULL;
  return value ^ (value >> 29U);
}

__device__ Word KeyOf(const Launch& launch, Touch touch, Form form, Word page) {
  return (static_cast<Word>(launch.state - launch.table->states) << kSlotShift) |
         (static_cast<Word>(touch) << kTouchShift) | (static_cast<Word>(form) << kFormShift) |
         (page & kPageMask);
}

// Finds or makes the entry. Null if the table is full. A stale head in the L1 cache costs no more
// than a second entry, since the heads of a running launch never change.
__device__ std::uint32_t* BitsOf(const Launch& launch, Word key, Word site) {
  constexpr int kMostProbes = 128;
  const std::uint32_t entries = launch.table->segment_count * kEntriesInSegment;
  Word hash = key ^ Mixed(site);
  for (int probe = 0; probe < kMostProbes; ++probe) {
    hash = Mixed(hash) + 1;
    const std::uint32_t entry = __umulhi(static_cast<std::uint32_t>(hash >> 32U), entries);
    Segment* segment = launch.table->segments[entry / kEntriesInSegment];
    if (segment == nullptr) continue;
    Head* head = &segment->heads[entry % kEntriesInSegment];
    Head seen = *head;
    if (seen.key == 0) seen.key = atomicCAS(&head->key, 0, key);
    if (seen.key != 0 && seen.key != key) {
      if (probe % 8 == 7 && (__ldcg(launch.state) & kFoundNoRoom) != 0) return nullptr;
      continue;
    }
    if (seen.site != site) seen.site = atomicCAS(&head->site, 0, site);
    if (seen.site == 0 && site != kNoSite) atomicAdd(launch.state, 1);
    if (seen.site == 0 || seen.site == site) return segment->bits[entry % kEntriesInSegment];
  }
  atomicOr(launch.state, kFoundNoRoom);
  return nullptr;
}

// Each instruction needs entries of its own for its line to be known, so a launch that has used up
// its share of the table goes on without.
__device__ Word SiteOf(const Launch& launch, Word pc) {
  constexpr std::uint32_t kSitesForASegment = kEntriesInSegment / 8;
  const bool has_room = launch.wants_sites && __ldcg(launch.state) % kUsedHeap <
                                                  launch.table->segment_count * kSitesForASegment;
  return has_room ? pc : kNoSite;
}

__device__ __forceinline__ void Mark(void* user_data, Word pc, Touch touch, Word begin, Word end) {
  const Launch launch = LaunchOf(user_data);
  const Word site = SiteOf(launch, pc);
  const bool in_sectors = (begin | end) % (1U << kSectorLog) == 0;
  if (in_sectors) {
    begin >>= kSectorLog;
    end >>= kSectorLog;
  }
  std::uint32_t* bits = nullptr;
  while (begin < end) {
    const auto bit = static_cast<unsigned>(begin % (1U << kBitsInEntryLog));
    if (bits == nullptr || bit == 0) {
      const Form form = in_sectors ? Form::kSectors : Form::kBytes;
      bits = BitsOf(launch, KeyOf(launch, touch, form, begin >> kBitsInEntryLog), site);
      if (bits == nullptr) return;
    }
    const auto count = static_cast<unsigned>(min(end - begin, Word{32 - (bit % 32)}));
    atomicOr(&bits[bit / 32], (~0U >> (32 - count)) << (bit % 32));
    begin += count;
  }
}

// Neighbouring lanes whose bytes adjoin, or are the same, leave the work to the last of them.
__device__ void MarkTogether(void* user_data, Word pc, Touch touch, Word begin, unsigned size) {
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const unsigned active = __activemask();
  // Lanes from different instructions may have met here.
  const auto form = static_cast<unsigned>((pc << 8U) + (size << 2U) + static_cast<unsigned>(touch));
  const Word step = begin - __shfl_up_sync(active, begin, 1);
  const bool same_form = form == __shfl_up_sync(active, form, 1);
  const bool follows = ((active << 1U) >> lane & 1U) != 0 && same_form && step <= size;
  const unsigned followers = __ballot_sync(active, follows);
  const int first = 31 - __clz(static_cast<int>(~followers & (~0U >> (31 - lane))));
  const Word start = __shfl_sync(active, begin, first);
  if (((followers >> 1U) >> lane & 1U) == 0) Mark(user_data, pc, touch, start, begin + size);
}

__device__ Touch TouchOf(std::uint32_t flags) {
  if ((flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE) == 0) return Touch::kRead;
  std::uint32_t atomic = SANITIZER_MEMORY_DEVICE_FLAG_READ | SANITIZER_MEMORY_DEVICE_FLAG_ATOMSYS;
#ifdef GPUEXPECT_SANITIZER_HAS_SCOPES
  // An atomic of block scope is not atomic for another kernel.
  if ((flags & (SANITIZER_MEMORY_DEVICE_FLAG_SCOPE_CTA | SANITIZER_MEMORY_DEVICE_FLAG_SCOPE_SM)) !=
      0)
    return Touch::kWrite;
  atomic |= SANITIZER_MEMORY_DEVICE_FLAG_ATOMIC_WRITE_ONLY;
#endif
  return (flags & atomic) != 0 ? Touch::kAtomic : Touch::kWrite;
}

// A bit of `used` for each byte.
__device__ void MarkSome(void* user_data, Word pc, Touch touch, Word begin, std::uint32_t used) {
  while (used != 0) {
    const std::uint32_t rest = used & (used + (used & (0 - used)));
    const std::uint32_t stretch = used ^ rest;
    const Word first = begin + __ffs(static_cast<int>(stretch)) - 1;
    Mark(user_data, pc, touch, first, first + __popc(stretch));
    used = rest;
  }
}

// The lanes of a warp all get the same arguments.
__device__ SanitizerPatchResult MarkBulk(void* user_data, Word pc, Touch touch, Word begin,
                                         std::uint32_t mask_and_size) {
  const Word bytes = Word{mask_and_size & 0xffffU} * 16;
  if (user_data != nullptr) Mark(user_data, pc, touch, begin, begin + bytes);
  return SANITIZER_PATCH_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter): sanitizer_patching.h describes them.
extern "C" {

__device__ __noinline__ SanitizerPatchResult OnAccess(void* user_data, std::uint64_t pc,
                                                      void* address, std::uint32_t size,
                                                      std::uint32_t flags, const void* data) {
  if (user_data == nullptr || (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH) != 0 ||
      __isGlobal(address) == 0)
    return SANITIZER_PATCH_SUCCESS;
  const Touch touch = TouchOf(flags);
  const std::uint32_t all = ~0U >> (32 - size);
  // The compiler may load more than the code uses.
  const std::uint32_t used = touch == Touch::kRead && data != nullptr
                                 ? *static_cast<const std::uint32_t*>(data) & all
                                 : all;
  if (used == all) {
    MarkTogether(user_data, pc, touch, reinterpret_cast<Word>(address), size);
  } else {
    MarkSome(user_data, pc, touch, reinterpret_cast<Word>(address), used);
  }
  return SANITIZER_PATCH_SUCCESS;
}

__device__ __noinline__ SanitizerPatchResult OnAsyncCopy(void* user_data, std::uint64_t pc,
                                                         void* source, std::uint32_t,
#ifdef GPUEXPECT_SANITIZER_HAS_ZERO_FILL
                                                         std::uint32_t size, std::uint32_t zeros) {
#else
                                                         std::uint32_t size) {
  constexpr std::uint32_t zeros = 0;
#endif
  if (user_data != nullptr && source != nullptr && size > zeros)
    MarkTogether(user_data, pc, Touch::kRead, reinterpret_cast<Word>(source), size - zeros);
  return SANITIZER_PATCH_SUCCESS;
}

__device__ __noinline__ SanitizerPatchResult OnBulkLoad(void* user_data, std::uint64_t pc,
                                                        std::uint64_t source, std::uint32_t,
                                                        std::uint32_t, std::uint32_t mask_and_size,
                                                        std::uint32_t) {
  return MarkBulk(user_data, pc, Touch::kRead, source, mask_and_size);
}

__device__ __noinline__ SanitizerPatchResult OnBulkStore(void* user_data, std::uint64_t pc,
                                                         std::uint64_t destination, std::uint32_t,
#ifdef GPUEXPECT_SANITIZER_HAS_BYTE_MASKS
                                                         std::uint32_t mask_and_size,
                                                         std::uint32_t has_mask) {
  if (has_mask != 0 && user_data != nullptr) {
    for (Word block = 0; block < (mask_and_size & 0xffffU); ++block)
      MarkSome(user_data, pc, Touch::kWrite, destination + (16 * block), mask_and_size >> 16U);
    return SANITIZER_PATCH_SUCCESS;
  }
#else
                                                         std::uint32_t mask_and_size) {
#endif
  return MarkBulk(user_data, pc, Touch::kWrite, destination, mask_and_size);
}

__device__ __noinline__ SanitizerPatchResult OnBulkReduction(void* user_data, std::uint64_t pc,
                                                             std::uint64_t destination,
                                                             std::uint32_t, std::uint32_t blocks) {
  return MarkBulk(user_data, pc, Touch::kAtomic, destination, blocks);
}

// A matrix product loads each tile many times, so the device only lists the distinct ones.
__device__ __noinline__ SanitizerPatchResult
OnTensorLoad(void* user_data, std::uint64_t, const std::uint32_t* map, std::uint32_t, std::uint32_t,
             std::int32_t x0, std::int32_t x1, std::int32_t x2, std::int32_t x3, std::int32_t x4,
             std::uint32_t rank, std::uint32_t, std::uint32_t, std::uint32_t mode) {
  if (user_data == nullptr) return SANITIZER_PATCH_SUCCESS;
  const std::int32_t corner[] = {x0, rank > 1 ? x1 : 0, rank > 2 ? x2 : 0, rank > 3 ? x3 : 0,
                                 rank > 4 ? x4 : 0};
  Word hash = mode;
  for (unsigned at = 0; at < kWordsOfTensorMap; ++at) hash = Mixed(hash + __ldcg(map + at));
  for (const std::int32_t x : corner) hash = Mixed(hash + static_cast<std::uint32_t>(x));
  const Launch launch = LaunchOf(user_data);
  auto* tile = reinterpret_cast<Tile*>(
      BitsOf(launch, KeyOf(launch, Touch::kRead, Form::kTile, hash), hash | 2U));
  if (tile == nullptr) return SANITIZER_PATCH_SUCCESS;
  for (unsigned at = 0; at < kWordsOfTensorMap; ++at) tile->map[at] = __ldcg(map + at);
  for (int at = 0; at < 5; ++at) tile->corner[at] = corner[at];
  tile->is_tiled = mode == 0 ? 1 : 0;
  return SANITIZER_PATCH_SUCCESS;
}

__device__ __noinline__ SanitizerPatchResult OnHeapAllocation(void* user_data, std::uint64_t, void*,
                                                              std::uint64_t) {
  if (user_data != nullptr) atomicOr(LaunchOf(user_data).state, kUsedHeap);
  return SANITIZER_PATCH_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-named-parameter)

}  // namespace gpuexpect::detail::shadow
