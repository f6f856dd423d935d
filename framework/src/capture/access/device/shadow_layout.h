// The memory through which the patches, the collecting kernel and the host pass accesses on.
//
// A patch sets bits in a hash table on the device, whose entries each cover one page for one
// launch. After the launch, on its stream, the collecting kernel moves those entries to a ring in
// pinned memory, which a host thread reads. So no launch waits for another that it would not have
// waited for.
#pragma once

#include <cstdint>

namespace gpuexpect::detail::shadow {

// CUDA's atomic functions take this type.
using Word = unsigned long long;

inline constexpr unsigned kWordsInEntry = 128;
inline constexpr unsigned kBitsInEntryLog = 12;
inline constexpr unsigned kSectorLog = 5;

// An entry has a bit for each byte of 4 KiB, or for each 32-byte sector of 128 KiB. A warp's
// coalesced access covers whole sectors, so most launches need only the second kind. A tile is one
// tensor copy, and holds a Tile in place of bits.
enum class Form : std::uint8_t { kBytes, kSectors, kTile };
enum class Touch : std::uint8_t { kRead = 1, kWrite, kAtomic };

// A key has, from its lowest bit: the page, the form, the touch and the slot. It is never zero.
inline constexpr unsigned kFormShift = 42;
inline constexpr unsigned kTouchShift = 44;
inline constexpr unsigned kSlotShift = 46;
inline constexpr Word kPageMask = (Word{1} << kFormShift) - 1;

// A launch has a slot until it is collected.
inline constexpr unsigned kSlots = 1U << 18U;

// The site of an entry is kNoSite, or the low half of its instruction's address plus kSiteMark. It
// is never zero.
using Site = std::uint32_t;
inline constexpr Site kNoSite = 1;
inline constexpr Site kSiteMark = 2;

// The low bits of a slot's state count its entries that have a site.
inline constexpr std::uint32_t kFoundNoRoom = 1U << 31U;
inline constexpr std::uint32_t kUsedHeap = 1U << 30U;

inline constexpr unsigned kWordsOfTensorMap = 16;  // The rest of a CUtensorMap is padding.
struct Tile {
  std::uint32_t map[kWordsOfTensorMap];
  std::int32_t corner[5];
  std::uint32_t is_tiled;  // Rather than im2col or the like.
};

struct alignas(16) Head {
  Word key;
  Site site;
};

inline constexpr unsigned kEntriesInSegment = 1U << 14U;
struct Segment {
  Head heads[kEntriesInSegment];
  std::uint32_t bits[kEntriesInSegment][kWordsInEntry];
};

struct alignas(64) Cell {
  Word sequence;  // Its ticket plus one, written last.
  Word key;       // With no touch, it ends its slot, and `site` has the slot's state.
  Site site;
  // If the bits are one stretch, its first and the one after it. Otherwise both are 0.
  std::uint32_t first_bit;
  std::uint32_t end_bit;
  alignas(16) std::uint32_t bits[kWordsInEntry];
};

inline constexpr unsigned kCells = 1U << 15U;
struct Ring {
  Word cells_read;
  Cell cells[kCells];
};

// A patch gets the address of its launch's state, and finds the table by rounding that down.
inline constexpr Word kTableAlignment = kSlots * sizeof(std::uint32_t);
// Added to that address if the launch's code has line information.
inline constexpr Word kWantsSites = 1;
// The Sanitizer API keeps one such address for each stream, so the kernels of a graph all get the
// same. With this added, it is the middle of a range of slots, which is aligned to its size, a
// power of two. Each kernel takes the slot of its %gridid, modulo that size.
inline constexpr Word kIsRange = 2;

inline constexpr unsigned kMostSegments = 512;
struct Table {
  std::uint32_t states[kSlots];
  std::uint32_t blocks_collected[kSlots];
  Word tickets;
  // It can grow under a running launch. A page may then get a second entry, which does no harm.
  std::uint32_t segment_count;
  Segment* segments[kMostSegments];
};

}  // namespace gpuexpect::detail::shadow
