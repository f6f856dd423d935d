// Things in a timeline that are worth a look, though no expectation names them.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/timing/lost_overlap.h"

namespace gpuexpect::detail {

// Copies between host and device in one direction.
struct SlowCopies {
  Index example = kNone;
  std::size_t count = 0;
  double mean_bytes = 0;
  double gigabytes_per_second = 0;
  bool pageable = false;
};

struct QueuedCopy {
  Index copy = kNone;
  Index ahead = kNone;
  Nanos time = 0;
};

struct IdleGap {
  Index next = kNone;  // The operation that ends it.
  Nanos time = 0;
  bool host_was_late = false;
  Index longest_call = kNone;  // If one call covers most of it.
};

// The two busiest streams' kernels hardly run together.
struct LowConcurrency {
  double concurrency = 0;
  LostOverlap cause;
};

struct Inefficiencies {
  std::optional<LostOverlap> lost_overlap;
  std::optional<QueuedCopy> queued_copy;
  std::vector<SlowCopies> slow_copies;
  std::optional<LowConcurrency> low_concurrency;
  std::vector<IdleGap> idle_gaps;  // Longest first.
};

// `a` and `b` are the sides that ought to overlap, and may be empty.
Inefficiencies FindInefficiencies(const Timeline& timeline, const Schedule& schedule,
                                  const std::vector<Index>& a, const std::vector<Index>& b);

}  // namespace gpuexpect::detail
