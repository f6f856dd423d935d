#include "capture/host/heap_reader.h"

#include <algorithm>
#include <ios>
#include <sstream>
#include <string>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((weak)) int __sanitizer_get_ownership(const volatile void* start);
extern "C" __attribute__((weak)) std::size_t __sanitizer_get_allocated_size(
    const volatile void* start);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gpuexpect::detail {
namespace {

constexpr std::uintptr_t kHeapWord = sizeof(std::uintptr_t);
constexpr std::uintptr_t kHeapPage = 4096;
// A larger object is an array of data. A table of blocks has entries within this much too.
constexpr std::uintptr_t kMostBytesRead = 1 << 20;

}  // namespace

HeapReader::HeapReader() {
  memory_.rdbuf()->pubsetbuf(nullptr, 0);
  memory_.open("/proc/self/mem", std::ios::binary);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string access;
    std::string skipped;
    std::string name;
    fields >> std::hex >> start >> dash >> end >> access >> skipped >> skipped >> skipped >> name;
    if (access == "rw-p" && (name.empty() || name == "[heap]" || name.rfind("[anon:", 0) == 0))
      regions_.emplace_back(end, start);
  }
}

bool HeapReader::MayHold(std::uintptr_t address) const {
  if (address % kHeapWord != 0 || regions_.empty() || address < regions_.front().second)
    return false;
  const auto region = std::partition_point(regions_.begin(), regions_.end(),
                                           [&](const auto& one) { return one.first <= address; });
  return region != regions_.end() && region->second <= address;
}

std::uintptr_t HeapReader::WordAt(std::uintptr_t address) {
  const auto [page, added] = pages_.try_emplace(address / kHeapPage, kHeapPage / kHeapWord);
  if (added && MayHold(address)) {
    memory_.clear();
    memory_.seekg(static_cast<std::streamoff>(page->first * kHeapPage));
    memory_.read(reinterpret_cast<char*>(page->second.data()), kHeapPage);
  }
  return page->second[address % kHeapPage / kHeapWord];
}

std::uintptr_t HeapReader::SizeAt(std::uintptr_t start) {
  if (&__sanitizer_get_ownership != nullptr) {
    const void* object = reinterpret_cast<const void*>(start);  // NOLINT(performance-no-int-to-ptr)
    return __sanitizer_get_ownership(object) != 0 ? __sanitizer_get_allocated_size(object) : 0;
  }
  // The word before an object has the size of its chunk, and these flags.
  constexpr std::uintptr_t kPreviousIsInUse = 1;
  constexpr std::uintptr_t kIsMapped = 2;
  constexpr std::uintptr_t kFlags = 7;
  constexpr std::uintptr_t kAlignment = 2 * kHeapWord;
  const std::uintptr_t header = WordAt(start - kHeapWord);
  const std::uintptr_t size = header & ~kFlags;
  if (size < 2 * kAlignment || size % kAlignment != 0 ||
      !MayHold(start + size - kAlignment - kHeapWord))
    return 0;
  if ((header & kIsMapped) != 0)
    return (start - kAlignment + size) % kHeapPage == 0 ? size - kAlignment : 0;
  const std::uintptr_t next = WordAt(start + size - kHeapWord);
  return (next & (kPreviousIsInUse | kIsMapped | kHeapWord)) == kPreviousIsInUse ? size - kHeapWord
                                                                                 : 0;
}

std::optional<HeapReader::Object> HeapReader::ObjectAt(std::uintptr_t address) {
  if (!MayHold(address)) return std::nullopt;
  // new[] may put a count before the elements.
  const std::uintptr_t start = address - (address % (2 * kHeapWord));
  const std::uintptr_t bytes = SizeAt(start);
  return bytes != 0 ? std::optional(Object{start, bytes}) : std::nullopt;
}

std::vector<std::uintptr_t> HeapReader::WordsOf(const Object& object) {
  std::vector<std::uintptr_t> words;
  for (std::uintptr_t at = 0; at + kHeapWord <= std::min(object.bytes, kMostBytesRead);
       at += kHeapWord) {
    if (const std::uintptr_t word = WordAt(object.start + at)) words.push_back(word);
  }
  return words;
}

}  // namespace gpuexpect::detail
