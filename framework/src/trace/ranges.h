// Which calls are inside NVTX ranges. GPU work belongs where its call does. A glob is tried on a
// range's name and on "domain:name".
#pragma once

#include <gpuexpect/detail/specs.h>

#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

bool Matches(std::string_view glob, const Range& range);

// The union of some ranges.
class RangeScope {
 public:
  explicit RangeScope(const std::vector<const Range*>& ranges);

  // Equal for two calls in the same occurrence, and kNone outside all. Ranges that nest or overlap
  // are one occurrence.
  [[nodiscard]] Index OccurrenceOf(const Call& call) const;
  [[nodiscard]] bool Contains(const Call& call) const { return OccurrenceOf(call) != kNone; }

 private:
  struct Interval {
    std::uint64_t thread;  // kAnyThread for start/end ranges.
    Nanos start;
    Nanos end;
  };
  static constexpr std::uint64_t kAnyThread = ~std::uint64_t{0};

  [[nodiscard]] Index Covering(std::uint64_t thread, Nanos time) const;

  std::vector<Interval> ranges_;  // Sorted, and disjoint within a thread.
};

// The ranges that match, or none if any of them is unbalanced.
RangeScope BalancedRanges(const Pass& pass, std::string_view glob);

// Admits the calls that are in the recording's scope and inside each of the ranges.
class RangeFilter {
 public:
  // Throws CannotJudge if a range does not exist or is unbalanced.
  RangeFilter(const Pass& pass, const std::vector<RangeSpec>& ranges);

  [[nodiscard]] bool Admits(const Call& call) const;

 private:
  std::vector<RangeScope> scopes_;
};

// Marks the calls outside the range. They stay, because order inside it can come from them.
Trace Narrowed(Trace trace, const RangeSpec& range);

// One sentence for each range that the body opens and does not close, or the reverse.
std::vector<std::string> UnbalancedRanges(const Pass& pass);

// As the user would write them in C++.
std::string Describe(const std::vector<RangeSpec>& ranges);

}  // namespace gpuexpect::detail
