// What a baseline calls operations, and the places that they come from.
#pragma once

#include <string>
#include <unordered_map>

#include "trace/trace.h"

namespace gpuexpect::detail {

// It remembers names by their addresses, so the traces must outlive it.
class OpLabels {
 public:
  std::string operator()(const Op& op);

  // The function that made the call, such as "Conv2d._conv_forward" or "cublasSgemm in Solve". It
  // has no line, so it stays the same when code moves.
  const std::string& SiteOf(const Call& call);

 private:
  std::unordered_map<const std::string*, std::string> kernels_;
  std::unordered_map<const Stack*, std::string> sites_;
};

}  // namespace gpuexpect::detail
