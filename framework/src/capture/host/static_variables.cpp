#include "capture/host/static_variables.h"

#include <link.h>

#include <algorithm>
#include <filesystem>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

struct Search {
  const RawStack& stack;
  std::vector<std::uint64_t>& words;
};

bool IsOnStack(const dl_phdr_info& module, const RawStack& stack) {
  return std::any_of(module.dlpi_phdr, module.dlpi_phdr + module.dlpi_phnum, [&](const auto& part) {
    const auto is_inside = [&](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address) - module.dlpi_addr - part.p_vaddr <
             part.p_memsz;
    };
    return part.p_type == PT_LOAD &&
           std::any_of(stack.addresses.begin(), stack.addresses.end(), is_inside);
  });
}

// It reads the gaps between variables too, and those that other threads are writing.
__attribute__((no_sanitize("address", "thread"))) void AddWords(std::uintptr_t start,
                                                                std::size_t bytes,
                                                                std::vector<std::uint64_t>& words) {
  constexpr std::uintptr_t kWord = sizeof(std::uint64_t);
  for (std::uintptr_t at = (start + kWord - 1) / kWord * kWord; at + kWord <= start + bytes;
       at += kWord) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::uint64_t word = *reinterpret_cast<const volatile std::uint64_t*>(at);
    if (word != 0) words.push_back(word);
  }
}

int AddModule(dl_phdr_info* module, std::size_t /*size*/, void* search_as_data) {
  const Search& search = *static_cast<const Search*>(search_as_data);
  if (!IsOnStack(*module, search.stack) ||
      StartsWithAny(std::filesystem::path(module->dlpi_name).filename().string(),
                    {"libcuda.", "libcudart.", "libcupti.", "libc.so"}))
    return 0;
  for (int at = 0; at < module->dlpi_phnum; ++at) {
    const auto& part = module->dlpi_phdr[at];
    if (part.p_type == PT_LOAD && (part.p_flags & PF_W) != 0)
      AddWords(module->dlpi_addr + part.p_vaddr, part.p_memsz, search.words);
    if (part.p_type == PT_TLS && module->dlpi_tls_data != nullptr)
      AddWords(reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data), part.p_memsz, search.words);
  }
  return 0;
}

}  // namespace

StaticPointers::StaticPointers(const RawStack& stack) {
  Search search{stack, sorted_};
  dl_iterate_phdr(&AddModule, &search);
  std::sort(sorted_.begin(), sorted_.end());
}

bool StaticPointers::AnyInto(std::uint64_t start, std::uint64_t bytes) const {
  const auto first = std::lower_bound(sorted_.begin(), sorted_.end(), start);
  return first != sorted_.end() && *first - start < bytes;
}

}  // namespace gpuexpect::detail
