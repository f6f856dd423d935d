// A GPU lowers its clock under heavy work, and raises it again a while after that has ended.
#pragma once

#include <chrono>

namespace gpuexpect::detail {

// Each takes an idle device. Where the clock cannot be read, it is taken to be the usual one.

// Waits for at most `limit` until the clock is near its usual rate, and returns whether it is.
bool LetClockRecover(std::chrono::nanoseconds limit);
// After that, waits for the last percent, which takes twice as long again. A GPU that once does
// not make it is not waited for again.
void LetClockRecoverFully();

}  // namespace gpuexpect::detail
