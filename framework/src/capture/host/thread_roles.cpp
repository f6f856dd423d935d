#include "capture/host/thread_roles.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <set>

#include "capture/cuda/cuda_thread.h"
#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

struct AutogradThreads {
  std::mutex mutex;
  std::set<std::uint32_t> ids;
};

AutogradThreads& TheAutogradThreads() {
  static auto* const kThreads = new AutogradThreads();  // A program's trace is made at exit.
  return *kThreads;
}

}  // namespace

bool IsAutogradThread() {
  std::array<char, 16> name{};  // The most that Linux keeps.
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return StartsWith(name.data(), "pt_autograd");
}

void NoteThisThreadsRole() {
  const auto thread = static_cast<std::uint32_t>(gettid());
  AutogradThreads& autograd = TheAutogradThreads();
  const std::scoped_lock lock(autograd.mutex);
  autograd.ids.erase(thread);  // The system hands numbers out again.
  if (IsAutogradThread()) autograd.ids.insert(thread);
}

RoleOfThread ThreadRoles(std::uint32_t main_thread) {
  return [main_thread](std::uint32_t thread) -> std::optional<ThreadRole> {
    if (thread == main_thread) return ThreadRole::kMain;
    if (CudaThread::Is(thread)) return std::nullopt;
    AutogradThreads& autograd = TheAutogradThreads();
    const std::scoped_lock lock(autograd.mutex);
    return autograd.ids.count(thread) != 0 ? ThreadRole::kAutograd : ThreadRole::kOther;
  };
}

}  // namespace gpuexpect::detail
