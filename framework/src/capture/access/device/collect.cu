// Moves the entries of launches that have ended from the table to the ring.
#include "capture/access/device/shadow_layout.h"

namespace gpuexpect::detail::shadow {
namespace {

constexpr unsigned kAllLanes = ~0U;
constexpr unsigned kWordsInLane = kWordsInEntry / 32;

// Returns when the host has read what the ticket's cell held before.
__device__ Word TakeTicket(Table* table, const Ring* ring, Word& cells_read) {
  const Word ticket = atomicAdd(&table->tickets, 1);
  while (ticket >= cells_read + kCells)
    cells_read = *static_cast<const volatile Word*>(&ring->cells_read);
  return ticket;
}

__device__ void Publish(Ring* ring, Word ticket, Head head, unsigned first_bit, unsigned end_bit) {
  Cell& cell = ring->cells[ticket % kCells];
  cell.key = head.key;
  cell.site = head.site;
  cell.first_bit = first_bit;
  cell.end_bit = end_bit;
  __threadfence_system();
  *static_cast<volatile Word*>(&cell.sequence) = ticket + 1;
}

struct Stretch {
  unsigned first = 0;
  unsigned end = 0;
};

// For a whole warp. Sends the bits themselves only if they are not one stretch.
__device__ Stretch StretchOf(const std::uint32_t* words, unsigned lane) {
  unsigned count = 0;
  unsigned first = ~0U;
  unsigned end = 0;
  for (unsigned at = lane * kWordsInLane; at < (lane + 1) * kWordsInLane; ++at) {
    const auto word = static_cast<int>(__ldcg(words + at));
    if (word == 0) continue;
    count += __popc(word);
    first = min(first, (32 * at) + __ffs(word) - 1);
    end = (32 * at) + 32 - __clz(word);
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    count += __shfl_xor_sync(kAllLanes, count, distance);
    first = min(first, __shfl_xor_sync(kAllLanes, first, distance));
    end = max(end, __shfl_xor_sync(kAllLanes, end, distance));
  }
  return count > 0 && count == end - first ? Stretch{first, end} : Stretch();
}

// For a whole warp.
__device__ void Move(Table* table, Ring* ring, Segment* segment, unsigned entry, Word& cells_read) {
  const unsigned lane = threadIdx.x % 32;
  Head* head = &segment->heads[entry];
  const Head seen{__ldcg(&head->key), __ldcg(&head->site)};
  const bool is_tile = static_cast<Form>(seen.key >> kFormShift & 3U) == Form::kTile;
  const Stretch stretch = is_tile ? Stretch() : StretchOf(segment->bits[entry], lane);
  const Word ticket =
      __shfl_sync(kAllLanes, lane == 0 ? TakeTicket(table, ring, cells_read) : 0, 0);
  uint4* words = reinterpret_cast<uint4*>(segment->bits[entry]) + lane;
  if (stretch.end == 0) {
    reinterpret_cast<uint4*>(ring->cells[ticket % kCells].bits)[lane] = __ldcg(words);
    __threadfence_system();
  }
  *words = {};
  if (lane == 0) head->site = 0;
  __threadfence();
  __syncwarp();
  if (lane != 0) return;
  atomicExch(&head->key, 0);  // From here on, another launch may take the entry.
  Publish(ring, ticket, seen, stretch.first, stretch.end);
}

}  // namespace

extern "C" __global__ void CollectAccesses(Table* table, Ring* ring, unsigned first_slot,
                                           unsigned slots) {
  const unsigned entries = __ldcg(&table->segment_count) * kEntriesInSegment;
  Word cells_read = 0;
  for (unsigned entry = (blockIdx.x * blockDim.x) + threadIdx.x; entry < entries;
       entry += gridDim.x * blockDim.x) {
    Segment* segment =
        *static_cast<Segment* volatile*>(&table->segments[entry / kEntriesInSegment]);
    const Word key = __ldcg(&segment->heads[entry % kEntriesInSegment].key);
    const bool is_ours = key != 0 && (key >> kSlotShift) - first_slot < slots;
    for (unsigned lanes = __ballot_sync(kAllLanes, is_ours); lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = __ffs(static_cast<int>(lanes)) - 1;
      Move(table, ring, segment, (entry % kEntriesInSegment / 32 * 32) + lane, cells_read);
    }
  }

  // The last block ends the slots, with tickets that follow those of all their entries.
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicInc(&table->blocks_collected[first_slot],
                                                     gridDim.x - 1) == gridDim.x - 1;
  if (__syncthreads_or(is_last ? 1 : 0) == 0) return;
  for (Word slot = first_slot + threadIdx.x; slot < first_slot + slots; slot += blockDim.x) {
    const Head end{slot << kSlotShift, atomicExch(&table->states[slot], 0)};
    Publish(ring, TakeTicket(table, ring, cells_read), end, 0, 0);
  }
}

}  // namespace gpuexpect::detail::shadow
