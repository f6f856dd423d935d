#pragma once

#include "capture/capture.h"
#include "record/only_recording.h"

namespace gpuexpect::detail {

// Records what Options().Once() does, of code that runs between its construction and its End, on
// the same thread. Tracing must be possible.
class SingleRun {
 public:
  SingleRun();
  // Without an End, it opens the gates and leaves the device idle.
  ~SingleRun();
  SingleRun(const SingleRun&) = delete;
  SingleRun& operator=(const SingleRun&) = delete;

  Trace End();

 private:
  OnlyRecording only_recording_;
  Capture capture_;
  bool ended_ = false;
};

}  // namespace gpuexpect::detail
