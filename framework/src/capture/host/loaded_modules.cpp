#include "capture/host/loaded_modules.h"

#include <algorithm>

namespace gpuexpect::detail {

void ForEachModule(const std::function<bool(const dl_phdr_info&)>& visit) {
  auto visitor = std::cref(visit);
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        return (*static_cast<decltype(visitor)*>(data))(*module) ? 0 : 1;
      },
      &visitor);
}

bool HasAddress(const dl_phdr_info& module, std::uintptr_t address) {
  return std::any_of(module.dlpi_phdr, module.dlpi_phdr + module.dlpi_phnum, [&](const auto& part) {
    return part.p_type == PT_LOAD && address - module.dlpi_addr - part.p_vaddr < part.p_memsz;
  });
}

std::optional<LoadedModule> ModuleAt(std::uintptr_t address) {
  std::optional<LoadedModule> found;
  ForEachModule([&](const dl_phdr_info& module) {
    if (HasAddress(module, address)) found = {module.dlpi_name, module.dlpi_addr};
    return !found;
  });
  return found;
}

std::uint64_t ModulesUnloaded() {
  std::uint64_t unloaded = 0;
  ForEachModule([&](const dl_phdr_info& module) {
    unloaded = module.dlpi_subs;
    return false;
  });
  return unloaded;
}

}  // namespace gpuexpect::detail
