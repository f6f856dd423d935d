// The way into capture/. This header needs no CUDA Toolkit.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Why CUDA cannot be used, if so. The first call loads and initialises the driver.
std::optional<std::string> WhyNoDevice();

// Why CUPTI cannot be used, if so. The first call attaches to it. Needs a device.
std::optional<std::string> WhyNoTracing();

// Attaches to CUPTI without calling the driver, so it may be called while the driver starts.
// Returns why it could not.
std::optional<std::string> SubscribeToCupti();

// Whether this build has capture at all. Without it, WhyNoDevice always has a reason.
bool HasCapture();

// Why NVTX ranges and stream names will not be seen, if so.
std::optional<std::string> WhyNoRanges();

// How many GPUs this process sees. Needs a device.
int DeviceCount();

// The calling thread's device, or the first.
Device CurrentDevice();

class CudaThread;
class SamplingPause;

// Whether the reference kernel runs before each timed pass.
enum class Calibrated : bool { kNo, kYes };

// Runs passes of one body. Only one may exist at a time. All but RunUntraced need tracing.
// Every pass starts and ends with the device idle, and opens its gates if the body throws.
class Capture {
 public:
  Capture(std::function<void()> body, std::function<void()> before_each);
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // Returns the host time the body took.
  std::chrono::nanoseconds RunUntraced();

  // `kind` is kHeld or kQueueCheck. `patience` is how long the body may make no progress before
  // the gates are opened for it.
  Pass RunHeld(PassKind kind, std::chrono::nanoseconds patience);

  // Holds back one stream, numbered by first use, or none for kNone. When the body needs its work,
  // the other streams get `delay` to run ahead.
  Pass RunDelayed(Index stream, std::chrono::nanoseconds delay);

  // Calibrating takes a context that an earlier pass has held.
  std::vector<Pass> RunTimed(int count, Calibrated calibrated);

  // Each runs the body some more, and adds what it finds, or a gap, to the body's held pass.
  void AddCounters(Pass& held);
  void AddSamples(Pass& held);

 private:
  void Prepare();
  void PauseSampling();
  Pass RunBehindGates(PassKind kind, std::chrono::nanoseconds patience,
                      std::optional<Index> delayed);

  std::function<void()> body_;
  std::function<void()> before_each_;
  std::unique_ptr<CudaThread> cuda_thread_;
  std::unique_ptr<SamplingPause> sampling_pause_;  // From the first pass that is not a warm-up.
};

}  // namespace gpuexpect::detail
