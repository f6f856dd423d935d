#pragma once

#include <gpuexpect/record.h>

#include <functional>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

struct DelayOutcome {
  Pass undelayed;  // Has the streams and calls.
  bool right_undelayed = true;
  std::vector<Index> right_when_delayed;  // Streams.
  std::vector<Index> wrong_when_delayed;
};

// `body` returns whether its results were right. Tracing must be possible. Throws CannotJudge.
DelayOutcome RunDelays(const RecordPlan& plan, const std::function<bool()>& body);

}  // namespace gpuexpect::detail
