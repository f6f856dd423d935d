#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// A row of a timeline. Its items do not overlap, so a thread or a stream may take several.
struct Lane {
  enum class Table : std::uint8_t { kRanges, kCalls, kOps };

  Table table = Table::kCalls;
  std::string label;
  std::vector<Index> items;  // In time order.
};

// Each thread's ranges and calls, and then the streams. Only what is in scope.
std::vector<Lane> LanesOf(const Pass& pass);

// Short labels for operations, worked out once for each kernel.
class OpTitles {
 public:
  std::string operator()(const Op& op);

 private:
  std::unordered_map<const std::string*, std::string> kernels_;
};

}  // namespace gpuexpect::detail
