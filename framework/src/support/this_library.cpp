#include "support/this_library.h"

#include <dlfcn.h>

#include <filesystem>
#include <functional>

// The linker's names for where this library's code begins and ends.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuexpect::detail {

bool IsInThisLibrary(const void* address) {
  const std::less<const void*> below;
  return !below(address, __ehdr_start) && below(address, __etext);
}

// Absolute, in case the program changes directory before its first NVTX call.
const std::string& ThisLibrary() {
  static const std::string& kPath = *new std::string([] {
    static const char kInside = 0;
    Dl_info info{};
    dladdr(&kInside, &info);
    return std::filesystem::absolute(info.dli_fname).string();
  }());
  return kPath;
}

}  // namespace gpuexpect::detail
