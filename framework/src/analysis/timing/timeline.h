#pragma once

#include <memory>
#include <vector>

#include "analysis/order/order_graph.h"
#include "analysis/waits/waits.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// What the held pass knows, with the times of a typical free-running pass. Points into its trace.
struct Timeline {
  // Throws CannotJudge if no timed pass made the held pass's calls.
  explicit Timeline(const Trace& trace);

  // Takes the times of another timed pass, if that made the held pass's calls. Returns whether.
  bool TakeTimesOf(const Pass& timed);

  OrderGraph graph;  // Of the held pass.
  // The held pass with the timed one's times. Indices are the same. A whole program is its own.
  std::unique_ptr<Pass> joined;
  const Pass& pass;
  std::vector<HostWait> waits;  // The confirmed ones in calls, but for a full queue.

  [[nodiscard]] Index CallOf(const HostWait& wait) const {
    return static_cast<Index>(wait.call - graph.pass().calls.data());
  }
};

}  // namespace gpuexpect::detail
