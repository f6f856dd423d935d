#include "capture/host/debug_information.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using ModuleVisitor = int (*)(dl_phdr_info*, std::size_t, void*);

// While it is set, it is the only module that dl_iterate_phdr shows to this thread.
thread_local const link_map* module_being_read = nullptr;

// Missing debug information is expected: such a frame keeps its module and offset.
void IgnoreError(void* /*data*/, const char* /*message*/, int /*number*/) {}

backtrace_state* ReadModule(const link_map& module) {
  // The program itself has no name there. The first question makes libbacktrace read the file.
  backtrace_state* state = backtrace_create_state(*module.l_name != '\0' ? module.l_name : nullptr,
                                                  /*threaded=*/0, &IgnoreError, nullptr);
  module_being_read = &module;
  backtrace_syminfo(
      state, 0, [](void*, std::uintptr_t, const char*, std::uintptr_t, std::uintptr_t) {},
      &IgnoreError, nullptr);
  module_being_read = nullptr;
  return state;
}

// Many frames share a file or a function.
template <typename Texts, typename Tidy>
const std::string& Tidied(Texts& known, std::string text, Tidy tidy) {
  const auto [entry, added] = known.try_emplace(std::move(text));
  if (added) entry->second = tidy(entry->first.c_str());
  return entry->second;
}

}  // namespace

// libbacktrace reads every module that dl_iterate_phdr shows it, and only once. A process has
// dozens that are on no call stack, and loads more as it goes. So the linker sends this library's
// calls here (--wrap), and each module gets a state of its own.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __real_dl_iterate_phdr(ModuleVisitor visit, void* data);
extern "C" int __wrap_dl_iterate_phdr(ModuleVisitor visit, void* data) {
  if (module_being_read == nullptr) return __real_dl_iterate_phdr(visit, data);
  dl_phdr_info module{};
  __real_dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* found) {
        if (info->dlpi_addr != module_being_read->l_addr) return 0;
        *static_cast<dl_phdr_info*>(found) = *info;
        return 1;
      },
      &module);
  return visit(&module, sizeof(module), data);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

std::string ShortPath(const char* file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  std::error_code no_directory;
  const std::filesystem::path relative =
      path.lexically_relative(std::filesystem::current_path(no_directory));
  return relative.empty() || *relative.begin() == ".." ? path.string() : relative.string();
}

void DebugInformation::ForgetAddressesAfterAnUnload() {
  unsigned long long unloaded = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* count) {
        *static_cast<unsigned long long*>(count) = info->dlpi_subs;
        return 1;
      },
      &unloaded);
  if (std::exchange(modules_unloaded_, unloaded) == unloaded) return;
  loaded_.clear();
  frames_.clear();
}

const Stack& DebugInformation::FramesAt(void* return_address) {
  const Stack*& frames = frames_[return_address];
  // One byte back is inside the call instruction, and so on the caller's line.
  if (frames == nullptr)
    frames = &ever_read_.emplace_back(Read(static_cast<char*>(return_address) - 1));
  return *frames;
}

Stack DebugInformation::Read(void* address) {
  Dl_info place{};
  link_map* module = nullptr;
  if (dladdr1(address, &place, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0)
    return Stack(1);
  const std::string name = std::filesystem::path(place.dli_fname).filename().string();
  const auto pc = reinterpret_cast<std::uintptr_t>(address);
  // The C library is never blamed. Where its debug information is installed, that takes longer to
  // unpack than a test program's does to read.
  const bool is_c_library = StartsWith(name, "libc.so");
  Stack frames = is_c_library ? Stack(1) : ReadInModule(*module, pc);
  if (is_c_library && place.dli_sname != nullptr) frames.back().function = place.dli_sname;
  for (SourceLocation& frame : frames) {
    frame.module = name;
    frame.offset = pc - module->l_addr;
  }
  return frames;
}

backtrace_state* DebugInformation::StateOf(const link_map& module) {
  backtrace_state*& loaded = loaded_[&module];
  if (loaded != nullptr) return loaded;
  std::error_code has_no_file;
  backtrace_state*& state = states_[{module.l_addr, module.l_name,
                                     std::filesystem::last_write_time(module.l_name, has_no_file)}];
  if (state == nullptr) state = ReadModule(module);
  return loaded = state;
}

Stack DebugInformation::ReadInModule(const link_map& module, std::uintptr_t address) {
  backtrace_state* state = StateOf(module);
  Stack frames;
  auto add_frame = [&](const char* file, int line, const char* function) {
    SourceLocation& frame = frames.emplace_back();
    if (file != nullptr) frame.file = Tidied(short_paths_, file, &ShortPath);
    if (function != nullptr) frame.function = Tidied(demangled_, function, &Demangle);
    frame.line = line;
  };
  backtrace_pcinfo(
      state, address,
      [](void* add, std::uintptr_t /*pc*/, const char* file, int line, const char* function) {
        (*static_cast<decltype(add_frame)*>(add))(file, line, function);
        return 0;
      },
      &IgnoreError, &add_frame);
  if (frames.empty()) frames.emplace_back();

  // Debug information names a static function without its namespace; the symbol table has both.
  std::string_view symbol;
  backtrace_syminfo(
      state, address,
      [](void* found, std::uintptr_t /*pc*/, const char* name, std::uintptr_t /*start*/,
         std::uintptr_t /*size*/) {
        if (name != nullptr) *static_cast<std::string_view*>(found) = name;
      },
      &IgnoreError, &symbol);
  // A clone ends in ".cold" or ".isra.0".
  if (!symbol.empty())
    frames.back().function =
        Tidied(demangled_, std::string(symbol.substr(0, symbol.find('.'))), &Demangle);
  return frames;
}

}  // namespace gpuexpect::detail
