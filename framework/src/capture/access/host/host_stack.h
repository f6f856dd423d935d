// Where a thread is as it touches watched memory. A signal handler may call these.
#pragma once

#include <cstdint>

#include "capture/host/call_stacks.h"

namespace gpuexpect::detail {

// The first unwinding loads a library, which must not happen in a signal handler or a callback.
void PrepareHostStacks();

// Python's, if the thread is in Python code.
RawStack CallersStack();
// The same, from the instruction at `pc`. If that is null, from the caller of the preloaded
// library.
RawStack StackFrom(void* pc);

enum class ThreadKind : std::uint8_t { kProgram, kDriver, kOpenMpWorker };
// By the library whose code the calling thread began in.
ThreadKind KindOfThisThread();

}  // namespace gpuexpect::detail
