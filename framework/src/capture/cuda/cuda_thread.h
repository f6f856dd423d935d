#pragma once

#include <gpuexpect/errors.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <thread>
#include <utility>

namespace gpuexpect::detail {

// Marks the calling thread's CUDA calls as gpuexpect's own, which no recording shows.
class OwnCalls {
 public:
  OwnCalls();
  ~OwnCalls();
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

  static bool Active();
};

// The thread that makes gpuexpect's CUDA calls. CUPTI does not support making them inside a
// callback, and from here a call that never returns can be abandoned.
class CudaThread {
 public:
  CudaThread();
  ~CudaThread();
  CudaThread(const CudaThread&) = delete;
  CudaThread& operator=(const CudaThread&) = delete;

  // Whether that system thread is one of these, now.
  static bool Is(std::uint32_t thread);

  // Returns the task's result or rethrows its exception. Throws Error if it takes longer than
  // kTimeLimit; the task then lives on, so it must capture by value.
  template <typename Task>
  auto Run(Task task) {
    auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = packaged->get_future();
    Post([packaged] { (*packaged)(); });
    if (result.wait_for(kTimeLimit) != std::future_status::ready) GiveUp();
    return result.get();
  }

 private:
  static constexpr std::chrono::seconds kTimeLimit{120};
  struct Queue;

  void Post(std::function<void()> task);
  [[noreturn]] void GiveUp();

  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace gpuexpect::detail
