#pragma once

#include <gpuexpect/errors.h>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

// This machine gives no counters or samples. The message has the reason and the remedy.
class NoProfiling : public Error {
 public:
  using Error::Error;
};

// For the calls that set a profiler up. Throws NoProfiling unless `result` is success.
void CheckProfiling(CUptiResult result, const char* function);
#define GPUEXPECT_PROFILING(function, parameters) \
  ::gpuexpect::detail::CheckProfiling(function(parameters), #function)

}  // namespace gpuexpect::detail
