#pragma once

#include <fcntl.h>
#include <gpuexpect/errors.h>
#include <sys/mman.h>

#include <filesystem>
#include <string_view>

#include "support/descriptor.h"

namespace gpuexpect::detail {

// The bytes of a plain file, of which only those that are read take memory. Throws Error.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str());
    size_ = std::filesystem::file_size(path);
    if (size_ > 0) start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start_ == MAP_FAILED) throw Error("cannot read " + path.string());
  }
  ~MappedFile() { munmap(start_, size_); }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace gpuexpect::detail
