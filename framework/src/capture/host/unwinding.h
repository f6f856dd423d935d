#pragma once

#include <vector>

namespace gpuexpect::detail {

// The calling thread's return addresses, innermost first, starting with that of this call.
std::vector<void*> ReturnAddresses();

}  // namespace gpuexpect::detail
