// Heavy work lowers the GPU's clock, and it takes a few tenths of a second to recover.
#pragma once

#include <cstdint>

namespace gpuexpect::detail {

// The cycle counter of one multiprocessor and the GPU's timer, at one moment.
struct ClockStamp {
  const void* context = nullptr;
  std::uint64_t cycles = 0;
  std::uint64_t nanoseconds = 0;  // Zero if the clock cannot be read.
};

// In the body's context, whose device must be idle.
ClockStamp StampClock();
// The mean rate, which the power limit can lower within a pass. Zero if it is not known.
std::uint32_t MhzBetween(const ClockStamp& first, const ClockStamp& last);

// For the timed passes of one recording, in the body's context, whose device must be idle. Where
// the clock cannot be read, it is taken to be the usual one.
class Cooling {
 public:
  // Waits a while for the clock, and returns whether it is near the usual one. What earlier work
  // did to it is undone in full, and what the body itself does only as far as that.
  bool LetCool();

 private:
  bool cooled_ = false;
  bool throttled_ = false;  // The clock has failed to recover once, so no later pass waits for it.
};

}  // namespace gpuexpect::detail
