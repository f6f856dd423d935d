// What the Sanitizer API calls before each instruction that touches global memory.
#include <sanitizer_patching.h>

#include "capture/access/device/shadow_layout.h"

namespace gpuexpect::detail::shadow {
namespace {

// A patch has 24 registers, and it saves any more in local memory at every access. So the common
// path is straight code on 32-bit values that sets bits in one word.

constexpr unsigned kSectorBytes = 1U << kSectorLog;
constexpr unsigned kBytesInWordOfSectors = 32 * kSectorBytes;

// What a patch is given for its launch.
struct Launch {
  Word user_data;

  // NOLINTBEGIN(performance-no-int-to-ptr)
  [[nodiscard]] __device__ Table* table() const {
    return reinterpret_cast<Table*>(user_data / kTableAlignment * kTableAlignment);
  }
  [[nodiscard]] __device__ std::uint32_t* state() const {
    return reinterpret_cast<std::uint32_t*>(user_data & ~kWantsSites);
  }
  // NOLINTEND(performance-no-int-to-ptr)
  [[nodiscard]] __device__ Word KeyOf(Touch touch, Form form, Word page) const {
    return (user_data % kTableAlignment / sizeof(std::uint32_t) << kSlotShift) |
           (static_cast<Word>(touch) << kTouchShift) | (static_cast<Word>(form) << kFormShift) |
           (page & kPageMask);
  }
  [[nodiscard]] __device__ Site SiteOf(Word pc) const {
    return (user_data & kWantsSites) != 0 ? static_cast<Site>(pc) | kSiteMark : kNoSite;
  }
  // Each instruction needs entries of its own for its line to be known, so a launch that has used
  // up its share of the table goes on without.
  [[nodiscard]] __device__ bool HasRoomForSites() const {
    return __ldcg(state()) % kUsedHeap < table()->segment_count * (kEntriesInSegment / 8);
  }
};

__device__ Launch LaunchOf(void* user_data) {
  const auto given = reinterpret_cast<Word>(user_data);
  if ((given & kIsRange) == 0) return {given};
  Word grid = 0;
  asm("mov.u64 %0, %%gridid;" : "=l"(grid));
  const auto middle = static_cast<std::uint32_t>(given & ~(kIsRange | kWantsSites));
  const std::uint32_t in_range = (middle ^ (middle - 1)) & ~std::uint32_t{kWantsSites};
  return {(given & ~Word{in_range}) |
          (static_cast<std::uint32_t>(grid * sizeof(std::uint32_t)) & in_range)};
}

__device__ Word Mixed(Word value) {
  value *= 0x9e3779b97f4a7c15ULL;
  return value ^ (value >> 29U);
}

__device__ std::uint32_t HashOf(Word key, Site site, unsigned probe) {
  std::uint32_t hash = (static_cast<std::uint32_t>(key) + (probe << 24U)) * 0x9e3779b1U;
  hash = ((hash ^ (hash >> 15U)) + static_cast<std::uint32_t>(key >> 32U)) * 0x85ebca6bU;
  return ((hash ^ (hash >> 13U)) + site) * 0xc2b2ae35U;
}

// Finds or makes the entry. Null if the table is full. A stale head in the L1 cache costs no more
// than a second entry, since the heads of a running launch never change.
template <bool kMayDropSite>
__device__ __forceinline__ std::uint32_t* BitsOf(Launch launch, Word key, Site site) {
  constexpr unsigned kMostProbes = 128;
#pragma unroll 1
  for (unsigned probe = 0; probe < kMostProbes; ++probe) {
    const std::uint32_t entry =
        __umulhi(HashOf(key, site, probe), launch.table()->segment_count * kEntriesInSegment);
    Segment* segment = launch.table()->segments[entry / kEntriesInSegment];
    if (segment == nullptr) continue;
    Head* head = &segment->heads[entry % kEntriesInSegment];
    Head seen = *head;
    if (seen.key == 0 || (seen.key == key && seen.site == 0)) {
      if (kMayDropSite && site != kNoSite && !launch.HasRoomForSites()) {
        site = kNoSite;
        probe = ~0U;
        continue;
      }
      seen.key = atomicCAS(&head->key, 0, key);
      if (seen.key != 0 && seen.key != key) continue;
      seen = {key, atomicCAS(&head->site, 0, site)};
      if (seen.site == 0 && site != kNoSite) atomicAdd(launch.state(), 1);
      if (seen.site == 0) seen.site = site;
    }
    if (seen.key == key && seen.site == site) return segment->bits[entry % kEntriesInSegment];
    if (probe % 8 == 7 && (__ldcg(launch.state()) & kFoundNoRoom) != 0) return nullptr;
  }
  atomicOr(launch.state(), kFoundNoRoom);
  return nullptr;
}

// `count` is from 1 to 32.
__device__ std::uint32_t LowBits(unsigned count) { return ~0U >> (32 - count); }

// The lowest bit of `bits` is for the byte or the sector at that address. Those that would leave
// its word of the entry are dropped.
__device__ __forceinline__ void Mark(Launch launch, Site site, Touch touch, Form form, Word address,
                                     std::uint32_t bits) {
  const Word unit = address >> (form == Form::kSectors ? kSectorLog : 0);
  const auto first = static_cast<unsigned>(unit);
  bits <<= first % 32;
  std::uint32_t* words =
      BitsOf<true>(launch, launch.KeyOf(touch, form, unit >> kBitsInEntryLog), site);
  if (words != nullptr) atomicOr(&words[first / 32 % kWordsInEntry], bits);
}

// An access is aligned to its size, and `used` has a bit for each of its bytes that counts.
// Neighbouring lanes whose bytes adjoin, or are the same, make one stretch. Its first lane marks it
// if it is whole sectors, and otherwise the first lane in each sector marks that one's bytes.
__device__ __forceinline__ void MarkTogether(Launch launch, Word pc, Touch touch, Word address,
                                             unsigned size, std::uint32_t used) {
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const unsigned active = __activemask();
  const Site site = launch.SiteOf(pc);
  if (used != LowBits(size)) size = 0;  // It joins no stretch.
  // Lanes from different instructions may have met here.
  const unsigned kind = (static_cast<unsigned>(address >> 32U) << 8U) + (size << 2U) +
                        static_cast<unsigned>(touch) + (site * 0x9e3779b1U);
  const auto begin = static_cast<unsigned>(address);
  const unsigned before = __shfl_up_sync(active, begin, 1);
  const bool same_kind = kind == __shfl_up_sync(active, kind, 1);
  const bool follows = ((active << 1U) >> lane & 1U) != 0 && same_kind && size != 0 &&
                       begin - before <= size && (begin ^ before) < kBytesInWordOfSectors;
  const unsigned firsts = ~__ballot_sync(active, follows);
  const int first = 31 - __clz(static_cast<int>(firsts & LowBits(lane + 1)));
  const int last = __ffs(static_cast<int>(((firsts >> 1U) | (1U << 31U)) >> lane << lane)) - 1;
  const unsigned start = __shfl_sync(active, begin, first);
  const unsigned reach = __shfl_sync(active, begin, last) + size - begin;
  const bool in_sectors = size != 0 && (start | (begin + reach)) % kSectorBytes == 0;
  if (follows && (in_sectors || (begin ^ before) < kSectorBytes)) return;
  if (size != 0) used = LowBits(in_sectors ? reach / kSectorBytes : min(reach, kSectorBytes));
  Mark(launch, site, touch, in_sectors ? Form::kSectors : Form::kBytes, address, used);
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

// The lanes of a warp all get the same arguments. `used` has a bit for each byte of a 16-byte
// block.
__device__ SanitizerPatchResult MarkBulk(void* user_data, Word pc, Touch touch, Word begin,
                                         std::uint32_t mask_and_size,
                                         std::uint32_t used = 0xffffU) {
  const Launch launch = LaunchOf(user_data);
  const Word end = begin + (Word{mask_and_size & 0xffffU} * 16);
  const bool in_sectors = used == 0xffffU && (begin | end) % kSectorBytes == 0;
  const unsigned step = in_sectors ? kBytesInWordOfSectors : 16;
  for (; user_data != nullptr && used != 0 && begin < end; begin = (begin | (step - 1)) + 1) {
    if (in_sectors) used = LowBits(min(end - begin, Word{step}) / kSectorBytes);
    Mark(launch, launch.SiteOf(pc), touch, in_sectors ? Form::kSectors : Form::kBytes, begin, used);
  }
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
  std::uint32_t used = LowBits(size);
  // The compiler may load more than the code uses.
  if (touch == Touch::kRead && data != nullptr) used &= *static_cast<const std::uint32_t*>(data);
  if (used != 0)
    MarkTogether(LaunchOf(user_data), pc, touch, reinterpret_cast<Word>(address), size, used);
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
  if (user_data != nullptr && source != nullptr && size > zeros) {
    MarkTogether(LaunchOf(user_data), pc, Touch::kRead, reinterpret_cast<Word>(source), size,
                 LowBits(size - zeros));
  }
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
  if (has_mask != 0)
    return MarkBulk(user_data, pc, Touch::kWrite, destination, mask_and_size, mask_and_size >> 16U);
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
  auto* tile =
      reinterpret_cast<Tile*>(BitsOf<false>(launch, launch.KeyOf(Touch::kRead, Form::kTile, hash),
                                            static_cast<Site>(hash >> 32U) | kSiteMark));
  if (tile == nullptr) return SANITIZER_PATCH_SUCCESS;
  for (unsigned at = 0; at < kWordsOfTensorMap; ++at) tile->map[at] = __ldcg(map + at);
  for (int at = 0; at < 5; ++at) tile->corner[at] = corner[at];
  tile->is_tiled = mode == 0 ? 1 : 0;
  return SANITIZER_PATCH_SUCCESS;
}

__device__ __noinline__ SanitizerPatchResult OnHeapAllocation(void* user_data, std::uint64_t, void*,
                                                              std::uint64_t) {
  if (user_data != nullptr) atomicOr(LaunchOf(user_data).state(), kUsedHeap);
  return SANITIZER_PATCH_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-named-parameter)

}  // namespace gpuexpect::detail::shadow
