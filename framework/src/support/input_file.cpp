#include "support/input_file.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace gpuexpect::detail {
namespace {

constexpr unsigned kBufferBytes = 1U << 16U;

// Real traces unpack to under 40 times their size.
constexpr std::uint64_t kMostExpansion = 200;
constexpr std::uint64_t kSmallFile = 16 * kMebibyte;

[[noreturn]] void Fail(const std::string& name, const std::string& cause) {
  throw Error(fmt::format("cannot read {}: {}", name, cause));
}

}  // namespace

void FailForLackOfMemory(const std::filesystem::path& path) {
  Fail(path.string(), "out of memory");
}

InputFile::InputFile(const std::filesystem::path& path, std::uint64_t most_bytes)
    : name_(path.string()), most_bytes_(most_bytes) {
  std::error_code not_a_plain_file;
  const std::uint64_t size = std::filesystem::file_size(path, not_a_plain_file);
  if (!not_a_plain_file) size_ = size;
  CheckSize(size_);
  file_ = gzopen(path.c_str(), "rbe");
  if (file_ == nullptr) Fail(name_, std::generic_category().message(errno));
}

InputFile::~InputFile() { gzclose(file_); }

void InputFile::Rewind(std::uint64_t most_bytes) {
  most_bytes_ = most_bytes;
  CheckSize(size_);
  StopKeeping();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + buffer_.size());
}

void InputFile::CheckSize(std::uint64_t bytes) const {
  if (bytes > most_bytes_)
    Fail(name_, fmt::format("it is larger than the limit of {} MiB", most_bytes_ / kMebibyte));
}

InputFile::int_type InputFile::underflow() {
  const std::size_t kept = keeping_ ? buffer_.size() : 0;
  buffer_.resize(kept + kBufferBytes);
  const int count = gzread(file_, buffer_.data() + kept, kBufferBytes);
  buffer_.resize(kept + static_cast<std::size_t>(std::max(count, 0)));
  setg(buffer_.data(), buffer_.data() + kept, buffer_.data() + buffer_.size());
  int error = Z_OK;
  gzerror(file_, &error);
  if (error == Z_MEM_ERROR) throw std::bad_alloc();
  if (error == Z_ERRNO) Fail(name_, std::generic_category().message(errno));
  if (error != Z_OK)
    Fail(name_, error == Z_BUF_ERROR ? "its gzip data is cut short" : "its gzip data is damaged");
  if (count <= 0) return traits_type::eof();
  const auto unpacked = static_cast<std::uint64_t>(gztell(file_));
  CheckSize(unpacked);
  if (progress_.IsDue()) {
    progress_.Show(
        size_ != 0
            ? fmt::format("reading, {}%", 100 * static_cast<std::uint64_t>(gzoffset(file_)) / size_)
            : fmt::format("reading, {} MiB", unpacked / kMebibyte));
  }
  // A pipe has no offset, and so only the limit above.
  if (const auto packed = gzoffset(file_);
      unpacked > kSmallFile && packed >= 0 &&
      unpacked / kMostExpansion > static_cast<std::uint64_t>(packed))
    Fail(name_,
         fmt::format("its gzip data unpacks to more than {} times its size", kMostExpansion));
  return traits_type::to_int_type(*gptr());
}

}  // namespace gpuexpect::detail
