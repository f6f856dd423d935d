#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// The new number of `original` when only the positions in `ascending` are kept, or kNone.
inline Index PositionAmong(const std::vector<Index>& ascending, Index original) {
  const auto found = std::lower_bound(ascending.begin(), ascending.end(), original);
  return found != ascending.end() && *found == original
             ? static_cast<Index>(found - ascending.begin())
             : kNone;
}

// Numbers some positions of a table anew, by first use.
class Renumbering {
 public:
  // kNone stays as it is.
  Index operator()(Index original) {
    if (original == kNone) return kNone;
    const auto [entry, added] = numbers_.try_emplace(original, SizeOf(originals_));
    if (added) originals_.push_back(original);
    return entry->second;
  }

  // By their new numbers.
  [[nodiscard]] const std::vector<Index>& originals() const { return originals_; }

  template <typename Record>
  [[nodiscard]] std::vector<Record> UsedOf(const std::vector<Record>& table) const {
    std::vector<Record> used;
    used.reserve(originals_.size());
    for (const Index original : originals_) used.push_back(table[original]);
    return used;
  }

 private:
  std::unordered_map<Index, Index> numbers_;
  std::vector<Index> originals_;
};

}  // namespace gpuexpect::detail
