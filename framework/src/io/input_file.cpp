#include "io/input_file.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <zlib.h>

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

InputFile::InputFile(const std::filesystem::path& path, std::uint64_t most_bytes)
    : name_(path.string()), most_bytes_(most_bytes) {
  std::error_code not_a_plain_file;
  if (const std::uint64_t size = std::filesystem::file_size(path, not_a_plain_file);
      !not_a_plain_file)
    CheckSize(size);
  file_ = gzopen(path.c_str(), "rbe");
  if (file_ == nullptr) Fail(name_, std::generic_category().message(errno));
  buffer_.resize(kBufferBytes);
}

InputFile::~InputFile() { gzclose(file_); }

void InputFile::CheckSize(std::uint64_t bytes) const {
  if (bytes > most_bytes_)
    Fail(name_, fmt::format("it is larger than the limit of {} MiB", most_bytes_ / kMebibyte));
}

InputFile::int_type InputFile::underflow() {
  const int count = gzread(file_, buffer_.data(), kBufferBytes);
  int error = Z_OK;
  gzerror(file_, &error);
  if (error == Z_ERRNO) Fail(name_, std::generic_category().message(errno));
  if (error != Z_OK)
    Fail(name_, error == Z_BUF_ERROR ? "its gzip data is cut short" : "its gzip data is damaged");
  if (count <= 0) return traits_type::eof();
  const auto unpacked = static_cast<std::uint64_t>(gztell(file_));
  CheckSize(unpacked);
  // A pipe has no offset, and so only the limit above.
  if (const auto packed = gzoffset(file_);
      unpacked > kSmallFile && packed >= 0 &&
      unpacked / kMostExpansion > static_cast<std::uint64_t>(packed))
    Fail(name_,
         fmt::format("its gzip data unpacks to more than {} times its size", kMostExpansion));
  setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
  return traits_type::to_int_type(buffer_.front());
}

}  // namespace gpuexpect::detail
