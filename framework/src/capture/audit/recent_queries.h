#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuexpect::detail {

// Tells a polling loop from a query that only looks, by what one thread has asked since it last did
// anything else. It has no destructor.
class RecentQueries {
 public:
  // Returns whether this query shows a loop: the same place has kept asking about the same
  // stream or event until that was ready, or for very long.
  bool Polls(std::uint64_t site, const void* handle, bool is_ready) {
    constexpr std::uint64_t kManyQueries = 100;
    for (std::size_t at = 0; at < count_; ++at) {
      Query& query = unanswered_.at(at);
      if (query.site != site || query.handle != handle) continue;
      if (!is_ready) return ++query.count == kManyQueries;
      query = unanswered_.at(--count_);
      return true;
    }
    if (!is_ready && count_ < unanswered_.size()) unanswered_.at(count_++) = {site, handle, 1};
    return false;
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }
  void Clear() { count_ = 0; }

 private:
  struct Query {
    std::uint64_t site = 0;
    const void* handle = nullptr;
    std::uint64_t count = 0;
  };

  std::array<Query, 16> unanswered_{};  // One loop can ask about several by turns.
  std::size_t count_ = 0;
};

}  // namespace gpuexpect::detail
