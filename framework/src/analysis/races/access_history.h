// The earlier accesses to one block in one chain of the order, found by address.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <tuple>

#include "trace/trace.h"

namespace gpuexpect::detail {

class AccessHistory {
 public:
  struct Entry {
    Index access = kNone;
    Index node = 0;
    std::shared_ptr<const ByteSet> bytes;
  };

  // It replaces one with the same `signature` and bytes. Whatever is out of order with that one is
  // out of order with this one too, so a loop leaves no more than its first round does. `stripe` is
  // NarrowStripeOf its bytes, here and below.
  void Add(Index signature, const Entry& entry, Stripe stripe);

  // Visits at least those that share a byte with the set and whose nodes are not `is_in_order`. If
  // that holds for a node, it must hold for all earlier ones.
  void ForEachNear(const ByteSet& bytes, Stripe stripe,
                   const std::function<bool(Index)>& is_in_order,
                   const std::function<void(const Entry&)>& visit) const;

 private:
  // The columns of a matrix all reach over the whole of it, and differ only in their stripes. So a
  // shelf has the entries that begin near each other and have stripes of one period and of about
  // one width.
  struct Label {
    std::uint64_t region = 0;  // The first byte divided by the reach.
    std::uint64_t period = 0;
    std::uint64_t width = 0;  // Rounded up to a power of two.

    bool operator<(const Label& other) const {
      return std::tie(region, period, width) < std::tie(other.region, other.period, other.width);
    }
  };
  struct Shelf {
    // By the offset of the stripe first.
    std::map<std::tuple<std::uint64_t, Index, const ByteSet*>, Entry> entries;
    Index last_node = 0;

    void ForEachIn(ByteRange offsets, const std::function<void(const Entry&)>& visit) const;
  };

  // By their reach: the power of two that an entry's first and last byte lie within.
  std::map<std::uint64_t, std::map<Label, Shelf>> by_reach_;
  Index last_node_ = 0;
};

}  // namespace gpuexpect::detail
