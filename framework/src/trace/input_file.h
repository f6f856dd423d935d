#pragma once

#include <filesystem>
#include <streambuf>
#include <string>
#include <vector>

struct gzFile_s;

namespace gpuexpect::detail {

// A file's contents, unpacked if it is gzipped. Opening and reading throw Error.
class InputFile : public std::streambuf {
 public:
  explicit InputFile(const std::filesystem::path& path);
  ~InputFile() override;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

 private:
  int_type underflow() override;

  std::string name_;
  gzFile_s* file_;
  std::vector<char> buffer_;
};

}  // namespace gpuexpect::detail
