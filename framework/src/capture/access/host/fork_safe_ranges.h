// Ranges of addresses that a forked child can read with no lock, whatever another thread was doing
// to them at the fork. One thread at a time may change them.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "trace/byte_set.h"

namespace gpuexpect::detail {

class ForkSafeRanges {
 public:
  // It replaces one that has the same end.
  void Add(ByteRange range) {
    Slot*& slot = by_end_[range.end];
    if (slot == nullptr) slot = TakeFreeSlot();
    slot->begin = range.begin;
    slot->end = range.end;
  }

  void Remove(ByteRange range) {
    if (const auto gone = by_end_.extract(range.end)) free_.emplace_back(gone.mapped())->end = 0;
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Slot* slot = newest_; slot != nullptr; slot = slot->older) {
      if (slot->end != 0) visit(ByteRange{slot->begin, slot->end});
    }
  }

 private:
  struct Slot {
    std::atomic<std::uint64_t> begin = 0;
    std::atomic<std::uint64_t> end = 0;  // Zero while it is free.
    const Slot* older = nullptr;
  };

  Slot* TakeFreeSlot() {
    if (free_.empty()) {
      slots_.emplace_back().older = newest_;
      return newest_ = &slots_.back();
    }
    Slot* slot = free_.back();
    free_.pop_back();
    return slot;
  }

  std::deque<Slot> slots_;
  std::atomic<Slot*> newest_ = nullptr;
  std::map<std::uint64_t, Slot*> by_end_;
  std::vector<Slot*> free_;
};

}  // namespace gpuexpect::detail
