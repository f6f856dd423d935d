#pragma once

// They are null unless the program is built with LeakSanitizer or AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) void __lsan_disable();
extern "C" __attribute__((weak)) void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuexpect::detail {

// What the thread allocates while this lives is never reported as a leak of the program's. Some of
// it has to outlast the thread.
class OwnAllocations {
 public:
  OwnAllocations() {
    if (&__lsan_disable != nullptr) __lsan_disable();
  }
  ~OwnAllocations() {
    if (&__lsan_enable != nullptr) __lsan_enable();
  }
  OwnAllocations(const OwnAllocations&) = delete;
  OwnAllocations& operator=(const OwnAllocations&) = delete;
};

}  // namespace gpuexpect::detail
