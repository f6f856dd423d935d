// Follows the CUDA calls of a test program for gpuexpect_audit. This header needs no CUDA Toolkit.
#pragma once

#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

class CallWatch;

// It does not start CUDA, holds no stream and traces no GPU work. While Record runs anything but a
// warm-up, it sees nothing. A process can have one, which watches until it ends.
class AuditCapture {
 public:
  // Throws Error if CUPTI cannot be had.
  explicit AuditCapture(const AuditOptions& options);

  void BeginTest();
  // Throws Error if calls may have gone unseen.
  std::vector<Sighting> EndTest();

 private:
  CallWatch* watch_ = nullptr;
};

}  // namespace gpuexpect::detail
