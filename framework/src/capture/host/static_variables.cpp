// A static variable may hold a stream or a cuBLAS handle, and those lead to the driver's list of
// every block. So two searches spread over the heap at the same pace, one from the program's
// variables and one from CUDA's, and an object belongs to the side that reaches it first.
#include "capture/host/static_variables.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <unordered_set>
#include <utility>

#include "capture/host/call_stacks.h"
#include "capture/host/heap_reader.h"
#include "capture/host/loaded_modules.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

using Addresses = std::vector<std::uintptr_t>;

// CUDA's lists have been entered by then, and what lies further on can only be reached through
// them.
constexpr int kDeepestOfCuda = 6;

// It reads the gaps between variables too, and those that other threads are writing.
template <typename Visit>
__attribute__((no_sanitize("address", "thread"))) void VisitWords(std::uintptr_t start,
                                                                  std::size_t bytes,
                                                                  const Visit& visit) {
  constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);
  for (std::uintptr_t at = (start + kWord - 1) / kWord * kWord; at + kWord <= start + bytes;
       at += kWord) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::uintptr_t word = *reinterpret_cast<const volatile std::uintptr_t*>(at);
    if (word != 0) visit(at, word);
  }
}

// Calls `visit(place, word)` for the variables of each module that `choose(module, name)` accepts.
template <typename Choose, typename Visit>
void VisitVariables(const Choose& choose, const Visit& visit) {
  ForEachModule([&](const dl_phdr_info& module) {
    if (!choose(module, std::filesystem::path(module.dlpi_name).filename().string())) return true;
    for (int at = 0; at < module.dlpi_phnum; ++at) {
      const auto& part = module.dlpi_phdr[at];
      if (part.p_type == PT_LOAD && (part.p_flags & PF_W) != 0)
        VisitWords(module.dlpi_addr + part.p_vaddr, part.p_memsz, visit);
      if (part.p_type == PT_TLS && module.dlpi_tls_data != nullptr)
        VisitWords(reinterpret_cast<std::uintptr_t>(module.dlpi_tls_data), part.p_memsz, visit);
    }
    return true;
  });
}

bool ListsEveryBlock(const std::string& module) {
  return StartsWithAny(module, {"libcuda.", "libcudart.", "libcupti.", "libgpuexpect."});
}

class OwnerSearch {
 public:
  explicit OwnerSearch(BlockSizes blocks) : blocks_(std::move(blocks)) {}

  BlockSizes Run(const std::vector<void*>& code, const std::vector<const void*>& cuda_objects) && {
    const Addresses programs = StartFromProgram(code);
    Addresses handles;
    for (const void* handle : cuda_objects)
      handles.push_back(reinterpret_cast<std::uintptr_t>(handle));
    // CUDA's side is much the larger, and matters only if the program's reaches a block without it.
    BlockSizes before = blocks_;
    Spread(handles, /*owns=*/false);
    Race(programs, {});
    if (blocks_.size() == before.size()) return before;

    blocks_ = before;
    taken_.clear();
    Addresses cudas = Spread(handles, /*owns=*/false);
    VisitVariables([](const dl_phdr_info& /*module*/,
                      const std::string& name) { return ListsEveryBlock(name); },
                   [&](std::uintptr_t /*place*/, std::uintptr_t word) {
                     if (heap_.MayHold(word)) cudas.push_back(word);
                   });
    Race(programs, cudas);
    return blocks_;
  }

 private:
  void Race(Addresses programs, Addresses cudas) {
    for (int depth = 1; !blocks_.empty(); ++depth) {
      programs = Spread(programs, /*owns=*/true);
      if (programs.empty()) break;
      if (depth <= kDeepestOfCuda) cudas = Spread(cudas, /*owns=*/false);
    }
  }

  void NoteOwned(std::uintptr_t word) {
    const auto after = blocks_.upper_bound(word);
    if (after == blocks_.begin()) return;
    const auto block = std::prev(after);
    if (word - block->first < block->second) blocks_.erase(block);
  }

  Addresses StartFromProgram(const std::vector<void*>& code) {
    const auto is_programs = [&](const dl_phdr_info& module, const std::string& name) {
      return !ListsEveryBlock(name) &&
             !StartsWithAny(name, {"libc.so", "ld-linux", "libstdc++.", "libgtest", "libgmock",
                                   "libasan.", "libtsan."}) &&
             std::any_of(code.begin(), code.end(), [&](const void* address) {
               return HasAddress(module, reinterpret_cast<std::uintptr_t>(address));
             });
    };
    std::vector<std::pair<std::uintptr_t, std::uintptr_t>> pointers;
    VisitVariables(is_programs, [&](std::uintptr_t place, std::uintptr_t word) {
      NoteOwned(word);
      if (heap_.MayHold(word)) pointers.emplace_back(place, word);
    });
    Addresses found;
    for (const auto& [place, word] : pointers) {
      // GoogleTest's variables lead to the results of earlier tests, and to this audit.
      if (!StartsWithAny(SymbolAt(place), {"_ZN7testing", "_ZZN7testing", "libcudart_static"}))
        found.push_back(word);
    }
    return found;
  }

  // Takes the objects that nobody has yet, and returns what they point to.
  Addresses Spread(const Addresses& objects, bool owns) {
    Addresses next;
    for (const std::uintptr_t object : objects) {
      if (blocks_.empty()) break;
      const std::optional<HeapReader::Object> found = heap_.ObjectAt(object);
      if (!found || !taken_.insert(found->start).second) continue;
      for (const std::uintptr_t word : heap_.WordsOf(*found)) {
        if (owns) NoteOwned(word);
        if (heap_.MayHold(word)) next.push_back(word);
      }
    }
    return next;
  }

  BlockSizes blocks_;
  HeapReader heap_;
  std::unordered_set<std::uintptr_t> taken_;
};

}  // namespace

BlockSizes WithoutStaticOwner(BlockSizes blocks, const std::vector<void*>& code,
                              const std::vector<const void*>& cuda_objects) {
  if (blocks.empty() || code.empty()) return blocks;
  return OwnerSearch(std::move(blocks)).Run(code, cuda_objects);
}

}  // namespace gpuexpect::detail
