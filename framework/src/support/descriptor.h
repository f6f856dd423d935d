#pragma once

#include <fcntl.h>
#include <gpuexpect/errors.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace gpuexpect::detail {

// Owns a file descriptor that closes on exec. It is never 0, 1 or 2, even if one of those is
// closed, so it can be handed to a child beside that child's standard streams.
class Descriptor {
 public:
  // Takes the result of a call such as open. Throws Error, with errno, if that has failed.
  Descriptor(int opened, const std::string& what)
      : number_(opened < 0 ? opened : fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    const int error = errno;
    if (opened >= 0) close(opened);
    if (number_ < 0)
      throw Error("cannot open " + what + ": " + std::generic_category().message(error));
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

}  // namespace gpuexpect::detail
