// A static variable may hold a stream, a kernel or a cuBLAS handle, and those lead to CUDA's own
// records of every block. So the search enters only the objects that support/heap_objects.h knows.
#include "capture/host/static_variables.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "capture/host/call_stacks.h"
#include "capture/host/loaded_modules.h"
#include "support/heap_objects.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

constexpr std::uintptr_t kPointerBytes = sizeof(std::uintptr_t);

// It reads the gaps between variables too, and those that other threads are writing.
template <typename Visit>
__attribute__((no_sanitize("address", "thread"))) void VisitWords(std::uintptr_t start,
                                                                  std::size_t bytes,
                                                                  const Visit& visit) {
  for (std::uintptr_t at = (start + kPointerBytes - 1) / kPointerBytes * kPointerBytes;
       at + kPointerBytes <= start + bytes; at += kPointerBytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::uintptr_t word = *reinterpret_cast<const volatile std::uintptr_t*>(at);
    if (word != 0) visit(at, word);
  }
}

// Calls `visit(place, word)`. Returns where the calling thread's own variables are.
template <typename Visit>
std::vector<HeapObject> VisitVariables(const std::vector<void*>& code, const Visit& visit) {
  std::vector<HeapObject> of_thread;
  ForEachModule([&](const dl_phdr_info& module) {
    const auto is_inside = [&](const void* address) {
      return HasAddress(module, reinterpret_cast<std::uintptr_t>(address));
    };
    if (std::none_of(code.begin(), code.end(), is_inside) ||
        StartsWithAny(std::filesystem::path(module.dlpi_name).filename().string(),
                      {"libcuda.", "libcudart.", "libcupti.", "libc.so", "ld-linux", "libstdc++.",
                       "libgtest", "libgmock", "libasan.", "libtsan."}))
      return true;
    for (int at = 0; at < module.dlpi_phnum; ++at) {
      const auto& part = module.dlpi_phdr[at];
      if (part.p_type == PT_LOAD && (part.p_flags & PF_W) != 0)
        VisitWords(module.dlpi_addr + part.p_vaddr, part.p_memsz, visit);
      if (part.p_type != PT_TLS || module.dlpi_tls_data == nullptr) continue;
      of_thread.push_back({reinterpret_cast<std::uintptr_t>(module.dlpi_tls_data), part.p_memsz});
      VisitWords(of_thread.back().start, part.p_memsz, visit);
    }
    return true;
  });
  return of_thread;
}

// Where that thread has its copy of some of the calling thread's variables. Those of a library that
// was loaded with dlopen are on the heap, far from the thread's pointer, and cannot be found.
HeapObject CopyOfVariables(const HeapObject& own, const ThreadIdentity& thread) {
  constexpr std::uintptr_t kFurthest = 1 << 16;
  const ThreadIdentity self = ThreadIdentity::OfThisThread();
  const std::uintptr_t distance = own.start - self.pointer;  // It wraps where they come before it.
  const bool is_near = std::min(distance, 0 - distance) < kFurthest + own.bytes;
  if (thread.id == self.id || !is_near || tgkill(getpid(), thread.id, 0) != 0) return {0, 0};
  return {thread.pointer + distance, own.bytes};
}

void EraseBlockAt(BlockSizes& blocks, std::uint64_t address) {
  const auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return;
  const auto block = std::prev(after);
  if (address - block->first < block->second) blocks.erase(block);
}

// Through a file, since another thread may delete an object and its pages may be gone.
class ProcessMemory {
 public:
  ProcessMemory() {
    file_.pubsetbuf(nullptr, 0);
    file_.open("/proc/self/mem", std::ios::in | std::ios::binary);
  }

  // Zeros where it cannot be read.
  std::vector<std::uintptr_t> Words(std::uintptr_t start, std::size_t count) {
    std::vector<std::uintptr_t> words(count);
    std::istream reader(&file_);
    reader.seekg(static_cast<std::streamoff>(start));
    reader.read(reinterpret_cast<char*>(words.data()),
                static_cast<std::streamsize>(count * kPointerBytes));
    return words;
  }
  std::uintptr_t Word(std::uintptr_t place) { return Words(place, 1).front(); }

 private:
  std::filebuf file_;
};

