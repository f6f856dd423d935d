#include "capture/host/call_stacks.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <mutex>
#include <unordered_map>

#include "capture/host/python_stack.h"
#include "capture/host/unwinding.h"
#include "trace/prefixes.h"
#include "trace/symbols.h"

// The linker's names for where this library's code begins and ends.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuexpect::detail {
namespace {

// Missing debug information is expected: such a frame keeps its module and offset.
void IgnoreError(void* /*data*/, const char* /*message*/, int /*number*/) {}

bool IsOurs(const void* address) {
  const std::less<const void*> below;
  return !below(address, __ehdr_start) && below(address, __etext);
}

unsigned long long ModulesEverLoaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

class Symbolizer {
 public:
  // libbacktrace reads the list of modules once, so a dlopen needs a new state. A state cannot be
  // freed.
  void Refresh() {
    const unsigned long long loaded = ModulesEverLoaded();
    if (loaded == modules_loaded_) return;
    modules_loaded_ = loaded;
    state_ = backtrace_create_state(nullptr, /*threaded=*/0, &IgnoreError, nullptr);
    resolved_.clear();
    tidied_.clear();
  }

  const Stack& Resolve(void* return_address) {
    const auto [entry, added] = resolved_.try_emplace(return_address);
    // One byte back is inside the call instruction, and so on the caller's line.
    if (added) entry->second = Read(static_cast<char*>(return_address) - 1);
    return entry->second;
  }

 private:
  // Many frames share a file or a function.
  template <typename Tidy>
  const std::string& Tidied(const char* text, Tidy tidy) {
    const auto [entry, added] = tidied_.try_emplace(text);
    if (added) entry->second = tidy(text);
    return entry->second;
  }

  Stack Read(void* address) {
    Stack frames;
    const auto pc = reinterpret_cast<std::uintptr_t>(address);
    auto add_frame = [&](const char* file, int line, const char* function) {
      SourceLocation& frame = frames.emplace_back();
      if (file != nullptr) frame.file = Tidied(file, &ShortPath);
      if (function != nullptr) frame.function = Tidied(function, &Demangle);
      frame.line = line;
    };
    backtrace_pcinfo(
        state_, pc,
        [](void* add, std::uintptr_t /*pc*/, const char* file, int line, const char* function) {
          (*static_cast<decltype(add_frame)*>(add))(file, line, function);
          return 0;
        },
        &IgnoreError, &add_frame);
    if (frames.empty()) frames.emplace_back();
    // Debug information names a static function without its namespace; the symbol table has both.
    backtrace_syminfo(
        state_, pc,
        [](void* frame, std::uintptr_t /*pc*/, const char* symbol, std::uintptr_t /*start*/,
           std::uintptr_t /*size*/) {
          if (symbol == nullptr) return;
          const std::string_view name = symbol;  // A clone ends in ".cold" or ".isra.0".
          static_cast<SourceLocation*>(frame)->function = Demangle(name.substr(0, name.find('.')));
        },
        &IgnoreError, &frames.back());

    Dl_info module{};

    link_map* map = nullptr;
    if (dladdr1(address, &module, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0) {
      for (SourceLocation& frame : frames) {
        frame.module = std::filesystem::path(module.dli_fname).filename().string();
        frame.offset = pc - map->l_addr;
      }
    }
    return frames;
  }

  backtrace_state* state_ = nullptr;
  unsigned long long modules_loaded_ = 0;
  std::unordered_map<void*, Stack> resolved_;
  std::unordered_map<std::string, std::string> tidied_;
};

}  // namespace

std::string ShortPath(const char* file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  std::error_code no_directory;
  const std::filesystem::path relative =
      path.lexically_relative(std::filesystem::current_path(no_directory));
  return relative.empty() || *relative.begin() == ".." ? path.string() : relative.string();
}

RawStack CurrentStack() {
  std::vector<void*> addresses = ReturnAddresses();
  const auto users = std::find_if_not(addresses.begin(), addresses.end(), &IsOurs);
  addresses.erase(std::find_if(users, addresses.end(), &IsOurs), addresses.end());
  addresses.erase(addresses.begin(), users);
  return {std::move(addresses), ""};
}

std::uint64_t RawStack::Hash() const {
  const std::string_view bytes(reinterpret_cast<const char*>(addresses.data()),
                               addresses.size() * sizeof(void*));
  return std::hash<std::string_view>()(addresses.empty() ? python : bytes);
}

std::shared_ptr<const Stack> Symbolize(const RawStack& raw) {
  if (raw.addresses.empty()) return std::make_shared<const Stack>(PythonFrames(raw.python));
  static Symbolizer& symbolizer = *new Symbolizer();  // Outlives the exit handlers.
  static std::mutex& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  symbolizer.Refresh();
  Stack stack;
  for (void* address : raw.addresses) {
    const Stack& frames = symbolizer.Resolve(address);

    const bool in_cupti = stack.empty() && StartsWith(frames.front().module, "libcupti.");
    if (!in_cupti) stack.insert(stack.end(), frames.begin(), frames.end());
  }
  return std::make_shared<const Stack>(std::move(stack));
}

}  // namespace gpuexpect::detail
