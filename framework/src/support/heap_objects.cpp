// For each 16 bytes of the heap, a table has the words of the object that starts there. It is made
// for 1 GiB of addresses at a time, and only the pages that are written take memory.
#include "support/heap_objects.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

using WordCount = std::atomic<std::uint16_t>;

constexpr std::uintptr_t kWordBytes = 8;
constexpr std::uintptr_t kObjectAlignment = 16;
constexpr std::uintptr_t kRegionBytes = std::uintptr_t{1} << 30;
constexpr std::size_t kTableBytes = kRegionBytes / kObjectAlignment * sizeof(WordCount);

std::array<std::atomic<WordCount*>, (std::uintptr_t{1} << 48) / kRegionBytes> heap_tables;

// Null if its region has no table.
WordCount* WordCountAt(std::uintptr_t address) {
  if (address / kRegionBytes >= heap_tables.size()) return nullptr;
  WordCount* table = heap_tables[address / kRegionBytes].load(std::memory_order_acquire);
  return table != nullptr ? table + (address % kRegionBytes / kObjectAlignment) : nullptr;
}

void AddTableFor(std::uintptr_t address) {
  if (address / kRegionBytes >= heap_tables.size()) return;
  void* table = mmap(nullptr, kTableBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  WordCount* none = nullptr;
  if (table != MAP_FAILED && !heap_tables[address / kRegionBytes].compare_exchange_strong(
                                 none, static_cast<WordCount*>(table)))
    munmap(table, kTableBytes);
}

}  // namespace

void NoteNew(const void* object, std::size_t bytes, const void* caller) noexcept {
  if (IsInThisLibrary(caller)) return;
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  if (WordCountAt(address) == nullptr) AddTableFor(address);
  const std::size_t words =
      std::min<std::size_t>(((address % kObjectAlignment) + bytes) / kWordBytes,
                            std::numeric_limits<std::uint16_t>::max());
  if (WordCount* count = WordCountAt(address))
    count->store(static_cast<std::uint16_t>(words), std::memory_order_relaxed);
}

void NoteDelete(const void* object) noexcept {
  // Writing would give the table a page even where nothing was noted.
  WordCount* count = WordCountAt(reinterpret_cast<std::uintptr_t>(object));
  if (count != nullptr && count->load(std::memory_order_relaxed) != 0)
    count->store(0, std::memory_order_relaxed);
}

HeapObject HeapObjectAt(std::uintptr_t address) noexcept {
  // A pointer to a second base class, or to the elements of new[], is not to the object's start.
  constexpr std::uintptr_t kFurthestInside = 1024;
  for (std::uintptr_t inside = address % kObjectAlignment; inside < kFurthestInside;
       inside += kObjectAlignment) {
    const WordCount* count = WordCountAt(address - inside);
    if (count == nullptr) break;
    const std::size_t bytes = count->load(std::memory_order_relaxed) * kWordBytes;
    if (bytes > inside) return {address - inside, bytes};
    if (bytes != 0) break;
  }
  return {0, 0};
}

}  // namespace gpuexpect::detail
