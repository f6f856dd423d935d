#pragma once

#include <cstdint>
#include <vector>

#include "capture/calls/call_log.h"
#include "trace/parts.h"

namespace gpuexpect::detail {

struct CallsPart {
  HeldCalls held;
  PartPlace place;  // Of its calls, streams and graphs.
};

// Cuts a running program's calls into parts, at a cost that does not grow with the earlier ones.
class CallParts {
 public:
  // With the pass mutex. The part has what is new or has changed, and the calls with these
  // correlation ids.
  CallsPart Cut(const HeldCalls& whole, CallLog& log,
                const std::vector<std::uint32_t>& correlations);

  // After each Cut. It reads debug information, so it should be called without the mutex.
  void AddStacks(CallsPart& part);

 private:
  std::size_t memory_changes_taken_ = 0;
  CallLog::Stacks unread_stacks_;
  CallLog::ReadStacks read_stacks_;
};

}  // namespace gpuexpect::detail
