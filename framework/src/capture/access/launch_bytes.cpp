#include "capture/access/launch_bytes.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "capture/access/tensor_tiles.h"

namespace gpuexpect::detail {
namespace {

using shadow::Form;
using shadow::Touch;

AccessKind KindOf(Touch touch) {
  if (touch == Touch::kRead) return AccessKind::kRead;
  return touch == Touch::kAtomic ? AccessKind::kAtomic : AccessKind::kWrite;
}

// Calls `add(first, end)` for each stretch of bits within a word.
template <typename Bits, typename Add>
void ForEachStretch(const Bits& bits, Add add) {
  for (unsigned at = 0; at < bits.size(); ++at) {
    for (std::uint32_t word = bits[at]; word != 0;) {
      const std::uint32_t rest = word & (word + (word & (0 - word)));
      const unsigned first = (32 * at) + static_cast<unsigned>(__builtin_ctz(word));
      add(first, first + static_cast<unsigned>(__builtin_popcount(word ^ rest)));
      word = rest;
    }
  }
}

}  // namespace

void LaunchBytes::Add(const shadow::Cell& cell) {
  const auto form = static_cast<Form>((cell.key >> shadow::kFormShift) & 3U);
  const auto touch = static_cast<Touch>((cell.key >> shadow::kTouchShift) & 3U);
  if (form == Form::kTile) {
    std::memcpy(&tiles_.emplace_back(), cell.bits, sizeof(shadow::Tile));
    return;
  }
  Page page{cell.key & shadow::kPageMask, cell.first_bit, cell.end_bit};
  if (cell.end_bit == 0) {
    std::memcpy(bits_.emplace_back().data(), cell.bits, sizeof(Bits));
    page.bits = &bits_.back();
  }
  pages_[{touch, form, cell.site}].push_back(page);
}

Touched LaunchBytes::BytesOf(std::vector<Page>& pages, unsigned unit_log) {
  std::sort(pages.begin(), pages.end(),
            [](const Page& a, const Page& b) { return a.number < b.number; });
  ByteSetBuilder exact;
  ByteSetBuilder whole_pages;
  for (auto page = pages.begin(); page != pages.end();) {
    const std::uint64_t base = page->number << shadow::kBitsInEntryLog;
    const auto range = [&](unsigned first, unsigned end) {
      return ByteRange{(base + first) << unit_log, (base + end) << unit_log};
    };
    const auto next = std::find_if(page, pages.end(),
                                   [&](const Page& other) { return other.number != page->number; });
    whole_pages.Add(range(0, 1U << shadow::kBitsInEntryLog));
    if (page + 1 == next && page->bits == nullptr) {
      exact.Add(range(page->first_bit, page->end_bit));
    } else if (exact.runs() <= kMostRuns) {
      Bits all{};
      for (; page != next; ++page) {
        for (std::size_t at = 0; page->bits != nullptr && at < all.size(); ++at)
          all[at] |= (*page->bits)[at];
        for (unsigned bit = page->first_bit; bit < page->end_bit; ++bit)
          all[bit / 32] |= 1U << (bit % 32);
      }
      ForEachStretch(all, [&](unsigned first, unsigned end) { exact.Add(range(first, end)); });
    }
    page = next;
  }
  if (exact.runs() > kMostRuns) return {{}, Unseen::kTooScattered, whole_pages.Take()};
  return {{}, Unseen::kNothing, exact.Take()};
}

std::vector<Touched> LaunchBytes::Take(std::uint32_t state, bool can_read_tensor_maps) {
  std::vector<Touched> touched;
  const auto add = [&](Touched one) {
    // A block of the heap can go from one kernel to another with no call to show it.
    if ((state & shadow::kUsedHeap) != 0) one.unseen = Unseen::kDeviceHeap;
    if (!one.bytes.empty()) touched.push_back(std::move(one));
  };
  for (auto& [key, pages] : pages_) {
    const auto [touch, form, site] = key;
    Touched one = BytesOf(pages, form == Form::kSectors ? shadow::kSectorLog : 0);
    one.kind = KindOf(touch);
    one.site = site;
    add(std::move(one));
  }
  if (!tiles_.empty()) {
    if (auto bytes = can_read_tensor_maps ? BytesOfTiles(std::move(tiles_)) : std::nullopt) {
      add({AccessKind::kRead, Unseen::kNothing, std::move(*bytes)});
    } else {
      touched.push_back(AnyBytes(Unseen::kTensorLoad, AccessKind::kRead));
    }
  }
  if ((state & shadow::kFoundNoRoom) != 0) touched.push_back(AnyBytes(Unseen::kNoRoom));
  return touched;
}

}  // namespace gpuexpect::detail
