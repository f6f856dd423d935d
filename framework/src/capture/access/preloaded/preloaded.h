// `gpuexpect races` preloads the library of this folder into the program. It stands between the
// program and the C library, so that the program does not notice the pages that HostWatch protects:
// its handlers for SIGSEGV and SIGTRAP get only its own signals, and its system calls can use any
// buffer. It also sees threads start and be joined.
#pragma once

#include <cstdint>

#include "capture/access/host/hooks.h"
#include "support/real_function.h"

// No function, since GCC would warn that it is given a buffer that is yet to be written.
#define GPUEXPECT_ADDRESS(pointer) reinterpret_cast<std::uintptr_t>(pointer)

namespace gpuexpect::preloaded {

using detail::HostHooks;

// Null until CUDA starts, and in a child that was forked after that.
__attribute__((visibility("hidden"))) const HostHooks* Watch();

}  // namespace gpuexpect::preloaded
