// Reads the functions and lines of this process's host code.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "capture/host/function_scopes.h"
#include "capture/host/loaded_modules.h"
#include "trace/trace.h"

struct backtrace_state;

namespace gpuexpect::detail {

// From now on WorkingFolder stays what it is, wherever the program goes.
void PinWorkingFolder();
std::filesystem::path WorkingFolder();
// Relative to that folder, if it is below it.
std::string ShortPath(const char* file);

// It reads a module's file when an address in it is first asked for. For one thread at a time.
// It never takes the lock that dlopen holds while a library's constructors run.
class DebugInformation {
 public:
  // Call it before each call stack, since a new module can have the addresses of an unloaded one.
  void ForgetAddressesAfterAnUnload();

  // Innermost first: any inlined functions, and then the one that they are in. Never empty, and
  // it lasts as long as this object.
  const Stack& FramesAt(void* return_address);

  // Of the function or the variable there, or empty.
  std::string_view SymbolAt(std::uintptr_t address);

 private:
  using Texts = std::unordered_map<std::string, std::string>;

  struct File {
    explicit File(const std::string& path) : scopes(path) {}

    backtrace_state* state = nullptr;  // It cannot be freed.
    FunctionScopes scopes;
  };

  File& FileOf(const LoadedModule& module);
  Stack Read(void* address);
  Stack ReadInModule(const LoadedModule& module, std::uintptr_t address);

  std::uint64_t modules_unloaded_ = 0;
  // By a module's address, its file and when that was written.
  std::map<std::tuple<std::uintptr_t, std::string, std::filesystem::file_time_type>, File> files_;
  std::deque<Stack> ever_read_;
  // These two hold until a module is unloaded.
  std::unordered_map<std::uintptr_t, File*> loaded_;
  std::unordered_map<void*, const Stack*> frames_;
  Texts short_paths_;
  Texts demangled_;
};

}  // namespace gpuexpect::detail
