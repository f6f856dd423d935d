// Which code belongs to NVIDIA's libraries, or to the compilers.
#pragma once

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string_view>

#include "support/prefixes.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Such as cudaFree, for the prefix "cuda".
inline bool IsEntryPoint(std::string_view function,
                         std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](std::string_view prefix) {
    return function.size() > prefix.size() && StartsWith(function, prefix) &&
           std::isupper(static_cast<unsigned char>(function[prefix.size()])) != 0;
  });
}

// NVIDIA's static libraries have such symbols, but no source files.
inline bool IsStaticEntryPoint(const SourceLocation& frame,
                               std::initializer_list<std::string_view> prefixes) {
  return frame.file.empty() && IsEntryPoint(frame.function, prefixes);
}

inline bool IsEntryOfClosedLibrary(std::string_view function) {
  return IsEntryPoint(function, {"cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse"});
}

// By its name, without a folder.
inline bool IsFileOfClosedLibrary(std::string_view name) {
  return StartsWithAny(name, {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                              "libcusparse", "libcutensor", "libnpp"});
}

// Those, and the others of NVIDIA's whose licence forbids disassembling them.
inline bool MustNotBeDisassembled(std::string_view name) {
  return IsFileOfClosedLibrary(name) ||
         StartsWithAny(name, {"libcuda.", "libcudadevrt", "libcudss", "libcufile", "libcupti",
                              "libcustatevec", "libnvcomp", "libnvcuvid", "libnvidia-",
                              "libnvinfer", "libnvjpeg", "libnvoptix", "libnvperf"});
}

// Such as cuBLAS, but not the runtime or the driver. NCCL is installed in the same way.
inline bool IsClosedGpuLibrary(const SourceLocation& frame) {
  return IsFileOfClosedLibrary(frame.module) || StartsWith(frame.module, "libnccl") ||
         (frame.file.empty() && IsEntryOfClosedLibrary(frame.function));
}

// Of Thrust, CUB or libcu++.
inline bool IsCcclHeader(std::string_view file) {
  return ContainsAny(file, {"include/cccl/", "include/thrust/", "include/cub/", "/thrust/thrust/",
                            "/cub/cub/", "/libcudacxx/include/"});
}

// Or a file that nvcc generates.
inline bool IsToolchainHeader(std::string_view file) {
  return ContainsAny(file, {"include/c++/", "-gnu/c++/", "include/crt/", "include/cuda_runtime.h",
                            "-linux/include/", "include/gpuexpect/", ".stub.c", "nvcc_internal_"});
}

}  // namespace gpuexpect::detail
