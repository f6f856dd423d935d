#include "capture/cuda/cuda_thread.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>

#include "capture/cuda/driver.h"

namespace gpuexpect::detail {
namespace {

thread_local int own_call_depth = 0;

struct OwnThreads {
  std::mutex mutex;
  std::set<std::uint32_t> ids;
};

OwnThreads& TheOwnThreads() {
  static auto* const kThreads = new OwnThreads();  // Some run until the process ends.
  return *kThreads;
}

void ListThisThread(bool running) {
  const auto id = static_cast<std::uint32_t>(gettid());
  const std::scoped_lock lock(TheOwnThreads().mutex);
  if (running) {
    TheOwnThreads().ids.insert(id);
  } else {
    TheOwnThreads().ids.erase(id);
  }
}

}  // namespace

OwnCalls::OwnCalls() { ++own_call_depth; }
OwnCalls::~OwnCalls() { --own_call_depth; }
bool OwnCalls::Active() { return own_call_depth > 0; }

struct CudaThread::Queue {
  std::mutex mutex;
  std::condition_variable posted;
  std::deque<std::function<void()>> tasks;  // An empty one ends the thread.
  std::atomic<bool> stuck = false;

  std::function<void()> Take() {
    std::unique_lock lock(mutex);
    posted.wait(lock, [this] { return !tasks.empty(); });
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    return task;
  }
};

CudaThread::CudaThread()
    : queue_(std::make_shared<Queue>()), thread_([queue = queue_] {
        const OwnCalls own;
        ListThisThread(true);
        // The driver may still be starting until there is a task.
        std::function<void()> task = queue->Take();
        // Otherwise the body's stream captures would forbid this thread's calls.
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        if (task) TheDriver().cuThreadExchangeStreamCaptureMode(&mode);
        for (; task; task = queue->Take()) task();
        ListThisThread(false);
      }) {}

bool CudaThread::Is(std::uint32_t thread) {
  const std::scoped_lock lock(TheOwnThreads().mutex);
  return TheOwnThreads().ids.count(thread) != 0;
}

CudaThread::~CudaThread() {
  Post(nullptr);
  if (queue_->stuck) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void CudaThread::Post(std::function<void()> task) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  queue_->posted.notify_one();
}

void CudaThread::GiveUp() {
  queue_->stuck = true;
  throw Error(fmt::format(
      "the GPU did not finish within {} s. The body must leave no work behind that waits for "
      "something the test does later",
      kTimeLimit.count()));
}

}  // namespace gpuexpect::detail
