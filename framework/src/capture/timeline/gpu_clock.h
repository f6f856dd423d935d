// Heavy work lowers the GPU's clock, and it takes a few tenths of a second to recover.
#pragma once

namespace gpuexpect::detail {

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