// Knows the entries of libstdc++'s maps from a pointer to one word. A struct of the program's may
// have the same words, so only the links of the container show that an object is one.
class MapEntries {
 public:
  explicit MapEntries(ProcessMemory& memory) : memory_(memory) {}

  // A std::unordered_map begins with its buckets, their number and its first entry. The bucket of
  // that entry points back to this third word. An entry has the next one, its key and its value.
  void NotePointer(std::uintptr_t place, const HeapObject& target) {
    if (target.bytes != 3 * kPointerBytes || hashed_.count(target.start) != 0) return;
    const std::vector<std::uintptr_t> table = memory_.Words(place - (2 * kPointerBytes), 2);
    const HeapObject buckets = HeapObjectAt(table[0]);
    if (buckets.bytes == 0 || table[1] == 0) return;
    const std::uintptr_t bucket = memory_.Word(target.start + kPointerBytes) % table[1];
    if (bucket >= buckets.bytes / kPointerBytes ||
        memory_.Word(buckets.start + (bucket * kPointerBytes)) != place)
      return;
    std::uintptr_t entry = target.start;
    while (entry != 0 && hashed_.insert(entry).second) entry = memory_.Word(entry);
  }

  // An entry of a std::map has its colour, its parent, two children, its key and its value. The
  // root's parent has it in the place of a parent.
  bool Has(const HeapObject& object) {
    if (object.bytes != 6 * kPointerBytes) return hashed_.count(object.start) != 0;
    const std::vector<std::uintptr_t> entry = memory_.Words(object.start, 2);
    if (static_cast<std::uint32_t>(entry[0]) > 1) return false;
    const std::vector<std::uintptr_t> links = memory_.Words(entry[1] + kPointerBytes, 3);
    return std::find(links.begin(), links.end(), object.start) != links.end();
  }

 private:
  ProcessMemory& memory_;
  std::unordered_set<std::uintptr_t> hashed_;
};

bool EndsWithBlockAndItsSize(const std::vector<std::uintptr_t>& words, const BlockSizes& blocks) {
  const auto block = words.size() >= 2 ? blocks.find(words[words.size() - 2]) : blocks.end();
  return block != blocks.end() && block->second == words.back();
}

}  // namespace

ThreadIdentity ThreadIdentity::OfThisThread() { return {gettid(), pthread_self()}; }

BlockSizes WithoutStaticOwner(BlockSizes blocks, const std::vector<void*>& code,
                              const std::set<ThreadIdentity>& threads) {
  std::vector<std::pair<std::uintptr_t /*place*/, HeapObject>> pointers;
  const std::vector<HeapObject> of_thread =
      VisitVariables(code, [&](std::uintptr_t place, std::uintptr_t word) {
        EraseBlockAt(blocks, word);
        if (const HeapObject object = HeapObjectAt(word); object.bytes != 0)
          pointers.emplace_back(place, object);
      });

  ProcessMemory memory;
  MapEntries entries(memory);
  std::vector<HeapObject> pending;
  std::unordered_set<std::uintptr_t> reached;
  const auto reach = [&](const HeapObject& object) {
    if (object.bytes != 0 && reached.insert(object.start).second) pending.push_back(object);
  };
  const auto follow = [&](std::uintptr_t place, const HeapObject& object) {
    entries.NotePointer(place, object);
    reach(object);
  };
  for (const auto& [place, object] : pointers) {
    // GoogleTest's variables lead to its tests' parameters and to the results of earlier ones.
    if (!StartsWithAny(SymbolAt(place), {"_ZN7testing", "_ZZN7testing", "libcudart_static"}))
      follow(place, object);
  }
  for (const ThreadIdentity& thread : threads) {
    for (const HeapObject& own : of_thread) reach(CopyOfVariables(own, thread));
  }
  while (!pending.empty() && !blocks.empty()) {
    const HeapObject object = pending.back();
    pending.pop_back();
    std::vector<std::uintptr_t> words = memory.Words(object.start, object.bytes / kPointerBytes);
    if (EndsWithBlockAndItsSize(words, blocks) && entries.Has(object))
      words.resize(words.size() - 2);
    for (std::size_t at = 0; at < words.size(); ++at) {
      EraseBlockAt(blocks, words[at]);
      follow(object.start + (at * kPointerBytes), HeapObjectAt(words[at]));
    }
  }
  return blocks;
}

}  // namespace gpuexpect::detail
