// Follows the CUDA calls of a test program for gpuexpect_audit. This header needs no CUDA Toolkit.
#pragma once

#include <memory>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

// It does not start CUDA, holds no stream and traces no GPU work. While Record runs anything but a
// warm-up, it sees nothing.
class AuditCapture {
 public:
  // Throws Error if CUPTI cannot be had.
  AuditCapture(const AuditRules& rules, bool (*in_static_initializer)());
  ~AuditCapture();
  AuditCapture(const AuditCapture&) = delete;
  AuditCapture& operator=(const AuditCapture&) = delete;

  void BeginTest();
  // Throws Error if calls may have gone unseen.
  std::vector<Sighting> EndTest();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuexpect::detail
