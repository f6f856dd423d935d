// Reads the functions and lines of this process's host code.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "trace/trace.h"

struct backtrace_state;
struct link_map;

namespace gpuexpect::detail {

// Relative to the working directory, if it is below that.
std::string ShortPath(const char* file);

// It reads a module's file when an address in it is first asked for. For one thread at a time.
class DebugInformation {
 public:
  // Call it before each call stack, since a new module can have the addresses of an unloaded one.
  void ForgetAddressesAfterAnUnload();

  // Innermost first: any inlined functions, and then the one that they are in. Never empty, and
  // it lasts as long as this object.
  const Stack& FramesAt(void* return_address);

 private:
  using Texts = std::unordered_map<std::string, std::string>;

  backtrace_state* StateOf(const link_map& module);
  Stack Read(void* address);
  Stack ReadInModule(const link_map& module, std::uintptr_t address);

  unsigned long long modules_unloaded_ = 0;
  // By a module's address, its file and when that was written. A state cannot be freed.
  std::map<std::tuple<std::uintptr_t, std::string, std::filesystem::file_time_type>,
           backtrace_state*>
      states_;
  std::deque<Stack> ever_read_;
  // These two hold until a module is unloaded.
  std::unordered_map<const link_map*, backtrace_state*> loaded_;
  std::unordered_map<void*, const Stack*> frames_;
  Texts short_paths_;
  Texts demangled_;
};

}  // namespace gpuexpect::detail
