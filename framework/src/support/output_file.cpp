#include "support/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <fstream>
#include <system_error>

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

void Write(const fs::path& path, std::string_view text, std::ios::openmode mode) {
  std::ofstream file(path, std::ios::binary | mode);
  file << text;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category());
}

void Replace(const fs::path& target, std::string_view text,
             const std::function<void(const fs::path&)>& read_back) {
  fs::create_directories(target.parent_path());
  const fs::path draft = target.parent_path() / fmt::format(".gpuexpect-{}.tmp", gettid());
  try {
    Write(draft, text, std::ios::trunc);
    if (read_back) read_back(draft);
    if (fs::is_regular_file(target)) fs::permissions(draft, fs::status(target).permissions());
    fs::rename(draft, target);
  } catch (...) {
    std::error_code never_made;
    fs::remove(draft, never_made);
    throw;
  }
}

// Such as /dev/stdout, which may lead to a plain file that the shell has open.
bool NamesDescriptor(fs::path path) {
  std::error_code no_link;
  for (int links = 0; links < _POSIX_SYMLOOP_MAX && fs::is_symlink(path, no_link); ++links) {
    const fs::path folder = fs::weakly_canonical(fs::absolute(path).parent_path(), no_link);
    if (fs::equivalent(folder, "/proc/self/fd", no_link)) return true;
    path = folder / fs::read_symlink(path, no_link);
  }
  return false;
}

}  // namespace

fs::path WriteTarget(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  // That stops at a link to a missing file, and fails on a loop of links.
  for (std::error_code no_link; !error && fs::is_symlink(target, no_link);)
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target), error);
  if (error) throw Error(fmt::format("cannot write {}: {}", path.string(), error.message()));
  return target;
}

bool IsWrittenThrough(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || NamesDescriptor(path);
}

// The lock is on the folder that the file is really in, because the file is replaced. If the folder
// cannot be made, saving says why.
ChangeLock::ChangeLock(const fs::path& path) {
  const fs::path folder = WriteTarget(path).parent_path();
  std::error_code reported_on_saving;
  fs::create_directories(folder, reported_on_saving);
  folder_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder_ >= 0) flock(folder_, LOCK_EX);
}

ChangeLock::~ChangeLock() {
  if (folder_ >= 0) close(folder_);
}

void AppendToFile(const fs::path& path, std::string_view text) try {
  // A file that was removed meanwhile must not come back without its beginning.
  Write(path, text, std::ios::in | std::ios::ate);
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot write {}: {}", path.string(), error.code().message()));
}

void WriteWholeFile(const fs::path& path, std::string_view text,
                    const std::function<void(const fs::path&)>& read_back) {
  const bool through = IsWrittenThrough(path);
  const fs::path target = through ? path : WriteTarget(path);
  try {
    through ? Write(target, text, std::ios::app) : Replace(target, text, read_back);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot write {}: {}", path.string(), error.code().message()));
  } catch (const Error& error) {
    throw Error(fmt::format("cannot write {}, because it could not be read back: {}", path.string(),
                            error.what()));
  }
}

}  // namespace gpuexpect::detail
