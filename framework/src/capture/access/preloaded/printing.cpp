// printf and its relatives hand a long string argument straight to the operating system, which
// fails on a protected page. So the text is first made in memory, where reading it faults like any
// code.
#undef _FORTIFY_SOURCE
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <vector>

#include "capture/access/preloaded/preloaded.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
// What _FORTIFY_SOURCE turns the plain ones into. With `checks` of 0, they act like those.
extern "C" {
int __vsnprintf_chk(char* text, std::size_t most, int checks, std::size_t room, const char* format,
                    std::va_list values) noexcept;
int __vfprintf_chk(FILE* file, int checks, const char* format, std::va_list values);
int __vdprintf_chk(int fd, int checks, const char* format, std::va_list values);
}

namespace gpuexpect::preloaded {
namespace {

// `put` is given the text and its length, and returns whether it has written all of it. A short
// text allocates nothing, since programs do print from signal handlers.
template <typename Put>
int PrintThroughMemory(int checks, const char* format, std::va_list values, Put put) {
  std::array<char, 1024> line{};
  std::va_list copy;
  va_copy(copy, values);
  const int length = __vsnprintf_chk(line.data(), line.size(), checks, line.size(), format, copy);
  va_end(copy);
  if (length < 0) return length;
  const auto bytes = static_cast<std::size_t>(length);
  if (bytes < line.size()) return put(line.data(), bytes) ? length : -1;
  std::vector<char> text(bytes + 1);
  __vsnprintf_chk(text.data(), text.size(), checks, text.size(), format, values);
  return put(text.data(), bytes) ? length : -1;
}

int Print(FILE* file, int checks, const char* format, std::va_list values) {
  if (Watch() == nullptr) return GPUEXPECT_REAL(__vfprintf_chk)(file, checks, format, values);
  return PrintThroughMemory(checks, format, values, [&](const char* text, std::size_t length) {
    return std::fwrite(text, 1, length, file) == length;
  });
}

int Print(int fd, int checks, const char* format, std::va_list values) {
  if (Watch() == nullptr) return GPUEXPECT_REAL(__vdprintf_chk)(fd, checks, format, values);
  return PrintThroughMemory(checks, format, values, [&](const char* text, std::size_t length) {
    for (std::size_t done = 0; done < length;) {
      const ssize_t written = write(fd, text + done, length - done);
      if (written < 0) return false;
      done += static_cast<std::size_t>(written);
    }
    return true;
  });
}

}  // namespace

// The two forms of a function: with its values in a list, and after the format.
#define GPUEXPECT_PRINTS(with_list, function, destination, checks, ...) \
  int with_list(__VA_ARGS__, std::va_list values) {                     \
    return Print(destination, checks, format, values);                  \
  }                                                                     \
  int function(__VA_ARGS__, ...) {                                      \
    std::va_list values;                                                \
    va_start(values, format);                                           \
    const int length = Print(destination, checks, format, values);      \
    va_end(values);                                                     \
    return length;                                                      \
  }

extern "C" {
// In optimized code, the C library's header has a definition under the function's own name.
int plain_vprintf(const char* format, std::va_list values) __asm__("vprintf");

// clang-format off
GPUEXPECT_PRINTS(plain_vprintf, printf, stdout, 0, const char* format)
GPUEXPECT_PRINTS(vfprintf, fprintf, file, 0, FILE* file, const char* format)
GPUEXPECT_PRINTS(vdprintf, dprintf, fd, 0, int fd, const char* format)
GPUEXPECT_PRINTS(__vprintf_chk, __printf_chk, stdout, checks, int checks, const char* format)
GPUEXPECT_PRINTS(__vfprintf_chk, __fprintf_chk, file, checks, FILE* file, int checks, const char* format)
GPUEXPECT_PRINTS(__vdprintf_chk, __dprintf_chk, fd, checks, int fd, int checks, const char* format)
// clang-format on
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
