#pragma once

#include <cstdint>
#include <filesystem>
#include <new>
#include <streambuf>
#include <string>
#include <vector>

#include "support/progress.h"

struct gzFile_s;

namespace gpuexpect::detail {

// docs/limits.md states these limits.
inline constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t kLargestBaseline = 64 * kMebibyte;
inline constexpr std::uint64_t kLargestCodeBaseline = 1024 * kMebibyte;
inline constexpr std::uint64_t kLargestTrace = 4096 * kMebibyte;
inline constexpr std::uint64_t kLargestImport = 65536 * kMebibyte;
inline constexpr std::size_t kDeepestNesting = 64;

// Throws Error. Whatever reads a whole file ends with a handler of std::bad_alloc that calls this,
// by when all that was read has been freed.
[[noreturn]] void FailForLackOfMemory(const std::filesystem::path& path);

// A file's contents, unpacked if it is gzipped. Opening and reading throw Error, also past
// `most_bytes` or where the data unpacks as no real file does.
class InputFile : public std::streambuf {
 public:
  InputFile(const std::filesystem::path& path, std::uint64_t most_bytes);
  ~InputFile() override;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }

  // Starts again from the first byte, once, and with a new limit. It works on a pipe too, because
  // what was read is kept until this or StopKeeping is called.
  void Rewind(std::uint64_t most_bytes);
  void StopKeeping() { keeping_ = false; }

 private:
  int_type underflow() override;
  void CheckSize(std::uint64_t bytes) const;

  std::string name_;
  std::uint64_t most_bytes_;
  gzFile_s* file_ = nullptr;
  std::vector<char> buffer_;
  std::uint64_t size_ = 0;  // If it is a plain file.
  bool keeping_ = true;
  Progress progress_;
};

}  // namespace gpuexpect::detail
