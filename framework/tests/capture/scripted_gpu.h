// A model of a GPU and its driver that announces each call to a real Hold, as CUPTI would.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "capture/hold/hold.h"
#include "capture/timeline/activity.h"
#include "capture/timeline/assemble.h"
#include "record/runner.h"
#include "support/planted_waits.h"

namespace gpuexpect::detail {

// Its streams are non-blocking. Each stream that waits at a gate or for an event takes a hardware
// queue, and when all are taken, no work that was enqueued later can start.
class ScriptedGpu final : public GpuApi, public GateDriver, public Runner {
 public:
  explicit ScriptedGpu(std::size_t hardware_queues = 8);
  ~ScriptedGpu() override;
  ScriptedGpu(const ScriptedGpu&) = delete;
  ScriptedGpu& operator=(const ScriptedGpu&) = delete;

  // What the Runner runs.
  std::function<void()> body;
  // One letter for each pass so far: untraced, held, held in part, queue check, timed, memory.
  std::string passes;
  bool traces_timed_passes = false;       // Otherwise they are empty.
  int passes_beside_another_process = 0;  // How many more timed passes are.
  // While either is set, the next launch waits for the whole device, and clears it.
  std::atomic<bool> module_is_unloaded = false;
  std::atomic<bool> needs_more_local_memory = false;

  void Launch(std::size_t stream) override;
  void LaunchFlagSetter(std::size_t stream) override;
  bool FlagIsSet() override { return flag_; }
  void Record(std::size_t event, std::size_t stream) override;
  void WaitEvent(std::size_t stream, std::size_t event) override;
  bool IsDone(std::size_t event) override;
  void SyncStream(std::size_t stream) override;
  void SyncEvent(std::size_t event) override;
  void SyncDevice() override;
  void DownloadToPageable(std::size_t stream) override;
  // Its kernel takes milliseconds. If every hardware queue is taken, it goes behind stream 0.
  void LaunchLong(std::size_t stream);
  // A call with no stream, which blocks for as long as another thread's download does.
  void SetAttribute();
  // Waits for all work, and then takes a tenth of a second more.
  void ResetDevice();
  void Allocate(std::size_t bytes);
  void LoadModule();
  // A call of a later CUDA.
  void CallTheUnknown();

  // In place of passes: announces every later call to a hold that shuts no gate.
  Hold& BeginProgram();
  // Of all the work that has run since then.
  Activity Records();

  std::chrono::nanoseconds RunUntraced() override;
  HeldRun RunHeld(const HoldPlan& plan) override;
  void RunTimed(Calibrated calibrated) override;
  std::vector<Pass> TakeTimed() override;
  void AddCounters(Pass& held) override { held.counted = true; }
  void AddSamples(Pass& held) override { held.sampled = true; }

 private:
  struct Entry {
    std::function<bool()> may_start;  // Empty if it always may.
    std::function<void()> run;
    std::uint64_t sequence = 0;
  };
  struct Queue {
    std::deque<Entry> entries;
    std::uint64_t enqueued = 0;
    std::uint64_t done = 0;
  };
  using Mark = std::pair<std::size_t, std::uint64_t>;  // A stream, and how many entries of it.

  std::optional<ContextFacts> Prepare(CUcontext context) override;
  CUcontext ThreadsContext() override;
  StreamFacts Inspect(CUstream stream, CUcontext current) override;
  void EnqueueGate(CUstream stream, CUcontext context, CUdeviceptr word,
                   std::uint32_t gate) override;
  bool IsCapturing(CUstream /*stream*/, CUcontext /*context*/) override { return false; }
  bool IsBusy(CUstream stream, CUcontext context) override;
  bool Load(CUfunction kernel, CUcontext context) override;
  std::uint32_t LocalBytes(CUfunction /*kernel*/, CUcontext /*context*/) override { return 0; }
  std::size_t StackBytes(CUcontext /*context*/) override { return stack_bytes_; }
  MemoryFacts Describe(CUdeviceptr address) override;
  PoolFacts DescribePool(CUmemoryPool /*pool*/, CUcontext /*context*/) override { return {}; }

  // `act` gets the call's correlation id.
  CUresult Call(const char* name, CUpti_CallbackId id, const void* parameters,
                const std::function<CUresult(std::uint32_t)>& act);
  Mark Push(std::size_t stream, Entry entry);
  Mark PushWork(std::size_t stream, std::uint32_t correlation, const Op& op,
                const std::function<void()>& effect);
  void LaunchKernel(std::size_t stream, const std::function<void()>& effect);
  void WaitUntil(const std::function<bool()>& condition);
  [[nodiscard]] bool Reached(Mark mark) const { return queues_.at(mark.first).done >= mark.second; }
  void WaitUntilIdle();
  void RunEntries();

  const std::size_t hardware_queues_;
  std::unique_ptr<std::array<std::atomic<std::uint32_t>, GateResources::kWords>> words_;
  std::shared_ptr<Hold> hold_;  // Changes only between passes.
  std::atomic<std::uint32_t> correlation_ = 0;
  std::atomic<bool> flag_ = false;
  std::atomic<std::size_t> stack_bytes_ = 0;
  std::vector<PassWindow> windows_;  // Of the timed passes.
  std::mutex download_mutex_;

  std::mutex mutex_;
  std::condition_variable progressed_;
  std::array<Queue, kStreams + 1> queues_;  // The last is the private stream.
  std::array<Mark, kEvents> events_{};
  std::uint64_t sequence_ = 0;
  Activity activity_;
  bool running_ = true;
  std::thread device_;
};

}  // namespace gpuexpect::detail
