#include "record/only_recording.h"

namespace gpuexpect::detail {

// Not inline, so that the Python package has no flag of its own.
std::atomic<bool>& OnlyRecording::Busy() {
  static std::atomic<bool> busy = false;
  return busy;
}

}  // namespace gpuexpect::detail
