// Preloaded into every program that is recorded. exec runs no exit handler, so this is the only
// chance to save the trace of the program that it replaces. The C library's forms of exec do not
// call each other through the loader, so each is here.
#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstddef>

#include "processes/exec_hooks.h"
#include "support/real_function.h"

namespace {

using gpuexpect::detail::ExecHooks;

std::atomic<const ExecHooks*> exec_hooks = nullptr;

// A caller that searches the PATH itself tries many files that do not exist, and saving takes long.
template <typename Exec>
int SavingFirst(Exec exec, const char* path = nullptr) {
  const ExecHooks* hooks = exec_hooks;
  if (hooks == nullptr || (path != nullptr && access(path, F_OK) != 0 && errno == ENOENT))
    return exec();
  hooks->before();
  const int result = exec();
  const int error = errno;
  hooks->after_failure();
  errno = error;
  return result;
}

// Gives `exec` the arguments as an array, and leaves `rest` after their null. It must not allocate.
template <typename Exec>
int WithArray(const char* first, std::va_list& rest, Exec exec) {
  std::size_t count = 1;
  std::va_list ahead;
  va_copy(ahead, rest);
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t at = 1; at < count; ++at) words[at] = va_arg(rest, char*);
  return exec(words);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void gpuexpect_set_exec_hooks(const ExecHooks* hooks) { exec_hooks = hooks; }

int execve(const char* path, char* const* words, char* const* variables) noexcept {
  return SavingFirst([&] { return GPUEXPECT_REAL(execve)(path, words, variables); }, path);
}

int execvpe(const char* name, char* const* words, char* const* variables) noexcept {
  return SavingFirst([&] { return GPUEXPECT_REAL(execvpe)(name, words, variables); });
}

int fexecve(int file, char* const* words, char* const* variables) noexcept {
  return SavingFirst([&] { return GPUEXPECT_REAL(fexecve)(file, words, variables); });
}

// Before version 2.34, the C library has none.
int execveat(int folder, const char* path, char* const* words, char* const* variables,
             int flags) noexcept {
  return SavingFirst([&] {
    return static_cast<int>(syscall(SYS_execveat, folder, path, words, variables, flags));
  });
}

int execv(const char* path, char* const* words) noexcept { return execve(path, words, environ); }

int execvp(const char* name, char* const* words) noexcept { return execvpe(name, words, environ); }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a declarator and an expression.
#define GPUEXPECT_LIST_FORM(function, call)                                        \
  int function(const char* program, const char* first, ...) noexcept {             \
    std::va_list rest;                                                             \
    va_start(rest, first);                                                         \
    const int result = WithArray(first, rest, [&](char** words) { return call; }); \
    va_end(rest);                                                                  \
    return result;                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

GPUEXPECT_LIST_FORM(execl, execv(program, words))
GPUEXPECT_LIST_FORM(execlp, execvp(program, words))
GPUEXPECT_LIST_FORM(execle, execve(program, words, va_arg(rest, char* const*)))

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
