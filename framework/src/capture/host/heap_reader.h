// Reads the objects on this process's heap, while other threads may be freeing them.
#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpuexpect::detail {

// It knows glibc's malloc and AddressSanitizer's. Each page is read once.
class HeapReader {
 public:
  struct Object {
    std::uintptr_t start = 0;
    std::uintptr_t bytes = 0;
  };

  HeapReader();

  // Quickly rules out most words that are no address on the heap.
  [[nodiscard]] bool MayHold(std::uintptr_t address) const;
  // The object that `new`, `new[]` or malloc has returned that address for.
  std::optional<Object> ObjectAt(std::uintptr_t address);
  std::vector<std::uintptr_t> WordsOf(const Object& object);

 private:
  std::uintptr_t WordAt(std::uintptr_t address);  // 0 if it cannot be read.
  std::uintptr_t SizeAt(std::uintptr_t start);    // 0 if no object starts there.

  std::vector<std::pair<std::uintptr_t /*end*/, std::uintptr_t /*start*/>> regions_;
  std::ifstream memory_;
  std::unordered_map<std::uintptr_t, std::vector<std::uintptr_t>> pages_;
};

}  // namespace gpuexpect::detail
