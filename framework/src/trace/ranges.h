// Which calls are inside NVTX ranges. GPU work belongs where its call does. A glob is tried on a
// range's name and on "domain:name".
//
// A range covers its own thread, and the threads that help it: those that open no range in its
// domain, such as OpenMP's, and PyTorch's autograd threads. The main thread helps no other.
#pragma once

#include <gpuexpect/detail/specs.h>

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Where the pass does not say, the first thread to make a call is taken for the main one.
ThreadRole RoleOf(const Pass& pass, std::uint32_t thread);

bool Matches(std::string_view glob, const Range& range);

// The union of some ranges, each on its own thread.
class RangeUnion {
 public:
  explicit RangeUnion(const std::vector<const Range*>& ranges);

  // Equal for two moments in the same occurrence, and kNone outside all. Ranges that nest or
  // overlap are one occurrence.
  [[nodiscard]] Index On(std::uint32_t thread, Nanos time) const;
  [[nodiscard]] Index OnAnyThread(Nanos time) const;
  [[nodiscard]] std::pair<Nanos, Nanos> TimesOf(Index occurrence) const {
    return {ranges_[occurrence].start, ranges_[occurrence].end};
  }

 private:
  struct Interval {
    std::uint64_t thread;  // kEveryThread for start/end ranges.
    Nanos start;
    Nanos end;
  };
  static constexpr std::uint64_t kEveryThread = ~std::uint64_t{0};

  [[nodiscard]] Index Covering(std::uint64_t thread, Nanos time) const;

  std::vector<Interval> ranges_;  // Sorted, and disjoint within a thread.
  // By start: that start, and of the ranges up to there the one that ends last.
  std::vector<std::pair<Nanos, Index>> latest_;
};

// Some ranges of a pass, with the threads that help them.
class RangeScope {
 public:
  struct Place {
    Index occurrence = kNone;  // As in RangeUnion.
    bool as_helper = false;
  };

  RangeScope(const Pass& pass, const std::vector<const Range*>& ranges);

  [[nodiscard]] const RangeUnion& ranges() const { return ranges_; }
  // Throws CannotJudge if the call may as well be helping another thread's range.
  [[nodiscard]] Place PlaceOf(const Call& call) const;
  // Host code belongs where its thread stood when the gates were opened for it.
  [[nodiscard]] bool ContainsHostCode(const Stall& stall) const;
  // Leaves out the helpers that may only happen to run at the same time.
  [[nodiscard]] bool CertainlyContains(const Call& call) const;

 private:
  [[nodiscard]] bool Helps(std::uint32_t thread) const;

  const Pass* pass_;
  RangeUnion ranges_;
  std::set<std::uint32_t> with_own_ranges_;
  RangeUnion rivals_{{}};  // The ranges of the threads that have none of `ranges_`.
};

// The ranges that match, or none if any of them is unbalanced or the pass lacks its ranges.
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

struct Occurrence {
  Nanos start = 0;
  Nanos end = 0;
  std::vector<Index> calls;  // Ascending.
};
// Those that have a call, in the order of their first calls. Throws as Narrowed does.
std::vector<Occurrence> OccurrencesOf(const Pass& pass, const std::string& glob);

// A narrowed trace, with only the calls of the ranges' own threads in scope.
Trace WithoutHelpers(Trace trace);

// One sentence for each range that the body opens and does not close, or the reverse.
std::vector<std::string> UnbalancedRanges(const Pass& pass);

// As the user would write them in C++.
std::string Describe(const std::vector<RangeSpec>& ranges);

}  // namespace gpuexpect::detail
