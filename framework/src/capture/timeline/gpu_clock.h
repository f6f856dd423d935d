// A GPU lowers its clock under heavy work, and raises it again a while after that has ended.
#pragma once

#include <chrono>

namespace gpuexpect::detail {

// Waits for at most `limit` until the clock is back at its usual rate, and returns whether it is.
// The device must be idle. Where the clock cannot be read, it is taken to be the usual one.
bool LetClockRecover(std::chrono::nanoseconds limit);

}  // namespace gpuexpect::detail
