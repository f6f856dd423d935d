// The program and the libraries that this process has loaded. None of this takes the lock that
// dlopen holds while a library's constructors run, so it is safe inside a CUDA call.
#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace gpuexpect::detail {

struct LoadedModule {
  std::string path;         // Empty for the program itself.
  std::uintptr_t base = 0;  // What is added to the addresses in its file.
};

// Until `visit` returns false.
void ForEachModule(const std::function<bool(const dl_phdr_info&)>& visit);

bool HasAddress(const dl_phdr_info& module, std::uintptr_t address);
std::optional<LoadedModule> ModuleAt(std::uintptr_t address);

// So far. Once it has grown, an address may be that of other code.
std::uint64_t ModulesUnloaded();

}  // namespace gpuexpect::detail
