// Follows the CUDA calls of a test program for gpuexpect_audit. This header needs no CUDA Toolkit.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

// It takes CUPTI only once the program has started CUDA, and until then starts no thread, so a test
// may fork. It holds no stream and traces no GPU work. While Record runs anything but a warm-up, it
// sees nothing. A process can have one, which watches until the process ends.
class AuditCapture {
 public:
  // Throws Error if CUPTI is meant for another tool.
  explicit AuditCapture(AuditRules rules);

  // It watches every thread and every child process from Begin to End, and forgets what it saw
  // after a Begin without an End. Both throw Error, and End does if calls may have gone unseen.
  void Begin();
  std::vector<Sighting> End();

  // End takes the blocks that are still allocated for leaks, except those that were set aside and
  // have not been taken up again. Call these between Begin and End.
  std::uint64_t SetBlocksAside();
  void TakeBlocksUp(std::uint64_t number);

  // Known after End, since it depends on whether CUDA has started.
  [[nodiscard]] std::optional<std::string> WhyNoCupti() const;
  // As WhyNoDevice, but it leaves CUDA unstarted in this process.
  std::optional<std::string> WhyNoDeviceHere();

  // What a child's environment needs, if that is not made from this process's.
  [[nodiscard]] std::map<std::string, std::string> VariablesForChildren() const;

 private:
  AuditRules rules_;
  std::optional<std::string> why_no_device_;  // Empty if it has found a GPU.
};

// It says whether the calling thread is initialising a static variable.
void SetStaticInitializerProbe(bool (*in_static_initializer)());

// As CUDA starts, in a process that is audited or that a test has started.
void StartAuditIfAsked();

}  // namespace gpuexpect::detail
