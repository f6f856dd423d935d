#include "capture/host/debug_information.h"

#include <backtrace.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using ModuleVisitor = int (*)(dl_phdr_info*, std::size_t, void*);

// While it is set, it is the only module that dl_iterate_phdr shows to this thread.
thread_local const LoadedModule* module_being_read = nullptr;

std::atomic<const std::filesystem::path*> pinned_folder = nullptr;

// Missing debug information is expected: such a frame keeps its module and offset.
void IgnoreError(void* /*data*/, const char* /*message*/, int /*number*/) {}

// Of a function or a variable. Empty if there is none.
std::string_view SymbolIn(backtrace_state* state, std::uintptr_t address) {
  std::string_view symbol;
  backtrace_syminfo(
      state, address,
      [](void* found, std::uintptr_t /*pc*/, const char* name, std::uintptr_t /*start*/,
         std::uintptr_t /*size*/) {
        if (name != nullptr) *static_cast<std::string_view*>(found) = name;
      },
      &IgnoreError, &symbol);
  return symbol;
}

backtrace_state* ReadModule(const LoadedModule& module) {
  // The first question makes libbacktrace read the file.
  backtrace_state* state = backtrace_create_state(
      module.path.empty() ? nullptr : module.path.c_str(), /*threaded=*/0, &IgnoreError, nullptr);
  module_being_read = &module;
  SymbolIn(state, 0);
  module_being_read = nullptr;
  return state;
}

// A clone ends in ".cold" or ".isra.0", and the body of an OpenMP region in "._omp_fn.0".
std::string WithoutCloneSuffix(std::string_view symbol) {
  return std::string(symbol.substr(0, symbol.find('.')));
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
  module.dlpi_addr = module_being_read->base;
  module.dlpi_name = module_being_read->path.c_str();
  return visit(&module, sizeof(module), data);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

void PinWorkingFolder() {
  std::error_code no_directory;
  static const auto& kFolder =
      *new std::filesystem::path(std::filesystem::current_path(no_directory));
  pinned_folder = &kFolder;
}

std::filesystem::path WorkingFolder() {
  std::error_code no_directory;
  const std::filesystem::path* pinned = pinned_folder;
  return pinned != nullptr ? *pinned : std::filesystem::current_path(no_directory);
}

std::string ShortPath(const char* file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative = path.lexically_relative(WorkingFolder());
  return relative.empty() || *relative.begin() == ".." ? path.string() : relative.string();
}

void DebugInformation::ForgetAddressesAfterAnUnload() {
  const std::uint64_t unloaded = ModulesUnloaded();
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

std::string_view DebugInformation::SymbolAt(std::uintptr_t address) {
  const std::optional<LoadedModule> module = ModuleAt(address);
  return module ? SymbolIn(FileOf(*module).state, address) : std::string_view();
}

Stack DebugInformation::Read(void* address) {
  const auto pc = reinterpret_cast<std::uintptr_t>(address);
  const std::optional<LoadedModule> module = ModuleAt(pc);
  if (!module) return Stack(1);
  const std::string name = module->path.empty()
                               ? program_invocation_short_name
                               : std::filesystem::path(module->path).filename().string();
  // The C library is never blamed. Where its debug information is installed, that takes longer to
  // unpack than a test program's does to read.
  Stack frames =
      StartsWithAny(name, {"libc.so", "ld-linux"}) ? Stack(1) : ReadInModule(*module, pc);
  for (SourceLocation& frame : frames) {
    frame.module = name;
    frame.offset = pc - module->base;
  }
  return frames;
}

DebugInformation::File& DebugInformation::FileOf(const LoadedModule& module) {
  File*& loaded = loaded_[module.base];
  if (loaded != nullptr) return *loaded;
  std::error_code has_no_file;
  const auto [file, added] = files_.try_emplace(
      {module.base, module.path, std::filesystem::last_write_time(module.path, has_no_file)},
      module.path.empty() ? "/proc/self/exe" : module.path);
  if (added) file->second.state = ReadModule(module);
  return *(loaded = &file->second);
}

Stack DebugInformation::ReadInModule(const LoadedModule& module, std::uintptr_t address) {
  File& file = FileOf(module);
  Stack frames;
  std::vector<std::string> names;  // Mangled, or for internal linkage, without their scopes.
  auto add_frame = [&](const char* source, int line, const char* function) {
    SourceLocation& frame = frames.emplace_back();
    if (source != nullptr) frame.file = Tidied(short_paths_, source, &ShortPath);
    frame.line = line;
    names.push_back(WithoutCloneSuffix(function != nullptr ? function : ""));
    frame.function = Tidied(demangled_, names.back(), &Demangle);
  };
  backtrace_pcinfo(
      file.state, address,
      [](void* add, std::uintptr_t /*pc*/, const char* source, int line, const char* function) {
        (*static_cast<decltype(add_frame)*>(add))(source, line, function);
        return 0;
      },
      &IgnoreError, &add_frame);
  if (frames.empty()) add_frame(nullptr, 0, nullptr);
  if (const std::string_view symbol = SymbolIn(file.state, address); !symbol.empty())
    frames.back().function = Tidied(demangled_, WithoutCloneSuffix(symbol), &Demangle);

  // A function must have one name whether it is inlined or not. Its symbol gives the same as its
  // scopes do, unless that is too long to demangle or names the variable that holds a lambda.
  const auto needs_scopes = [&](std::size_t at) {
    if (StartsWith(frames[at].function, "_Z")) return true;
    if (at + 1 < frames.size()) return !StartsWith(names[at], "_Z");
    return StartsWithAny(names[at], {"operator()", "_FUN"});
  };
  std::optional<std::vector<std::string>> scoped;
  for (std::size_t at = 0; at < frames.size(); ++at) {
    if (frames[at].file.empty() || !needs_scopes(at)) continue;
    if (!scoped) scoped = file.scopes.FunctionsAt(address - module.base, frames.size());
    if (!scoped->empty() && !(*scoped)[at].empty()) frames[at].function = (*scoped)[at];
  }
  return frames;
}

}  // namespace gpuexpect::detail
