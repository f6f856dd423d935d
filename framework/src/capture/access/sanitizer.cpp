#include "capture/access/sanitizer.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <cstdlib>
#include <filesystem>

#include "capture/access/host/hooks.h"
#include "capture/access_capture.h"
#include "capture/host/loaded_modules.h"
#include "support/this_library.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declarator.
#define GPUEXPECT_EMBED(symbol, file)                                                        \
  asm(".pushsection .rodata\n.balign 16\n" #symbol ":\n.incbin \"" GPUEXPECT_IMAGES "/" file \
      "\"\n.popsection");                                                                    \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[]
// NOLINTEND(bugprone-macro-parentheses)

GPUEXPECT_EMBED(gpuexpect_patches_image, "patches.fatbin");
GPUEXPECT_EMBED(gpuexpect_collect_image, "collect.fatbin");

namespace gpuexpect::detail {
namespace {

std::string LibraryPath() {
  const char* chosen = std::getenv(kSanitizerVariable);
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return std::filesystem::path(ThisLibrary()).parent_path() / GPUEXPECT_SANITIZER_LIBRARY;
}

// Its constructors run before its addresses are known.
thread_local bool is_loading_it = false;
dl_phdr_info its_module{};

bool IsInSanitizer(const void* address) {
  return is_loading_it || HasAddress(its_module, reinterpret_cast<std::uintptr_t>(address));
}

Sanitizer Load() {
  if (const std::optional<std::string> reason = WhyNoSanitizer()) throw Error(*reason);
  if (void* keep = dlsym(RTLD_DEFAULT, "gpuexpect_keep_exit_handlers_from_children"))
    reinterpret_cast<decltype(&gpuexpect_keep_exit_handlers_from_children)>(keep)(&IsInSanitizer);
  is_loading_it = true;
  void* library = dlopen(LibraryPath().c_str(), RTLD_NOW);
  is_loading_it = false;
  if (library == nullptr) throw Error(fmt::format("cannot load the Sanitizer API: {}", dlerror()));
  Sanitizer api;
#define GPUEXPECT_LOAD(function)                                                      \
  api.function = reinterpret_cast<decltype(api.function)>(dlsym(library, #function)); \
  if (api.function == nullptr) throw Error(LibraryPath() + " has no " #function);
  GPUEXPECT_SANITIZER_FUNCTIONS(GPUEXPECT_LOAD)
#undef GPUEXPECT_LOAD
  ForEachModule([&](const dl_phdr_info& module) {
    if (HasAddress(module, reinterpret_cast<std::uintptr_t>(api.sanitizerSubscribe)))
      its_module = module;
    return true;
  });
  return api;
}

}  // namespace

// Its structs and its patches' parameters change from version to version, and it cannot be asked
// which it is. The size of the file tells the versions apart.
std::optional<std::string> WhyNoSanitizer() {
  std::error_code error;
  if (std::filesystem::file_size(LibraryPath(), error) == GPUEXPECT_SANITIZER_BYTES)
    return std::nullopt;
  return fmt::format(
      "{} {} the Sanitizer API that gpuexpect was built with. Install {}the same version, and set "
      "{} "
      "to its libsanitizer-public.so",
      LibraryPath(), error ? "is missing, which is" : "is another version than",
      GPUEXPECT_SANITIZER_LIBRARY[0] == '.' ? "gpuexpect[races] with pip, or " : "",
      kSanitizerVariable);
}

const Sanitizer& TheSanitizer() {
  static const Sanitizer kSanitizer = Load();
  return kSanitizer;
}

void CheckSanitizer(SanitizerResult result, const char* function) {
  if (result == SANITIZER_SUCCESS) return;
  const char* name = "an unknown error";
  TheSanitizer().sanitizerGetResultString(result, &name);
  throw Error(fmt::format("{} failed with {}", function, name));
}

const void* PatchesImage() { return gpuexpect_patches_image; }
const void* CollectImage() { return gpuexpect_collect_image; }

}  // namespace gpuexpect::detail
