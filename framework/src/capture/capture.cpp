#include "capture/capture.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <utility>

#include "capture/activity.h"
#include "capture/assemble.h"
#include "capture/cuda_thread.h"
#include "capture/driver.h"
#include "capture/hold.h"
#include "capture/nvtx.h"
#include "capture/registry.h"
#include "capture/subscriber.h"

namespace gpuexpect::detail {
namespace {

// For a context that no callback has announced.
void AddCurrentContext() {
  CUcontext current = nullptr;
  GPUEXPECT_DRIVER(cuCtxGetCurrent, &current);
  if (current != nullptr) Registry::Get().AddContext(current);
}

void WaitUntilIdle(CudaThread& cuda_thread) {
  cuda_thread.Run([] {
    for (CUcontext context : Registry::Get().Contexts()) {
      GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
      const CUresult result = TheDriver().cuCtxSynchronize();
      if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
        Registry::Get().RemoveContext(context);
      } else {
        CheckDriver(result, "the body's GPU work");
      }
    }
  });
}

void AddSharedGaps(Pass& pass) {
  if (auto fault = TracingFault()) pass.gaps.push_back({GapKind::kRecords, std::move(*fault)});
  if (auto reason = WhyNoRanges()) pass.gaps.push_back({GapKind::kRanges, std::move(*reason)});
}

// Leaves the device idle when the body throws, so that the unwinding frees no memory in use.
void RunBody(const std::function<void()>& body, CudaThread& cuda_thread, Hold* hold = nullptr) {
  try {
    body();
  } catch (...) {
    if (hold != nullptr) hold->End();
    try {
      WaitUntilIdle(cuda_thread);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the body's exception says more.
    }
    throw;
  }
}

}  // namespace

Capture::Capture(std::function<void()> body, std::function<void()> before_each)
    : body_(std::move(body)),
      before_each_(std::move(before_each)),
      cuda_thread_(std::make_unique<CudaThread>()) {
  AddCurrentContext();
  Registry::Get().KeepDestroyedStreams(true);
  KeepDestroyedGraphs(true);
  WaitUntilIdle(*cuda_thread_);
}

Capture::~Capture() {
  Registry::Get().KeepDestroyedStreams(false);
  KeepDestroyedGraphs(false);
}

void Capture::Prepare() {
  if (!before_each_) return;
  RunBody(before_each_, *cuda_thread_);
  WaitUntilIdle(*cuda_thread_);
}

std::chrono::nanoseconds Capture::RunUntraced() {
  Prepare();
  const auto start = std::chrono::steady_clock::now();
  RunBody(body_, *cuda_thread_);
  const auto host_time = std::chrono::steady_clock::now() - start;
  AddCurrentContext();
  WaitUntilIdle(*cuda_thread_);
  return host_time;
}

Pass Capture::RunHeld(PassKind kind, std::chrono::nanoseconds patience) {
  Prepare();
  const auto hold = std::make_shared<Hold>(*cuda_thread_, patience.count());
  for (CUcontext context : Registry::Get().Contexts()) hold->Prepare(context);
  std::vector<CUpti_ActivityKind> kinds =
      kind == PassKind::kHeld ? CallsAndGpuWork() : std::vector<CUpti_ActivityKind>();
  kinds.push_back(CUPTI_ACTIVITY_KIND_OVERHEAD);
  ActivityTracing tracing(kinds);
  std::vector<Range> ranges;
  {
    RangeCollector collector(&CuptiNow);
    const Observation observation(hold);
    RunBody(body_, *cuda_thread_, hold.get());
    hold->End();
    ranges = collector.Finish();
  }
  WaitUntilIdle(*cuda_thread_);
  const Activity activity = tracing.Finish();
  Pass pass = AssembleHeldPass(
      kind, hold->Take(), activity, std::move(ranges),
      [](StreamId id, const Stream& stream) { Registry::Get().AddStream(id, stream); });
  AddSharedGaps(pass);
  return pass;
}

Pass Capture::RunDelayed(Index stream, std::chrono::nanoseconds delay) {
  Prepare();
  const auto hold = std::make_shared<Hold>(*cuda_thread_, delay.count(), stream);
  for (CUcontext context : Registry::Get().Contexts()) hold->Prepare(context);
  {
    const Observation observation(hold);
    RunBody(body_, *cuda_thread_, hold.get());
    hold->End();
  }
  WaitUntilIdle(*cuda_thread_);
  Pass pass = hold->Take().pass;
  AddSharedGaps(pass);
  return pass;
}

std::vector<Pass> Capture::RunTimed(int count) {
  if (count == 0) return {};
  // Tracing stays on between the passes, so that none of them pays for switching it on.
  ActivityTracing tracing(CallsAndGpuWork());
  std::vector<PassWindow> windows(static_cast<std::size_t>(count));
  for (PassWindow& window : windows) {
    if (before_each_) RunBody(before_each_, *cuda_thread_);
    // Half of a synchronise lies between the edge of the window and any call of the user's, which
    // allows for small differences between CUPTI's timestamps.
    const Nanos before_wait = CuptiNow();
    WaitUntilIdle(*cuda_thread_);
    window.start = before_wait + ((CuptiNow() - before_wait) / 2);
    RangeCollector collector(&CuptiNow);
    RunBody(body_, *cuda_thread_);
    window.ranges = collector.Finish();
    const Nanos body_end = CuptiNow();
    WaitUntilIdle(*cuda_thread_);
    window.end = body_end + ((CuptiNow() - body_end) / 2);
  }
  std::vector<Pass> passes =
      AssembleTimedPasses(std::move(windows), tracing.Finish(), cuda_thread_->id(),
                          [](StreamId id) { return Registry::Get().FindStream(id); });
  for (Pass& pass : passes) AddSharedGaps(pass);
  return passes;
}

}  // namespace gpuexpect::detail
