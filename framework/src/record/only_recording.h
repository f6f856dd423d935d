#pragma once

#include <gpuexpect/errors.h>

#include <atomic>

namespace gpuexpect::detail {

// CUPTI and the gates serve the whole process.
class OnlyRecording {
 public:
  OnlyRecording() {
    if (Busy().exchange(true)) {
      throw Error("Record was called while another Record is running; they cannot nest or overlap");
    }
  }
  ~OnlyRecording() { Busy() = false; }
  OnlyRecording(const OnlyRecording&) = delete;
  OnlyRecording& operator=(const OnlyRecording&) = delete;

 private:
  static std::atomic<bool>& Busy() {
    static std::atomic<bool> busy = false;
    return busy;
  }
};

}  // namespace gpuexpect::detail
