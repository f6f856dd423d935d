// What can be seen of a graph's node both in the graph and when it is launched.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>

namespace gpuexpect::detail {

struct NodeLook {
  enum class Kind : std::uint8_t { kKernel, kMemset, kCopy, kHostFunction };

  Kind kind = Kind::kKernel;
  std::string symbol{};                 // Of a kernel,
  std::array<std::uint32_t, 3> grid{};  // with its grid.
  std::uint64_t address = 0;            // Of a memset.

  bool operator<(const NodeLook& other) const {
    return std::tie(kind, symbol, grid, address) <
           std::tie(other.kind, other.symbol, other.grid, other.address);
  }
};

}  // namespace gpuexpect::detail
