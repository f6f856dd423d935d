#pragma once

#include <gpuexpect/errors.h>

#include <atomic>

#include "support/spelling.h"

namespace gpuexpect::detail {

// CUPTI and the gates serve the whole process.
class OnlyRecording {
 public:
  OnlyRecording() {
    if (Busy().exchange(true)) {
      throw Error(
          Spelt("Record was called while another Record is running; they cannot nest or overlap",
                "neither a recording nor a profiler can start while a recording is running"));
    }
  }
  ~OnlyRecording() { Busy() = false; }
  OnlyRecording(const OnlyRecording&) = delete;
  OnlyRecording& operator=(const OnlyRecording&) = delete;

 private:
  static std::atomic<bool>& Busy();
};

}  // namespace gpuexpect::detail
