// NVIDIA's Sanitizer API, loaded at run time, since its licence does not let gpuexpect include it.
#pragma once

#include <sanitizer_callbacks.h>

namespace gpuexpect::detail {

#define GPUEXPECT_SANITIZER_FUNCTIONS(X) \
  X(sanitizerAddPatches)                 \
  X(sanitizerEnableDomain)               \
  X(sanitizerGetFunctionPcAndSize)       \
  X(sanitizerGetResultString)            \
  X(sanitizerPatchInstructions)          \
  X(sanitizerPatchModule)                \
  X(sanitizerSetLaunchCallbackData)      \
  X(sanitizerSubscribe)

struct Sanitizer {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define GPUEXPECT_DECLARE(function) decltype(&::function) function = nullptr;
  GPUEXPECT_SANITIZER_FUNCTIONS(GPUEXPECT_DECLARE)
#undef GPUEXPECT_DECLARE
};

// Loads it on first use. Throws Error.
const Sanitizer& TheSanitizer();

// Throws Error unless `result` is success.
void CheckSanitizer(SanitizerResult result, const char* function);

#define GPUEXPECT_SANITIZER(function, ...)                                                       \
  ::gpuexpect::detail::CheckSanitizer(::gpuexpect::detail::TheSanitizer().function(__VA_ARGS__), \
                                      #function)

// What nvcc has made of device/patches.cu and device/collect.cu.
const void* PatchesImage();
const void* CollectImage();

}  // namespace gpuexpect::detail
