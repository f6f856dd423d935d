// Keeps a forked child from running the Sanitizer API's exit handlers. They would use the parent's
// queues on the GPU, and the parent's next synchronization would never return.
#include <unistd.h>

#include <atomic>
#include <new>

#include "capture/access/preloaded/preloaded.h"

namespace gpuexpect::preloaded {
namespace {

using ExitHandler = void (*)(void*);

std::atomic<bool (*)(const void*)> is_for_one_process = nullptr;

struct OneProcessHandler {
  ExitHandler handler;
  void* argument;
  pid_t process;
};

void RunInItsProcess(void* untyped) {
  const OneProcessHandler one = *static_cast<OneProcessHandler*>(untyped);
  delete static_cast<OneProcessHandler*>(untyped);
  if (one.process == getpid()) one.handler(one.argument);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
extern "C" {

void gpuexpect_keep_exit_handlers_from_children(bool (*is_such_a_library)(const void* address)) {
  is_for_one_process = is_such_a_library;
}

// Both atexit and the destructors of static objects come here.
int __cxa_atexit(ExitHandler handler, void* argument, void* library) noexcept {
  const auto real = GPUEXPECT_REAL(__cxa_atexit);
  const auto is_such_a_library = is_for_one_process.load();
  if (is_such_a_library == nullptr || !is_such_a_library(library))
    return real(handler, argument, library);
  auto* wrapped = new (std::nothrow) OneProcessHandler{handler, argument, getpid()};
  return wrapped != nullptr ? real(&RunInItsProcess, wrapped, library) : -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
