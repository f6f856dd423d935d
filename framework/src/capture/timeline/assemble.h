// Joins calls, activity records and ranges into finished passes. Makes no CUDA or CUPTI call.
#pragma once

#include <functional>
#include <vector>

#include "capture/hold/hold.h"
#include "capture/timeline/activity.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// `learn_stream` is told which CUPTI stream each of the pass's streams turned out to be.
Pass AssembleHeldPass(PassKind kind, HeldCalls held, const Activity& activity,
                      std::vector<Range> ranges,
                      const std::function<void(StreamId, const Stream&)>& learn_stream);

// When one timed pass ran. No call was made near either end.
struct PassWindow {
  Nanos start = 0;
  Nanos end = 0;
  std::vector<Range> ranges;
  Conditions conditions{};
};

// Calls outside the windows or on `own_thread` are left out, with their GPU work.
std::vector<Pass> AssembleTimedPasses(std::vector<PassWindow> windows, Activity activity,
                                      std::uint32_t own_thread,
                                      const std::function<Stream(StreamId)>& find_stream);

}  // namespace gpuexpect::detail
