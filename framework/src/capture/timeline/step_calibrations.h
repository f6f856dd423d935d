// Prepares each step of a whole program as Record prepares a timed pass.
#pragma once

#include <mutex>
#include <vector>

#include "capture/timeline/assemble.h"
#include "capture/timeline/gpu_clock.h"

namespace gpuexpect::detail {

// Thread-safe, but only one thread at a time may call Run.
class StepCalibrations {
 public:
  // Waits until the GPU is idle and its clock has recovered, and runs the references. GPU work
  // and calls must be traced. Throws Error.
  void Run();

  // Takes the records of all that out of the program's.
  void TakeOwnRecords(Activity& activity);

  // With absolute times.
  std::vector<StepCalibration> Results();

 private:
  Cooling cooling_;
  ClockStamp stamp_;
  std::mutex mutex_;
  std::vector<PassWindow> windows_;
  Activity own_;
};

}  // namespace gpuexpect::detail
