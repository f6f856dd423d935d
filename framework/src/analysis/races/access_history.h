// The earlier accesses to one block in one chain of the order, found by address.
#pragma once

#include <algorithm>
#include <cstdint>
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
  // out of order with this one too, so a loop leaves no more than its first round does.
  void Add(Index signature, const Entry& entry) {
    const ByteRange hull = HullOf(*entry.bytes);
    std::uint64_t reach = 1;
    while (reach < hull.end - hull.begin) reach *= 2;
    by_reach_[reach][{hull.begin, signature, entry.bytes.get()}] = entry;
    last_node_ = entry.node;
  }

  [[nodiscard]] Index last_node() const { return last_node_; }

  // Visits at least those that have a byte in the range.
  template <typename Visit>
  void ForEachNear(ByteRange range, Visit visit) const {
    for (const auto& [reach, entries] : by_reach_) {
      const std::uint64_t earliest = range.begin - std::min(range.begin, reach - 1);
      for (auto entry = entries.lower_bound({earliest, 0, nullptr});
           entry != entries.end() && std::get<0>(entry->first) < range.end; ++entry)
        visit(entry->second);
    }
  }

 private:
  using Entries = std::map<std::tuple<std::uint64_t, Index, const ByteSet*>, Entry>;

  // By the power of two that their first and last byte lie within, and then by the first byte.
  std::map<std::uint64_t, Entries> by_reach_;
  Index last_node_ = 0;
};

}  // namespace gpuexpect::detail
