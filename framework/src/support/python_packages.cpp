#include "support/python_packages.h"

#include <mutex>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

struct Packages {
  std::mutex mutex;
  std::vector<std::string> folders;
};

Packages& ThePackages() {
  static Packages& packages = *new Packages();  // A program's trace is made at exit.
  return packages;
}

std::size_t StartOfPackageName(const std::string& folder) {
  return folder.rfind('/', folder.size() - 2) + 1;
}

}  // namespace

void SetPackagesUnderTest(const std::vector<std::string>& folders) {
  const std::scoped_lock lock(ThePackages().mutex);
  ThePackages().folders = folders;
}

std::optional<std::string> PathInPackage(const std::string& file) {
  const std::scoped_lock lock(ThePackages().mutex);
  for (const std::string& folder : ThePackages().folders) {
    if (StartsWith(file, folder)) return file.substr(StartOfPackageName(folder));
  }
  return std::nullopt;
}

std::filesystem::path FileOnDisk(const std::string& file_of_frame) {
  const std::scoped_lock lock(ThePackages().mutex);
  for (const std::string& folder : ThePackages().folders) {
    std::string file = folder.substr(0, StartOfPackageName(folder)) + file_of_frame;
    std::error_code absent;  // A namespace package has several folders.
    if (StartsWith(file, folder) && std::filesystem::exists(file, absent)) return file;
  }
  return file_of_frame;
}

}  // namespace gpuexpect::detail
