// Which frames of a call stack belong to NVIDIA's closed libraries.
#pragma once

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string_view>

#include "support/prefixes.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// NVIDIA's static libraries have symbols such as cudaFree, but no source files.
inline bool IsStaticEntryPoint(const SourceLocation& frame,
                               std::initializer_list<std::string_view> prefixes) {
  return frame.file.empty() && std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) {
           return frame.function.size() > prefix.size() &&
                  StartsWithAny(frame.function, {prefix}) &&
                  std::isupper(static_cast<unsigned char>(frame.function[prefix.size()])) != 0;
         });
}

// Such as cuBLAS, but not the runtime or the driver.
inline bool IsClosedGpuLibrary(const SourceLocation& frame) {
  return StartsWithAny(frame.module,
                       {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                        "libcusparse", "libcutensor", "libnccl", "libnpp"}) ||
         IsStaticEntryPoint(frame, {"cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse"});
}

}  // namespace gpuexpect::detail
