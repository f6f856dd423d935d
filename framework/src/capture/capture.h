// The way into capture/. This header needs no CUDA Toolkit.
//
// A thread that takes several of the capture's locks takes them in this order:
//   1. the program recorder's, in processes/program.cpp
//   2. Hold::callbacks_mutex_
//   3. Gatekeeper::gating_mutex_
//   4. Hold::mutex_, the pass mutex, or the audit's CallWatch::mutex_
//   5. that of one of the tables in state/
//   6. NVTX's
//   7. those that guard one table and call nothing else, such as that of CUDA's calls
// Locks 4 to 7 are never held across a call into CUDA's driver, which another thread's stalled call
// can block. So the watchdog, which takes only 4 and below, can always open a gate.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/held_run.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Why CUDA cannot be used, if so. The first call loads and initialises the driver.
std::optional<std::string> WhyNoDevice();

// Why CUPTI cannot be used, if so. The first call attaches to it. Needs a device.
std::optional<std::string> WhyNoTracing();

// Attaches to CUPTI without calling the driver, so it may be called while the driver starts.
// Returns why it could not.
std::optional<std::string> SubscribeToCupti();

// The same, unless CUDA is going to start another tool. That is how Nsight gets into a program.
std::optional<std::string> SubscribeUnlessAnotherToolWill();
std::optional<std::string> WhyCuptiIsLeftToAnotherTool();

// For a library that the program has loaded on purpose, but with the CUDA_INJECTION64_PATH that its
// parent's gpuexpect set. It then attaches as CUDA starts, as if it had set that itself.
void ClaimInheritedInjection();

// Waits for the GPU, and leaves CUPTI to a profiler for the rest of the process. Throws Error.
void HandBackCupti();
// Whether that has happened, or a profiler took CUPTI first. A new process would then be free of
// it, as it would not be of Nsight. Needs a device.
bool AnotherLibraryHoldsCupti();

// Whether this build has capture at all. Without it, WhyNoDevice always has a reason.
bool HasCapture();

// Why NVTX ranges and stream names will not be seen, if so.
std::optional<std::string> WhyNoRanges();

// How many GPUs this process sees. Needs a device.
int DeviceCount();

// The GPU that the latest recording's work ran on. Without any, the calling thread's or the first.
Device CurrentDevice();

struct GpuMemory {
  double used_bytes = 0;  // By all processes.
  double total_bytes = 0;
  double peak_bytes_per_second = 0;
};
// Of the body's GPU. All zeros if the process has no context.
GpuMemory DescribeGpuMemory();

// Whether the reference kernel runs before a timed pass.
enum class Calibrated : bool { kNo, kYes };

// Records passes, each from a Begin to its End on one thread. Only one Capture may exist at a time.
// All but untraced passes need tracing. Every pass starts and ends with the device idle. Methods
// throw Error.
class Capture {
 public:
  Capture();
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // After work that is no pass, such as a warm-up or the set-up for the next one.
  void WaitUntilIdle();

  void BeginHeld(const HoldPlan& plan);
  HeldRun EndHeld();

  // Between passes. Leaves none of the body's data in the L2 cache.
  void EvictL2();

  // Calibrating takes a context that an earlier pass has held.
  void BeginTimed(Calibrated calibrated);
  void EndTimed();
  // The timed passes since the last time. Tracing stays on until then, so that none of them pays
  // for switching it on, and no other kind of pass may come between.
  std::vector<Pass> TakeTimed();

  // In place of an End, when the body has thrown. Opens the gates and leaves the device idle, so
  // that the unwinding frees no memory in use.
  void Abandon() noexcept;

  // Each runs the body some more, and adds what it finds, or a gap, to the body's held pass.
  // `prepare`, which may be empty, comes before each run and leaves the device idle.
  void AddCounters(Pass& held, const std::function<void()>& prepare,
                   const std::function<void()>& body);
  void AddSamples(Pass& held, const std::function<void()>& prepare,
                  const std::function<void()>& body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuexpect::detail
