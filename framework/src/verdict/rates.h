// The throughput of the kernels for which a test has declared bytes or operations.
#pragma once

#include <map>
#include <string>

#include "trace/trace.h"
#include "verdict/baseline.h"

namespace gpuexpect::detail {

// Zero is "not declared", or for the share "not known".
struct Rate {
  double bytes_per_second = 0;
  double share_of_peak = 0;  // Of the bandwidth of the GPU's memory.
  double operations_per_second = 0;
};

// By kernel. Throws Error, with the nearest names, if a declaration matches no kernel of the trace.
std::map<std::string, Rate> RatesOf(const Trace& trace, const Measurements& measurements);

}  // namespace gpuexpect::detail
