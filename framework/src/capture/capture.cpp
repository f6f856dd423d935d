#include "capture/capture.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/hold/hold.h"
#include "capture/host/nvtx.h"
#include "capture/known/kernel_details.h"
#include "capture/known/registry.h"
#include "capture/profile/launch_counter.h"
#include "capture/profile/profiling_errors.h"
#include "capture/profile/sampling.h"
#include "capture/timeline/activity.h"
#include "capture/timeline/assemble.h"
#include "capture/timeline/pass_ending.h"
#include "capture/timeline/reference_kernel.h"

namespace gpuexpect::detail {
namespace {

// For a context that no callback has announced.
void AddCurrentContext() {
  CUcontext current = nullptr;
  GPUEXPECT_DRIVER(cuCtxGetCurrent, &current);
  if (current != nullptr) Registry::Get().AddContext(current);
}

// With a time limit, for work that has not yet been seen to finish.
void WaitUntilIdle(CudaThread& cuda_thread) { cuda_thread.Run(&SynchronizeContexts); }

// A time that is clear of this thread's calls by more than CUPTI's timestamps differ.
Nanos WindowEdge() {
  constexpr Nanos kClearance = 10'000;
  const Nanos start = CuptiNow();
  for (Nanos now = start; now >= start && now < start + (2 * kClearance);) now = CuptiNow();
  return start + kClearance;
}

long Preemptions() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nivcsw;
}

// A forked child has none of the threads that the rest of a pass waits for.
void EndIfForked(pid_t process) {
  if (getpid() == process) return;
  std::fputs(
      "gpuexpect: a child that the body forked came back into Record. End it with _exit or exec\n",
      stderr);
  _exit(EXIT_FAILURE);
}

// Leaves the device idle when the body throws, so that the unwinding frees no memory in use.
void RunBody(const std::function<void()>& body, CudaThread& cuda_thread, Hold* hold = nullptr) {
  const pid_t process = getpid();
  try {
    body();
    EndIfForked(process);
  } catch (...) {
    EndIfForked(process);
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

void Capture::PauseSampling() {
  if (!sampling_pause_) sampling_pause_ = std::make_unique<SamplingPause>();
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
  return RunBehindGates(kind, patience, std::nullopt);
}

Pass Capture::RunDelayed(Index stream, std::chrono::nanoseconds delay) {
  return RunBehindGates(PassKind::kHeld, delay, stream);
}

Pass Capture::RunBehindGates(PassKind kind, std::chrono::nanoseconds patience,
                             std::optional<Index> delayed) {
  Prepare();
  PauseSampling();
  const auto hold = std::make_shared<Hold>(*cuda_thread_, patience.count(), delayed);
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
    ranges = collector.Ranges();
  }
  WaitUntilIdle(*cuda_thread_);
  Activity activity = tracing.Finish();
  AddKernelDetails(activity.gpu);
  Pass pass = AssembleHeldPass(
      kind, hold->Take(), activity, std::move(ranges),
      [](StreamId id, const Stream& stream) { Registry::Get().AddStream(id, stream); });
  AddSharedGaps(pass);
  return pass;
}

// The calling thread never sleeps here, because the body would then start on a cold CPU core and
// its host times would be half as long again in some processes.
std::vector<Pass> Capture::RunTimed(int count, Calibrated calibrated) {
  if (count == 0) return {};
  PauseSampling();
  // Tracing stays on between the passes, so that none of them pays for switching it on.
  ActivityTracing tracing(CallsAndGpuWork());
  std::vector<PassWindow> windows;  // The reference kernel's and the body's by turns.
  for (int pass = 0; pass < count; ++pass) {
    if (before_each_) {
      RunBody(before_each_, *cuda_thread_);
      SynchronizeContexts();
    }
    const Nanos reference_start = WindowEdge();
    if (calibrated == Calibrated::kYes) RunReferenceKernel();
    const Nanos body_start = WindowEdge();
    windows.push_back({reference_start, body_start, {}, {}});

    Conditions conditions;
    RangeCollector collector(&CuptiNow);
    const long preemptions = Preemptions();
    const Nanos entered = CuptiNow();
    RunBody(body_, *cuda_thread_);
    conditions.host_time = std::max<Nanos>(0, CuptiNow() - entered);
    conditions.preempted = Preemptions() != preemptions;
    std::vector<Range> ranges = collector.Ranges();
    windows.push_back({body_start, WindowEdge(), std::move(ranges), conditions});
    SynchronizeContexts();
  }
  std::vector<Pass> both =
      AssembleTimedPasses(std::move(windows), tracing.Finish(), cuda_thread_->id(),
                          [](StreamId id) { return Registry::Get().FindStream(id); });
  std::vector<Pass> passes;
  for (std::size_t at = 0; at < both.size(); at += 2) {
    Pass& pass = passes.emplace_back(std::move(both[at + 1]));
    Calibrate(both[at], pass.conditions);
    AddSharedGaps(pass);
  }
  return passes;
}

void Capture::AddCounters(Pass& held) {
  // More than one run shows which counters vary by themselves, as those of a spin loop do.
  constexpr Index kMostRuns = 3;
  constexpr std::chrono::seconds kMostTime{5};
  held.counted = true;
  CUcontext context = BodyContext();
  if (context == nullptr) return;
  PauseSampling();
  std::shared_ptr<LaunchCounter> counter;
  try {
    const CurrentContext current(context);
    counter = std::make_shared<LaunchCounter>(context);
  } catch (const NoProfiling& error) {
    held.gaps.push_back({GapKind::kNoProfiling, error.what()});
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + kMostTime;
  for (Index run = 0; run < kMostRuns && std::chrono::steady_clock::now() < deadline; ++run) {
    Prepare();
    {
      const Observation observation(counter);
      RunBody(body_, *cuda_thread_);
    }
    WaitUntilIdle(*cuda_thread_);
    counter->AddTo(held, run);
  }
}

void Capture::AddSamples(Pass& held) {
  // At the shortest period that drops nothing, a busy H100 gives a sample a nanosecond.
  constexpr double kShortestPeriod = 8;
  constexpr double kWorkToSample = 2e6;  // Nanoseconds.
  constexpr double kMostRunsAtOnce = 200;
  constexpr std::uint64_t kEnoughSamples = 10'000;
  constexpr std::chrono::seconds kMostTime{2};
  held.sampled = true;
  CUcontext context = BodyContext();
  if (context == nullptr) return;
  PauseSampling();

  double work = 1;
  for (const Op& op : held.ops) {
    if (op.kind == OperationKind::kKernel) work += static_cast<double>(op.end - op.start);
  }
  const double period = kShortestPeriod + std::max(0.0, std::ceil(std::log2(work / kWorkToSample)));
  // Starting the sampler is slow, but BeforeEach must stay outside it.
  const auto runs =
      before_each_ ? 1 : static_cast<int>(std::clamp(kWorkToSample / work, 1.0, kMostRunsAtOnce));
  const auto deadline = std::chrono::steady_clock::now() + kMostTime;
  SamplingPause::Sample(
      context, static_cast<std::uint32_t>(period), [&] { Prepare(); },
      [&] {
        for (int run = 0; run < runs; ++run) {
          RunBody(body_, *cuda_thread_);
          WaitUntilIdle(*cuda_thread_);
        }
      },
      [&](std::uint64_t count) {
        return work == 1 || count >= kEnoughSamples || std::chrono::steady_clock::now() > deadline;
      },
      held);
}

}  // namespace gpuexpect::detail
