// The C library's functions that hand the operating system a path or a structure. Programs rarely
// keep those in pinned or managed memory, so nothing is done until a call fails for that reason.
#include <cerrno>
#include <climits>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "capture/access/preloaded/preloaded.h"

namespace gpuexpect::preloaded {
namespace {

// On x86-64, these registers hold all the arguments and the result of each such function.
using Word = std::uintptr_t;
using AnyFunction = Word(Word, Word, Word, Word, Word, Word);

// None of the functions has had an effect when it fails with EFAULT.
template <typename... Words>
Word CallOnOpenPages(const char* name, AnyFunction* real, Words... arguments) {
  const HostHooks* watch = Watch();
  if (watch == nullptr) return real(arguments...);
  const int earlier_error = std::exchange(errno, 0);
  Word result = real(arguments...);
  if (errno == EFAULT) {
    for (const Word argument : {arguments...}) watch->give_up(argument, PATH_MAX, name);
    errno = 0;
    result = real(arguments...);
  }
  if (errno == 0) errno = earlier_error;
  return result;
}

}  // namespace

// It has another name in C++, where a header may have declared the function with its own types.
#define GPUEXPECT_RETRIED(function)                                                              \
  AnyFunction retried_##function __asm__(#function);                                             \
  Word retried_##function(Word a, Word b, Word c, Word d, Word e, Word f) {                      \
    return CallOnOpenPages(#function, GPUEXPECT_REAL_AS(#function, AnyFunction*), a, b, c, d, e, \
                           f);                                                                   \
  }

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
// clang-format off
GPUEXPECT_RETRIED(__open64_2) GPUEXPECT_RETRIED(__open_2) GPUEXPECT_RETRIED(__openat64_2)
GPUEXPECT_RETRIED(__openat_2) GPUEXPECT_RETRIED(access) GPUEXPECT_RETRIED(bind)
GPUEXPECT_RETRIED(chdir) GPUEXPECT_RETRIED(chmod) GPUEXPECT_RETRIED(chown)
GPUEXPECT_RETRIED(connect) GPUEXPECT_RETRIED(creat) GPUEXPECT_RETRIED(creat64)
GPUEXPECT_RETRIED(epoll_ctl) GPUEXPECT_RETRIED(epoll_pwait) GPUEXPECT_RETRIED(epoll_wait)
GPUEXPECT_RETRIED(faccessat) GPUEXPECT_RETRIED(fchmodat) GPUEXPECT_RETRIED(fcntl)
GPUEXPECT_RETRIED(fcntl64) GPUEXPECT_RETRIED(fopen) GPUEXPECT_RETRIED(fopen64)
GPUEXPECT_RETRIED(fstat) GPUEXPECT_RETRIED(fstat64) GPUEXPECT_RETRIED(fstatat)
GPUEXPECT_RETRIED(fstatat64) GPUEXPECT_RETRIED(fstatfs) GPUEXPECT_RETRIED(fstatfs64)
GPUEXPECT_RETRIED(futimens) GPUEXPECT_RETRIED(getpeername) GPUEXPECT_RETRIED(getrusage)
GPUEXPECT_RETRIED(getsockname) GPUEXPECT_RETRIED(getsockopt) GPUEXPECT_RETRIED(inotify_add_watch)
GPUEXPECT_RETRIED(ioctl) GPUEXPECT_RETRIED(link) GPUEXPECT_RETRIED(linkat) GPUEXPECT_RETRIED(lstat)
GPUEXPECT_RETRIED(lstat64) GPUEXPECT_RETRIED(memfd_create) GPUEXPECT_RETRIED(mkdir)
GPUEXPECT_RETRIED(mkdirat) GPUEXPECT_RETRIED(mkfifo) GPUEXPECT_RETRIED(open)
GPUEXPECT_RETRIED(open64) GPUEXPECT_RETRIED(openat) GPUEXPECT_RETRIED(openat64)
GPUEXPECT_RETRIED(opendir) GPUEXPECT_RETRIED(pathconf) GPUEXPECT_RETRIED(pipe)
GPUEXPECT_RETRIED(pipe2) GPUEXPECT_RETRIED(poll) GPUEXPECT_RETRIED(ppoll) GPUEXPECT_RETRIED(pselect)
GPUEXPECT_RETRIED(remove) GPUEXPECT_RETRIED(rename) GPUEXPECT_RETRIED(renameat)
GPUEXPECT_RETRIED(rmdir) GPUEXPECT_RETRIED(scandir) GPUEXPECT_RETRIED(scandir64)
GPUEXPECT_RETRIED(select) GPUEXPECT_RETRIED(sendfile) GPUEXPECT_RETRIED(sendfile64)
GPUEXPECT_RETRIED(setsockopt) GPUEXPECT_RETRIED(socketpair) GPUEXPECT_RETRIED(stat)
GPUEXPECT_RETRIED(stat64) GPUEXPECT_RETRIED(statfs) GPUEXPECT_RETRIED(statfs64)
GPUEXPECT_RETRIED(statvfs) GPUEXPECT_RETRIED(statvfs64) GPUEXPECT_RETRIED(statx)
GPUEXPECT_RETRIED(symlink) GPUEXPECT_RETRIED(symlinkat) GPUEXPECT_RETRIED(sysinfo)
GPUEXPECT_RETRIED(truncate) GPUEXPECT_RETRIED(truncate64) GPUEXPECT_RETRIED(uname)
GPUEXPECT_RETRIED(unlink) GPUEXPECT_RETRIED(unlinkat) GPUEXPECT_RETRIED(utimensat)
// clang-format on
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
