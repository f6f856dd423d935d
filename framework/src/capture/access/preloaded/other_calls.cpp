// The C library's functions that hand the operating system a path or a structure. Programs rarely
// keep those in pinned or managed memory, so the watch just gives up on a block that holds one.
#include <cerrno>
#include <climits>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "capture/access/preloaded/loans.h"

namespace gpuexpect::preloaded {
namespace {

// On x86-64, these registers hold all the arguments and the result of each such function.
using Word = std::uintptr_t;
using AnyFunction = Word(Word, Word, Word, Word, Word, Word);

// A function that has had no effect when it fails with EFAULT is just called again.
template <typename... Words>
Word Retried(const char* name, AnyFunction* real, bool takes_lists, Words... arguments) {
  const HostHooks* watch = Watch();
  if (watch == nullptr) return real(arguments...);
  const int earlier_error = std::exchange(errno, 0);
  Word result = real(arguments...);
  if (errno == EFAULT) {
    for (const Word argument : {arguments...}) watch->give_up(argument, PATH_MAX, name);
    if (takes_lists) watch->give_up(0, SIZE_MAX, name);  // Their strings may be anywhere.
    errno = 0;
    result = real(arguments...);
  }
  if (errno == 0) errno = earlier_error;
  return result;
}

// Any other has its pages opened first. `pointers` are the arguments that it reads or fills in.
void OpenFirst(const char* name, std::initializer_list<Word> pointers) {
  constexpr std::size_t kLargestStructure = 256;
  for (const Word pointer : pointers) {
    if (IsWatched(pointer, kLargestStructure)) Watch()->give_up(pointer, kLargestStructure, name);
  }
}

}  // namespace

// It has another name in C++, where a header may have declared the function with its own types.
#define GPUEXPECT_WRAPPER(function)                  \
  AnyFunction wrapped_##function __asm__(#function); \
  Word wrapped_##function(Word a, Word b, Word c, Word d, Word e, Word f)
#define GPUEXPECT_RETRIED_AS(function, takes_lists)                                                \
  GPUEXPECT_WRAPPER(function) {                                                                    \
    return Retried(#function, GPUEXPECT_REAL_AS(#function, AnyFunction*), takes_lists, a, b, c, d, \
                   e, f);                                                                          \
  }
#define GPUEXPECT_RETRIED(function) GPUEXPECT_RETRIED_AS(function, false)
#define GPUEXPECT_STARTS_A_PROGRAM(function) GPUEXPECT_RETRIED_AS(function, true)
#define GPUEXPECT_OPENED_FIRST(function, ...)                            \
  GPUEXPECT_WRAPPER(function) {                                          \
    OpenFirst(#function, {__VA_ARGS__});                                 \
    return GPUEXPECT_REAL_AS(#function, AnyFunction*)(a, b, c, d, e, f); \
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

GPUEXPECT_STARTS_A_PROGRAM(execve) GPUEXPECT_STARTS_A_PROGRAM(execvpe)
GPUEXPECT_STARTS_A_PROGRAM(fexecve) GPUEXPECT_STARTS_A_PROGRAM(posix_spawn)
GPUEXPECT_STARTS_A_PROGRAM(posix_spawnp)

GPUEXPECT_OPENED_FIRST(accept, b, c) GPUEXPECT_OPENED_FIRST(accept4, b, c)
GPUEXPECT_OPENED_FIRST(popen, a) GPUEXPECT_OPENED_FIRST(system, a) GPUEXPECT_OPENED_FIRST(wait, a)
GPUEXPECT_OPENED_FIRST(wait4, b, d) GPUEXPECT_OPENED_FIRST(waitid, c)
GPUEXPECT_OPENED_FIRST(waitpid, b)
// clang-format on
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
