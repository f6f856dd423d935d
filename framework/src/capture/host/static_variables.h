#pragma once

#include <cstdint>
#include <vector>

#include "capture/host/call_stacks.h"

namespace gpuexpect::detail {

// The addresses that are now in the global, static and thread-local variables of the programs and
// libraries on a call stack, except CUDA's own. Any word is taken for an address.
class StaticPointers {
 public:
  explicit StaticPointers(const RawStack& stack);

  [[nodiscard]] bool AnyInto(std::uint64_t start, std::uint64_t bytes) const;

 private:
  std::vector<std::uint64_t> sorted_;
};

}  // namespace gpuexpect::detail
