// gpuexpect_audit compiles this into a test program, once. It tells the audit which objects on the
// heap are the program's, so that it can see which blocks of GPU memory a static variable owns.
//
// Each function hands on to the one that the program would have used. They are weak, so that a
// program's or a sanitizer's own take their place.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstddef>
#include <new>

#include "../support/heap_objects.h"

namespace gpuexpect {
namespace detail {

// In the order of their symbols below.
enum HeapForm : unsigned char {
  kNew,
  kDelete,
  kSizedDelete,
  kAlignedNew,
  kAlignedDelete,
  kSizedAlignedDelete,
  kHeapForms
};

// All are looked up at the first use of any, since the loader's lock must not be taken later on.
inline void* NextHeapFunction(HeapForm form, bool is_array) {
  static std::atomic<void*> functions[kHeapForms][2];  // Needs no guard.
  if (functions[kNew][0].load(std::memory_order_acquire) == nullptr) {
    const char* const symbols[kHeapForms][2] = {
        {"_Znwm", "_Znam"},
        {"_ZdlPv", "_ZdaPv"},
        {"_ZdlPvm", "_ZdaPvm"},
        {"_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"},
        {"_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t"},
        {"_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t"}};
    for (int at = (2 * kHeapForms) - 1; at >= 0; --at)
      functions[at / 2][at % 2] = dlsym(RTLD_NEXT, symbols[at / 2][at % 2]);
  }
  return functions[form][is_array ? 1 : 0].load(std::memory_order_relaxed);
}

template <typename... More>
void* NewAndNote(HeapForm form, bool is_array, const void* caller, std::size_t bytes,
                 More... more) {
  void* object = reinterpret_cast<void* (*)(std::size_t, More...)>(
      NextHeapFunction(form, is_array))(bytes, more...);
  NoteNew(object, bytes, caller);
  return object;
}

template <typename... More>
void NoteAndDelete(HeapForm form, bool is_array, void* object, More... more) {
  NoteDelete(object);
  reinterpret_cast<void (*)(void*, More...)>(NextHeapFunction(form, is_array))(object, more...);
}

}  // namespace detail
}  // namespace gpuexpect

// NOLINTBEGIN(misc-definitions-in-headers,readability-inconsistent-*,bugprone-macro-parentheses)
#define GPUEXPECT_HEAP_FUNCTIONS(brackets, is_array)                                              \
  __attribute__((weak, noinline)) void* operator new brackets(std::size_t bytes) {                \
    return gpuexpect::detail::NewAndNote(gpuexpect::detail::kNew, is_array,                       \
                                         __builtin_return_address(0), bytes);                     \
  }                                                                                               \
  __attribute__((weak)) void operator delete brackets(void* object) noexcept {                    \
    gpuexpect::detail::NoteAndDelete(gpuexpect::detail::kDelete, is_array, object);               \
  }                                                                                               \
  __attribute__((weak)) void operator delete brackets(void* object, std::size_t bytes) noexcept { \
    gpuexpect::detail::NoteAndDelete(gpuexpect::detail::kSizedDelete, is_array, object, bytes);   \
  }
GPUEXPECT_HEAP_FUNCTIONS(, false)
GPUEXPECT_HEAP_FUNCTIONS([], true)
#undef GPUEXPECT_HEAP_FUNCTIONS

#ifdef __cpp_aligned_new
#define GPUEXPECT_HEAP_FUNCTIONS(brackets, is_array)                                           \
  __attribute__((weak, noinline)) void* operator new brackets(std::size_t bytes,               \
                                                              std::align_val_t to) {           \
    return gpuexpect::detail::NewAndNote(gpuexpect::detail::kAlignedNew, is_array,             \
                                         __builtin_return_address(0), bytes, to);              \
  }                                                                                            \
  __attribute__((weak)) void operator delete brackets(void* object,                            \
                                                      std::align_val_t to) noexcept {          \
    gpuexpect::detail::NoteAndDelete(gpuexpect::detail::kAlignedDelete, is_array, object, to); \
  }                                                                                            \
  __attribute__((weak)) void operator delete brackets(void* object, std::size_t bytes,         \
                                                      std::align_val_t to) noexcept {          \
    gpuexpect::detail::NoteAndDelete(gpuexpect::detail::kSizedAlignedDelete, is_array, object, \
                                     bytes, to);                                               \
  }
GPUEXPECT_HEAP_FUNCTIONS(, false)
GPUEXPECT_HEAP_FUNCTIONS([], true)
#undef GPUEXPECT_HEAP_FUNCTIONS
#endif
// NOLINTEND(misc-definitions-in-headers,readability-inconsistent-*,bugprone-macro-parentheses)
