#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "trace/ranges.h"

namespace gpuexpect::detail {

// Follows the occurrences of a range that an option of `gpuexpect record` names. Those that nest or
// overlap are one. Not thread-safe.
class RangeSwitch {
 public:
  RangeSwitch(std::string glob, std::size_t skip) : glob_(std::move(glob)), skip_(skip) {}

  [[nodiscard]] bool IsInside() const { return depth_ > 0; }
  [[nodiscard]] Holding holding() const {
    if (depth_ == 0) return Holding::kFree;
    return occurrences_ > skip_ ? Holding::kHeld : Holding::kSkipped;
  }

  // Returns whether an occurrence began or ended.
  bool Note(const Range& range, bool opens) {
    if (!Matches(glob_, range)) return false;
    if (!opens && depth_ == 0) return false;
    if (!opens) return --depth_ == 0;
    if (depth_++ > 0) return false;
    ++occurrences_;
    return true;
  }

  // For --hold, which covers every thread, so that the range does too. If nothing was held, the
  // pass says why.
  void Mark(Pass& pass) const;

 private:
  std::string glob_;
  std::size_t skip_;
  std::size_t occurrences_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace gpuexpect::detail
