#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace gpuexpect::detail {

// Where writing to `path` ends up: absolute, and past every link, even one to a missing file.
std::filesystem::path WriteTarget(const std::filesystem::path& path);

// Whether it is a device or a pipe, which takes what is written and cannot be replaced.
bool IsWrittenThrough(const std::filesystem::path& path);

// Leaves either the old plain file or the new one, and creates missing folders. Throws Error, also
// if `read_back` throws it for a draft of the file.
void WriteWholeFile(const std::filesystem::path& path, std::string_view text,
                    const std::function<void(const std::filesystem::path&)>& read_back = nullptr);

// Throws Error, and may then have written some of it.
void AppendToFile(const std::filesystem::path& path, std::string_view text);

// While it lives, no other process has one for that file. Take it before reading what is to change.
class ChangeLock {
 public:
  explicit ChangeLock(const std::filesystem::path& path);
  ~ChangeLock();
  ChangeLock(const ChangeLock&) = delete;
  ChangeLock& operator=(const ChangeLock&) = delete;

 private:
  int folder_ = -1;
};

}  // namespace gpuexpect::detail
