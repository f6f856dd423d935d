#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/values.h>

#include <cstddef>
#include <iosfwd>
#include <string>
#include <utility>

namespace gpuexpect {

// A host wait that is part of the contract under test. An allowed wait hides no other.
class Allow {
 public:
  // Waits in the API calls that match the glob, such as "cudaStreamSynchronize".
  static Allow Call(std::string glob);
  // Waits anywhere below a function, or inside an NVTX range, that matches the glob.
  static Allow In(std::string glob);
  // Waits anywhere below a line of a source file that matches the glob, with or without its
  // folders.
  static Allow File(std::string glob);
  static Allow Kind(WaitKind kind);
  static Allow QueueFull();
  // Waits that happen once in a process: module loads and growing local memory. A module that is
  // loaded again in every run is not one of them.
  static Allow FirstUse();

  // At most this many waits in one run of the body. Without it, any number.
  [[nodiscard]] Allow Times(std::size_t count) const;

 private:
  explicit Allow(detail::AllowanceSpec spec) : spec_(std::move(spec)) {}
  friend const detail::AllowanceSpec& SpecOf(const Allow& allow) { return allow.spec_; }

  detail::AllowanceSpec spec_;
};

std::ostream& operator<<(std::ostream& out, const Allow& allow);

}  // namespace gpuexpect
