// Keeps the watch's signals from the program, and ends the watch in a forked child.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "capture/access/preloaded/preloaded.h"

namespace gpuexpect::preloaded {
namespace {

constexpr std::array kWatchedSignals{SIGSEGV, SIGTRAP};

std::atomic<const HostHooks*> hooks = nullptr;
std::array<struct sigaction, kWatchedSignals.size()> programs_actions;
pid_t watched_process = 0;
// It tells the child of fork from that of vfork, which shares its parent's memory and watch.
thread_local volatile std::sig_atomic_t is_forking = 0;

// Null for a signal that goes straight to the program.
struct sigaction* ProgramsAction(int number) {
  const auto* const found = std::find(kWatchedSignals.begin(), kWatchedSignals.end(), number);
  if (Watch() == nullptr || found == kWatchedSignals.end()) return nullptr;
  return &programs_actions.at(static_cast<std::size_t>(found - kWatchedSignals.begin()));
}

// A fault on a thread that blocks it would kill the process.
sigset_t WithoutWatched(sigset_t signals) {
  for (const int number : kWatchedSignals) sigdelset(&signals, number);
  return signals;
}

void OnSignal(int number, siginfo_t* information, void* context) {
  const int error = errno;
  const HostHooks* watch = Watch();
  const bool was_ours = watch != nullptr && watch->on_signal(number, information, context);
  errno = error;
  if (was_ours) return;
  const bool was_sent = information->si_code <= 0;
  if (watch == nullptr) {
    // The program has just got its pages and its handlers back. Its own fault will come again.
    if (was_sent || number != SIGSEGV) raise(number);
    return;
  }
  const struct sigaction action = *ProgramsAction(number);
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

template <typename Function>
sighandler_t SetHandler(Function function, int number, sighandler_t handler, unsigned flags) {
  if (ProgramsAction(number) == nullptr) return function(number, handler);
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  sigaction(number, &action, &old);
  return old.sa_handler;
}

}  // namespace

// A forked child cannot use CUDA, so nothing of it is watched. The program's own handlers of
// pthread_atfork may run before this library's, so the first thing that the child does ends it.
const HostHooks* Watch() {
  const HostHooks* watch = hooks;
  if (watch == nullptr || is_forking == 0 || getpid() == watched_process) return watch;
  hooks = nullptr;
  watch->leave_forked_child();
  for (std::size_t at = 0; at < kWatchedSignals.size(); ++at)
    GPUEXPECT_REAL(sigaction)(kWatchedSignals.at(at), &programs_actions.at(at), nullptr);
  return nullptr;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)
extern "C" {

void gpuexpect_set_host_hooks(const HostHooks* new_hooks) {
  struct sigaction ours{};
  ours.sa_sigaction = &OnSignal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  watched_process = getpid();
  hooks = new_hooks;
  for (const int number : kWatchedSignals)
    GPUEXPECT_REAL(sigaction)(number, &ours, ProgramsAction(number));
  // These take no lock, since another handler may wait for a thread that needs it.
  pthread_atfork([] { is_forking = 1; }, [] { is_forking = 0; }, [] { Watch(); });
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
  if (action == nullptr) return 0;
  // The child of vfork has handlers of its own, and `kept` is its parent's.
  if (getpid() != watched_process) return GPUEXPECT_REAL(sigaction)(number, &allowed, nullptr);
  *kept = allowed;
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return SetHandler(GPUEXPECT_REAL(signal), number, handler, SA_RESTART);
}

// What `signal` becomes in a program that is compiled as strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return SetHandler(GPUEXPECT_REAL(__sysv_signal), number, handler, SA_RESETHAND | SA_NODEFER);
}

int pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return SetMask(GPUEXPECT_REAL(pthread_sigmask), how, signals, old);
}

int sigprocmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  return SetMask(GPUEXPECT_REAL(sigprocmask), how, signals, old);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier)

}  // namespace gpuexpect::preloaded
