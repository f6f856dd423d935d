#include "analysis/races/access_history.h"

#include <algorithm>

namespace gpuexpect::detail {
namespace {

std::uint64_t PowerOfTwoFrom(std::uint64_t least) {
  constexpr std::uint64_t kHighest = std::uint64_t{1} << 63U;
  std::uint64_t power = 1;
  while (power < least && power != kHighest) power *= 2;
  return power;
}

}  // namespace

void AccessHistory::Add(Index signature, const Entry& entry, Stripe stripe) {
  const ByteRange hull = HullOf(*entry.bytes);
  const std::uint64_t reach = PowerOfTwoFrom(hull.end - hull.begin);
  Shelf& shelf =
      by_reach_[reach][{hull.begin / reach, stripe.period, PowerOfTwoFrom(stripe.width)}];
  shelf.entries[{stripe.offset, signature, entry.bytes.get()}] = entry;
  shelf.last_node = last_node_ = entry.node;
}

void AccessHistory::Shelf::ForEachIn(ByteRange offsets,
                                     const std::function<void(const Entry&)>& visit) const {
  for (auto entry = entries.lower_bound({offsets.begin, 0, nullptr});
       entry != entries.end() && std::get<0>(entry->first) < offsets.end; ++entry)
    visit(entry->second);
}

void AccessHistory::ForEachNear(const ByteSet& bytes, Stripe stripe,
                                const std::function<bool(Index)>& is_in_order,
                                const std::function<void(const Entry&)>& visit) const {
  if (is_in_order(last_node_)) return;
  const ByteRange hull = HullOf(bytes);
  for (const auto& [reach, shelves] : by_reach_) {
    const std::uint64_t earliest = hull.begin - std::min(hull.begin, reach - 1);
    for (auto next = shelves.lower_bound({earliest / reach, 0, 0});
         next != shelves.end() && next->first.region <= (hull.end - 1) / reach; ++next) {
      const auto& [label, shelf] = *next;
      if (is_in_order(shelf.last_node)) continue;
      const Stripe own = label.period == stripe.period ? stripe : StripeOf(bytes, label.period);
      for (const ByteRange offsets : OffsetsNear(own, label.width)) shelf.ForEachIn(offsets, visit);
    }
  }
}

}  // namespace gpuexpect::detail
