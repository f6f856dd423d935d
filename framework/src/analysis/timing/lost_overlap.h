#pragma once

#include <gpuexpect/findings.h>

#include <optional>
#include <vector>

#include "analysis/order/order.h"
#include "analysis/timing/schedule.h"

namespace gpuexpect::detail {

// Times during which no operation of the other side runs.
struct ExposedCollective {
  Index op = kNone;
  std::size_t position = 0;  // Among `count` selected ones, from zero.
  std::size_t count = 0;
  Nanos time = 0;
  Nanos time_of_all = 0;
};

// Why two operations did not run together.
struct LostOverlap {
  AdviceKind kind = AdviceKind::kNotCoScheduled;
  OpPair pair;                    // The one that ran first, and the other.
  std::optional<OrderPath> path;  // For kOrdered, and kHostWaited through a query.
  std::optional<HostWait> wait;   // For kHostWaited.
  Index late = kNone;             // The second of the pair, or work that it had to follow.
  Index ahead = kNone;            // For kQueuedBehindCopy.
  std::optional<ExposedCollective> collective;
};

// Explains the operation that runs longest on its own, of the side that is to be hidden: the
// collectives, or else the less busy one. Nothing if that side is wholly hidden. Neither side may
// be empty.
std::optional<LostOverlap> FindLostOverlap(const Timeline& timeline, const Schedule& schedule,
                                           const std::vector<Index>& a,
                                           const std::vector<Index>& b);

}  // namespace gpuexpect::detail
