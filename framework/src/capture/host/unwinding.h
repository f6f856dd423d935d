#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace gpuexpect::detail {

struct ReturnAddresses {
  std::vector<void*> addresses;  // Innermost first.
  std::uint64_t hash = 0;
};

std::uint64_t HashOf(const std::vector<void*>& addresses);

// Those of the calling thread, starting with that of this call.
std::shared_ptr<const ReturnAddresses> Unwind();

}  // namespace gpuexpect::detail
