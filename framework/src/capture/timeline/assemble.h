// Joins calls, activity records and ranges into finished passes. Makes no CUDA or CUPTI call.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "capture/calls/call_log.h"
#include "capture/host/thread_roles.h"
#include "capture/timeline/activity.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// `learn_stream` is told which CUPTI stream each of the pass's streams turned out to be.
HeldRun AssembleHeldPass(PassKind kind, HeldCalls held, const Activity& activity,
                         std::vector<Range> ranges, const RoleOfThread& role_of,
                         const std::function<void(StreamId, const Stream&)>& learn_stream);

// When one timed pass ran. No call was made near either end.
struct PassWindow {
  Nanos start = 0;
  Nanos end = 0;
  std::vector<Range> ranges;
  Conditions conditions{};
  Nanos idle = 0;       // By when its GPU work had finished.
  bool of_body = true;  // Otherwise it is the reference kernel's.
};

// Calls outside the windows or on gpuexpect's own threads are left out, with their GPU work.
std::vector<Pass> AssembleTimedPasses(std::vector<PassWindow> windows, Activity activity,
                                      const RoleOfThread& role_of,
                                      const std::function<Stream(StreamId)>& find_stream);

}  // namespace gpuexpect::detail
