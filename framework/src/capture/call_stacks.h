#pragma once

#include <memory>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

using ReturnAddresses = std::vector<void*>;

ReturnAddresses CurrentStack();

// Gives the frames between CUPTI's callback and gpuexpect's call of the body. Files below the
// working directory are relative to it. Not thread-safe.
std::shared_ptr<const Stack> Symbolize(const ReturnAddresses& addresses);

}  // namespace gpuexpect::detail
