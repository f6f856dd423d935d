// `gpuexpect races` preloads this into the program. It stands between the program and the C
// library, so that the program does not notice the pages that HostWatch protects: its handlers for
// SIGSEGV and SIGTRAP get only its own signals, and its system calls can use any buffer. It also
// sees threads start and be joined.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>
#include <vector>

#include "capture/access/host/hooks.h"

// The C library's own function of that name.
#define GPUEXPECT_REAL(function)                                              \
  [] {                                                                        \
    static const auto kReal =                                                 \
        reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function)); \
    return kReal;                                                             \
  }()
// No function, since GCC would warn that it is given a buffer that is yet to be written.
#define GPUEXPECT_ADDRESS(pointer) reinterpret_cast<std::uintptr_t>(pointer)

namespace {

using gpuexpect::detail::HostHooks;

constexpr std::array kWatchedSignals{SIGSEGV, SIGTRAP};

std::atomic<const HostHooks*> hooks = nullptr;
std::array<struct sigaction, kWatchedSignals.size()> programs_actions;

// Null for a signal that goes straight to the program.
struct sigaction* ProgramsAction(int number) {
  const auto* const found = std::find(kWatchedSignals.begin(), kWatchedSignals.end(), number);
  if (hooks == nullptr || found == kWatchedSignals.end()) return nullptr;
  return &programs_actions.at(static_cast<std::size_t>(found - kWatchedSignals.begin()));
}

// A fault on a thread that blocks it would kill the process.
sigset_t WithoutWatched(sigset_t signals) {
  for (const int number : kWatchedSignals) sigdelset(&signals, number);
  return signals;
}

void OnSignal(int number, siginfo_t* information, void* context) {
  const int error = errno;
  const bool was_ours = hooks.load()->on_signal(number, information, context);
  errno = error;
  if (was_ours) return;
  const struct sigaction action = *ProgramsAction(number);
  const bool was_sent = information->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const struct sigaction by_default{};
    GPUEXPECT_REAL(sigaction)(number, &by_default, nullptr);
    raise(number);
    return;
  }
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) *ProgramsAction(number) = {};
  pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr);  // Until this handler returns.
  if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(number, information, context);
  action.sa_handler(number);
}

template <typename Function>
int SetMask(Function function, int how, const sigset_t* signals, sigset_t* old) {
  if (signals == nullptr || how == SIG_UNBLOCK) return function(how, signals, old);
  const sigset_t allowed = WithoutWatched(*signals);
  return function(how, &allowed, old);
}

using ThreadStart = std::pair<void* (*)(void*), void*>;

void* RunThread(void* untyped) {
  // Also if it ends through pthread_exit.
  struct Ending {
    ~Ending() {
      if (const HostHooks* watch = hooks) watch->tell(pthread_self());
    }
  } const ending;
  auto* start = static_cast<ThreadStart*>(untyped);
  const auto [routine, argument] = *start;
  if (const HostHooks* watch = hooks) watch->hear(GPUEXPECT_ADDRESS(start));
  delete start;
  return routine(argument);
}

enum class Buffer : bool { kRead, kWritten };

// `call` returns how many units it has moved.
template <typename Call>
auto Lending(Buffer use, std::uintptr_t buffer, std::size_t bytes, Call call,
             std::size_t unit = 1) {
  const HostHooks* watch = hooks;
  if (watch == nullptr || !watch->lend(buffer, bytes)) return call();
  const auto result = call();
  const int error = errno;
  watch->take_back(buffer, bytes, result > 0 ? static_cast<std::size_t>(result) * unit : 0,
                   use == Buffer::kWritten);
  errno = error;
  return result;
}

template <typename Call>
ssize_t LendingEach(Buffer use, const iovec* parts, std::size_t count, Call call) {
  const HostHooks* watch = hooks;
  std::vector<bool> lent;  // It allocates only for a watched buffer.
  for (std::size_t at = 0;
       watch != nullptr && parts != nullptr && at < count && count <= UIO_MAXIOV; ++at) {
    if (!watch->lend(GPUEXPECT_ADDRESS(parts[at].iov_base), parts[at].iov_len)) continue;
    lent.resize(at + 1);
    lent[at] = true;
  }
  const ssize_t result = call();
  const int error = errno;
  auto left = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  for (std::size_t at = 0; at < lent.size(); ++at) {
    const std::size_t moved = std::min(left, parts[at].iov_len);
    left -= moved;
    if (lent[at])
      watch->take_back(GPUEXPECT_ADDRESS(parts[at].iov_base), parts[at].iov_len, moved,
                       use == Buffer::kWritten);
  }
  errno = error;
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
// NOLINTBEGIN(bugprone-macro-parentheses): the names and the parameters are the C library's.
extern "C" {

void gpuexpect_set_host_hooks(const HostHooks* new_hooks) {
  struct sigaction ours{};
  ours.sa_sigaction = &OnSignal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  hooks = new_hooks;
  for (const int number : kWatchedSignals)
    GPUEXPECT_REAL(sigaction)(number, &ours, ProgramsAction(number));
}

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  struct sigaction allowed{};
  if (action != nullptr) {
    allowed = *action;
    allowed.sa_mask = WithoutWatched(action->sa_mask);
  }
  struct sigaction* kept = ProgramsAction(number);
  if (kept == nullptr)
    return GPUEXPECT_REAL(sigaction)(number, action != nullptr ? &allowed : nullptr, old);
  if (old != nullptr) *old = *kept;
  if (action != nullptr) *kept = allowed;
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  struct sigaction* kept = ProgramsAction(number);
  if (kept == nullptr) return GPUEXPECT_REAL(signal)(number, handler);
  const sighandler_t old = kept->sa_handler;
  *kept = {};
  kept->sa_handler = handler;
  return old;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  // Also before CUDA has started, since the thread may end after that.
  auto* start = new (std::nothrow) ThreadStart(routine, argument);
  if (start == nullptr) return EAGAIN;
  if (const HostHooks* watch = hooks) watch->tell(GPUEXPECT_ADDRESS(start));
  const int error = GPUEXPECT_REAL(pthread_create)(thread, attributes, &RunThread, start);
  if (error != 0) delete start;
  return error;
}

int pthread_join(pthread_t thread, void** result) {
  const int error = GPUEXPECT_REAL(pthread_join)(thread, result);
  if (error == 0 && hooks != nullptr) hooks.load()->hear(thread);
  return error;
}

int pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return SetMask(GPUEXPECT_REAL(pthread_sigmask), how, signals, old);
}

int sigprocmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return SetMask(GPUEXPECT_REAL(sigprocmask), how, signals, old);
}

#define GPUEXPECT_PLAIN(function, use, parameters, arguments)           \
  ssize_t function parameters {                                         \
    return Lending(Buffer::use, GPUEXPECT_ADDRESS(data), size,          \
                   [&] { return GPUEXPECT_REAL(function) arguments; }); \
  }
#define GPUEXPECT_STREAM(function, use, parameters, arguments)     \
  size_t function parameters {                                     \
    return Lending(                                                \
        Buffer::use, GPUEXPECT_ADDRESS(data), unit * count,        \
        [&] { return GPUEXPECT_REAL(function) arguments; }, unit); \
  }
#define GPUEXPECT_PARTS(function, use, parts, count, parameters, arguments) \
  ssize_t function parameters {                                             \
    return LendingEach(Buffer::use, parts, static_cast<std::size_t>(count), \
                       [&] { return GPUEXPECT_REAL(function) arguments; }); \
  }

// clang-format off
GPUEXPECT_PLAIN(read, kWritten, (int fd, void* data, size_t size), (fd, data, size))
GPUEXPECT_PLAIN(__read_chk, kWritten, (int fd, void* data, size_t size, size_t room), (fd, data, size, room))
GPUEXPECT_PLAIN(pread, kWritten, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_PLAIN(pread64, kWritten, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_PLAIN(recv, kWritten, (int fd, void* data, size_t size, int flags), (fd, data, size, flags))
GPUEXPECT_PLAIN(recvfrom, kWritten, (int fd, void* data, size_t size, int flags, sockaddr* from, socklen_t* length), (fd, data, size, flags, from, length))
GPUEXPECT_PLAIN(write, kRead, (int fd, const void* data, size_t size), (fd, data, size))
GPUEXPECT_PLAIN(pwrite, kRead, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_PLAIN(pwrite64, kRead, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
GPUEXPECT_PLAIN(send, kRead, (int fd, const void* data, size_t size, int flags), (fd, data, size, flags))
GPUEXPECT_PLAIN(sendto, kRead, (int fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t length), (fd, data, size, flags, to, length))
GPUEXPECT_STREAM(fread, kWritten, (void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))
GPUEXPECT_STREAM(__fread_chk, kWritten, (void* data, size_t room, size_t unit, size_t count, FILE* file), (data, room, unit, count, file))
GPUEXPECT_STREAM(fwrite, kRead, (const void* data, size_t unit, size_t count, FILE* file), (data, unit, count, file))
GPUEXPECT_PARTS(readv, kWritten, parts, count, (int fd, const iovec* parts, int count), (fd, parts, count))
GPUEXPECT_PARTS(preadv, kWritten, parts, count, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(preadv64v2, kWritten, parts, count, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(recvmsg, kWritten, message->msg_iov, message->msg_iovlen, (int fd, msghdr* message, int flags), (fd, message, flags))
GPUEXPECT_PARTS(writev, kRead, parts, count, (int fd, const iovec* parts, int count), (fd, parts, count))
GPUEXPECT_PARTS(pwritev, kRead, parts, count, (int fd, const iovec* parts, int count, off_t at), (fd, parts, count, at))
GPUEXPECT_PARTS(pwritev64v2, kRead, parts, count, (int fd, const iovec* parts, int count, off_t at, int flags), (fd, parts, count, at, flags))
GPUEXPECT_PARTS(sendmsg, kRead, message->msg_iov, message->msg_iovlen, (int fd, const msghdr* message, int flags), (fd, message, flags))
// clang-format on

}  // extern "C"
// NOLINTEND(bugprone-macro-parentheses)
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
