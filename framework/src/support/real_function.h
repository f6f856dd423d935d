// For a preloaded library that takes the place of some of the C library's functions.
#pragma once

#include <dlfcn.h>

// The C library's own function of that name. A static with a guard could be locked for good in a
// forked child.
#define GPUEXPECT_REAL(function) GPUEXPECT_REAL_AS(#function, decltype(&(function)))
#define GPUEXPECT_REAL_AS(name, Pointer)                    \
  [] {                                                      \
    static void* known = nullptr;                           \
    void* real = __atomic_load_n(&known, __ATOMIC_RELAXED); \
    if (real == nullptr) {                                  \
      real = dlsym(RTLD_NEXT, name);                        \
      __atomic_store_n(&known, real, __ATOMIC_RELAXED);     \
    }                                                       \
    return reinterpret_cast<Pointer>(real);                 \
  }()
