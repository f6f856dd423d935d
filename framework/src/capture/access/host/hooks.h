// What the preloaded library and gpuexpect's own have in common.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace gpuexpect::detail {

inline constexpr const char* kPreloadedLibrary = "libgpuexpect_preload.so";

struct HostHooks {
  // For SIGSEGV and SIGTRAP. Returns false if the signal is the program's own.
  bool (*on_signal)(int number, siginfo_t* information, void* context);
  // Around a function that hands a buffer to the operating system, which cannot touch a protected
  // page. `lend` returns whether `take_back` must follow, with how many bytes were moved.
  bool (*lend)(std::uintptr_t buffer, std::size_t bytes);
  void (*take_back)(std::uintptr_t buffer, std::size_t bytes, std::size_t moved, bool written);
  // The operating system uses the buffer for that function, and it cannot be known when or how.
  void (*give_up)(std::uintptr_t buffer, std::size_t bytes, const char* function);
  // Opens every page, with no lock. No hook is called after it.
  void (*leave_forked_child)();
  // All that one thread does before `tell` comes before all that another does after `hear`.
  void (*tell)(std::uintptr_t token);
  void (*hear)(std::uintptr_t token);
};

}  // namespace gpuexpect::detail

// Of the preloaded library. The hooks must last for good.
extern "C" void gpuexpect_set_host_hooks(const gpuexpect::detail::HostHooks* hooks);

// From now on, the exit handlers that such a library registers run only in this process. The test
// is given an address in the library, and must take no lock.
extern "C" void gpuexpect_keep_exit_handlers_from_children(
    bool (*is_such_a_library)(const void* address));
