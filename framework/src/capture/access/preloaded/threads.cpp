// Tells the watch when a thread starts and when it is joined.
#include <pthread.h>

#include <cerrno>
#include <new>
#include <utility>

#include "capture/access/preloaded/preloaded.h"

namespace gpuexpect::preloaded {
namespace {

using ThreadStart = std::pair<void* (*)(void*), void*>;

void* RunThread(void* untyped) {
  // Also if it ends through pthread_exit.
  struct Ending {
    ~Ending() {
      if (const HostHooks* watch = Watch()) watch->tell(pthread_self());
    }
  } const ending;
  auto* start = static_cast<ThreadStart*>(untyped);
  const auto [routine, argument] = *start;
  if (const HostHooks* watch = Watch()) watch->hear(GPUEXPECT_ADDRESS(start));
  delete start;
  return routine(argument);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  // Also before CUDA has started, since the thread may end after that.
  auto* start = new (std::nothrow) ThreadStart(routine, argument);
  if (start == nullptr) return EAGAIN;
  if (const HostHooks* watch = Watch()) watch->tell(GPUEXPECT_ADDRESS(start));
  const int error = GPUEXPECT_REAL(pthread_create)(thread, attributes, &RunThread, start);
  if (error != 0) delete start;
  return error;
}

int pthread_join(pthread_t thread, void** result) {
  const int error = GPUEXPECT_REAL(pthread_join)(thread, result);
  if (const HostHooks* watch = Watch(); watch != nullptr && error == 0) watch->hear(thread);
  return error;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace gpuexpect::preloaded
