#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace gpuexpect::detail {

class ScratchFolder {
 public:
  // Its name begins with the prefix.
  explicit ScratchFolder(const std::string& prefix = "gpuexpect-") {
    std::string pattern = std::filesystem::temp_directory_path() / (prefix + "XXXXXX");
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + pattern);
    path_ = pattern;
  }
  ~ScratchFolder() {
    std::error_code left_behind;
    if (getpid() == process_) std::filesystem::remove_all(path_, left_behind);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  pid_t process_ = getpid();  // A forked child that exits leaves its parent's folder alone.
};

}  // namespace gpuexpect::detail
