#include "capture/access/host/host_stack.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "capture/access/host/hooks.h"
#include "capture/host/python_stack.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

std::vector<void*> Backtrace() {
  constexpr int kMostFrames = 96;
  std::vector<void*> addresses(kMostFrames);
  addresses.resize(static_cast<std::size_t>(backtrace(addresses.data(), kMostFrames)));
  return addresses;
}

std::string_view LibraryAt(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) != 0 ? module.dli_fname : "";
}

bool IsIn(const void* address, std::string_view library) {
  return LibraryAt(address).find(library) != std::string_view::npos;
}

RawStack PythonStack() { return RunsPython() ? CurrentPythonStack() : RawStack(); }

}  // namespace

void PrepareHostStacks() {
  Backtrace();
  CurrentStack();
  PreparePythonStacks();
}

RawStack CallersStack() {
  RawStack python = PythonStack();
  return python.python.empty() ? CurrentStack() : python;
}

RawStack StackFrom(void* pc) {
  if (RawStack python = PythonStack(); !python.python.empty()) return python;
  ReturnAddresses unwound{Backtrace()};
  std::vector<void*>& addresses = unwound.addresses;
  const auto is_preloaded = [](const void* address) { return IsIn(address, kPreloadedLibrary); };
  if (pc != nullptr) {
    addresses.erase(addresses.begin(), std::find(addresses.begin(), addresses.end(), pc));
    addresses.resize(std::max<std::size_t>(1, addresses.size()));
    addresses.front() = static_cast<char*>(pc) + 1;  // As a return address, it is just after.
  } else {
    // A thread's outermost frames are that library's too.
    const auto inside = std::find_if(addresses.begin(), addresses.end(), is_preloaded);
    addresses.erase(addresses.begin(), std::find_if_not(inside, addresses.end(), is_preloaded));
  }
  return StackOf(unwound);
}

ThreadKind KindOfThisThread() {
  const std::vector<void*> frames = Backtrace();
  const auto start = std::find_if(frames.rbegin(), frames.rend(), [](const void* frame) {
    return !IsIn(frame, "libc.so") && !IsIn(frame, "libpthread.so") &&
           !IsIn(frame, kPreloadedLibrary);
  });
  if (start == frames.rend()) return ThreadKind::kProgram;
  if (IsIn(*start, "libcuda.so")) return ThreadKind::kDriver;
  return IsOpenMp(LibraryAt(*start)) ? ThreadKind::kOpenMpWorker : ThreadKind::kProgram;
}

}  // namespace gpuexpect::detail
