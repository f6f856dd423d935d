#include "support/this_library.h"

#include <dlfcn.h>

#include <filesystem>

namespace gpuexpect::detail {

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
