#include "support/planted_waits.h"

#include <array>
#include <chrono>
#include <future>
#include <random>
#include <thread>

namespace {

constexpr std::size_t kAllowedEvent = GpuApi::kEvents - 1;
constexpr std::size_t kHiddenEvent = GpuApi::kEvents - 2;
constexpr std::size_t kMostThreads = 4;
constexpr std::size_t kEventsOfAThread = kHiddenEvent / kMostThreads;

}  // namespace

PlantedProgram::PlantedProgram(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  streams_ = 1 + below(GpuApi::kStreams);
  steps_.resize(1 + below(kMostThreads));
  for (std::size_t thread = 0; thread < steps_.size(); ++thread) {
    std::size_t recorded = 0;
    for (std::size_t left = 1 + below(kEventsOfAThread); left > 0; --left) {
      Step step{below(streams_), thread * kEventsOfAThread, below(2) == 0};
      step.waits = !step.records && recorded > 0 && below(4) == 0;
      step.event += step.waits ? below(recorded) : recorded;
      recorded += step.records ? 1 : 0;
      steps_[thread].push_back(step);
    }
  }
  allowed_ = static_cast<Allowed>(below(3));
  hidden_ = static_cast<Hidden>(below(4));
  allowed_thread_ = below(steps_.size());
  hidden_thread_ = below(steps_.size());
  allowed_stream_ = below(streams_);
  hidden_stream_ = below(streams_);
  side_by_side_ = allowed_thread_ != hidden_thread_ && below(2) == 0;
}

std::string PlantedProgram::Describe() const {
  constexpr std::array kAllowed{"stream", "event", "device"};
  constexpr std::array kHidden{"spin", "sleepy loop", "poll", "download"};
  return std::to_string(streams_) + " streams, " + std::to_string(steps_.size()) + " threads, a " +
         kAllowed.at(static_cast<std::size_t>(allowed_)) + " synchronise on thread " +
         std::to_string(allowed_thread_) + (side_by_side_ ? " beside a " : " and then a ") +
         kHidden.at(static_cast<std::size_t>(hidden_)) + " on thread " +
         std::to_string(hidden_thread_);
}

void PlantedProgram::Enqueue(GpuApi& gpu, const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (step.waits) gpu.WaitEvent(step.stream, step.event);
    gpu.Launch(step.stream);
    if (step.records) gpu.Record(step.event, step.stream);
  }
}

void PlantedProgram::EnqueueTarget(GpuApi& gpu) const {
  gpu.LaunchFlagSetter(hidden_stream_);
  gpu.Record(kHiddenEvent, hidden_stream_);
}

void PlantedProgram::WaitAsAllowed(GpuApi& gpu) const {
  if (allowed_ == Allowed::kStream) gpu.SyncStream(allowed_stream_);
  if (allowed_ == Allowed::kEvent) gpu.SyncEvent(kAllowedEvent);
  if (allowed_ == Allowed::kDevice) gpu.SyncDevice();
}

void PlantedProgram::WaitInHiding(GpuApi& gpu) const {
  if (hidden_ == Hidden::kDownload) return gpu.DownloadToPageable(hidden_stream_);
  while (!(hidden_ == Hidden::kPoll ? gpu.IsDone(kHiddenEvent) : gpu.FlagIsSet())) {
    if (hidden_ == Hidden::kSleepyLoop) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void PlantedProgram::Run(GpuApi& gpu, bool with_hidden_wait) const {
  // Work that the allowed wait has finished leaves nothing to wait for afterwards.
  const bool covers_target = allowed_ == Allowed::kDevice ||
                             (allowed_ == Allowed::kStream && allowed_stream_ == hidden_stream_);
  const bool target_comes_late = covers_target && !side_by_side_;
  std::vector<std::promise<void>> enqueued(steps_.size());
  std::promise<void> go;
  std::promise<void> allowed_done;
  const std::shared_future<void> may_go = go.get_future();
  const auto wait = [&](std::size_t thread) {
    if (thread == allowed_thread_) {
      WaitAsAllowed(gpu);
      allowed_done.set_value();
    }
    if (thread != hidden_thread_) return;
    if (!side_by_side_) allowed_done.get_future().wait();
    if (target_comes_late) EnqueueTarget(gpu);
    if (with_hidden_wait) WaitInHiding(gpu);
  };

  std::vector<std::thread> others;
  for (std::size_t thread = 1; thread < steps_.size(); ++thread) {
    others.emplace_back([&, thread, may_go] {
      Enqueue(gpu, steps_[thread]);
      enqueued[thread].set_value();
      may_go.wait();
      wait(thread);
    });
  }
  Enqueue(gpu, steps_.front());
  for (std::size_t thread = 1; thread < steps_.size(); ++thread)
    enqueued[thread].get_future().wait();
  gpu.Record(kAllowedEvent, allowed_stream_);
  if (!target_comes_late) EnqueueTarget(gpu);
  go.set_value();
  wait(0);
  for (std::thread& other : others) other.join();
}
