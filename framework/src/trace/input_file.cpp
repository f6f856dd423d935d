#include "trace/input_file.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>

namespace gpuexpect::detail {
namespace {

constexpr unsigned kBufferBytes = 1U << 16U;

[[noreturn]] void Fail(const std::string& name, const std::string& cause) {
  throw Error(fmt::format("cannot read {}: {}", name, cause));
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.string()), file_(gzopen(path.c_str(), "rbe")) {
  if (file_ == nullptr) Fail(name_, std::generic_category().message(errno));
  buffer_.resize(kBufferBytes);
}

InputFile::~InputFile() { gzclose(file_); }

InputFile::int_type InputFile::underflow() {
  const int count = gzread(file_, buffer_.data(), kBufferBytes);
  int error = Z_OK;
  gzerror(file_, &error);
  if (error == Z_ERRNO) Fail(name_, std::generic_category().message(errno));
  if (error != Z_OK)
    Fail(name_, error == Z_BUF_ERROR ? "its gzip data is cut short" : "its gzip data is damaged");
  if (count <= 0) return traits_type::eof();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
  return traits_type::to_int_type(buffer_.front());
}

}  // namespace gpuexpect::detail
