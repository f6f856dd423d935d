// Receives NVTX calls. When this library loads it names itself in NVTX_INJECTION64_PATH, so names
// and ranges are known from the first NVTX call, before CUDA or CUPTI has started.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Collects ranges while it lives. One may exist at a time.
class RangeCollector {
 public:
  explicit RangeCollector(Nanos (*clock)());
  ~RangeCollector();
  RangeCollector(const RangeCollector&) = delete;
  RangeCollector& operator=(const RangeCollector&) = delete;

  // Every range that was open at some time since construction, cut to that period. Threads are
  // system thread ids.
  [[nodiscard]] std::vector<Range> Ranges() const;

  struct SomeRanges {
    std::vector<Range> ranges;  // In the order that they ended,
    std::size_t open = 0;       // and then this many that have not.
  };
  // The same, without the first `ended` of those that have ended.
  [[nodiscard]] SomeRanges RangesAfter(std::size_t ended) const;

 private:
  Nanos (*clock_)();
  Nanos start_;
};

// Called on the range's own thread as it opens and closes, with no lock held. Set it before the
// first NVTX call.
void ObserveRanges(void (*observer)(const Range& range, bool opens));

// Empty if the stream has no name.
std::string NvtxStreamName(std::uint64_t handle);
void ForgetNvtxStreamName(std::uint64_t handle);

}  // namespace gpuexpect::detail
