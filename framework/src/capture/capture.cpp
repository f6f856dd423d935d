#include "capture/capture.h"

#include <gpuexpect/errors.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "capture/access_capture.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/hold/cuda_gate_driver.h"
#include "capture/hold/hold.h"
#include "capture/host/nvtx.h"
#include "capture/profile/launch_counter.h"
#include "capture/profile/profiling_errors.h"
#include "capture/profile/sampling.h"
#include "capture/state/allocations.h"
#include "capture/state/handles.h"
#include "capture/state/kernel_details.h"
#include "capture/state/registry.h"
#include "capture/timeline/activity.h"
#include "capture/timeline/assemble.h"
#include "capture/timeline/gpu_clock.h"
#include "capture/timeline/l2_eviction.h"
#include "capture/timeline/paging.h"
#include "capture/timeline/pass_ending.h"
#include "capture/timeline/reference_copies.h"
#include "capture/timeline/reference_kernel.h"
#include "trace/dependent_launches.h"
#include "trace/evidence.h"
#include "trace/select_calls.h"

namespace gpuexpect::detail {
namespace {

// For a context that no callback has announced.
void AddCurrentContext() {
  CUcontext current = nullptr;
  GPUEXPECT_DRIVER(cuCtxGetCurrent, &current);
  if (current != nullptr) Registry::Get().AddContext(current);
}

long Preemptions() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nivcsw;
}

std::uint32_t ThisThread() { return static_cast<std::uint32_t>(gettid()); }

std::vector<CUpti_ActivityKind> KindsFor(PassKind kind, bool with_paging) {
  std::vector<CUpti_ActivityKind> kinds =
      kind != PassKind::kQueueCheck ? CallsAndGpuWork() : std::vector<CUpti_ActivityKind>();
  kinds.push_back(CUPTI_ACTIVITY_KIND_OVERHEAD);
  if (with_paging) kinds.push_back(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  return kinds;
}

}  // namespace

GpuMemory DescribeGpuMemory() {
  CUcontext context = BodyContext();
  if (context == nullptr) return {};
  const OwnCalls own_calls;
  const CurrentContext current(context);
  std::size_t free = 0;
  std::size_t total = 0;
  CUdevice device = 0;
  int kilohertz = 0;
  int bits = 0;
  GPUEXPECT_DRIVER(cuMemGetInfo, &free, &total);
  GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
                   device);
  // The memory makes two transfers in each cycle.
  return {static_cast<double>(total - free), static_cast<double>(total),
          2 * 1e3 * kilohertz * bits / 8};
}

struct Capture::State {
  // Either would slow the passes, and an audit would see the paths that only a hold leads to.
  void PauseSamplingAndAudit() {
    if (!sampling_pause) sampling_pause.emplace();
    if (!audit_pause && Observation::AnyIsActive()) audit_pause.emplace(nullptr);
  }

  CudaThread cuda_thread;
  std::unique_ptr<GateDriver> driver = MakeCudaGateDriver(cuda_thread);
  // From the first pass that is not a warm-up.
  std::optional<SamplingPause> sampling_pause;
  std::optional<Observation> audit_pause;
  std::optional<UnwatchedCaptures> unwatched_captures;  // In timed passes.
  std::unique_ptr<ActivityTracing> tracing;
  std::unique_ptr<RangeCollector> collector;

  // Of a held pass.
  PassKind kind = PassKind::kHeld;
  bool with_paging = false;
  std::shared_ptr<Hold> hold;
  std::optional<Observation> observation;

  // Of the timed passes so far: the reference kernel's and the body's by turns.
  std::vector<PassWindow> windows;
  bool crosses_the_link = false;         // A held pass has copied to or from the host.
  bool has_host_function = false;        // A held pass had one.
  ProgrammaticEdges programmatic_edges;  // Of the last held pass.
  Cooling cooling;
  ClockStamp stamp;
  L2Eviction l2_eviction;
  long preemptions = 0;
  Nanos entered = 0;
};

Capture::Capture() : state_(std::make_unique<State>()) {
  WaitUntilIdle();
  Registry::Get().SetWorkingContext(nullptr);
  Registry::Get().KeepDestroyedStreams(true);
  KeepDestroyedGraphs(true);
}

Capture::~Capture() {
  if (state_->hold) state_->hold->End();
  Registry::Get().KeepDestroyedStreams(false);
  KeepDestroyedGraphs(false);
}

void Capture::WaitUntilIdle() {
  // Between timed passes this thread must not sleep. The body would then start on a cold CPU core,
  // and its host times would be half as long again in some processes.
  if (!state_->windows.empty()) return SynchronizeContexts();
  AddCurrentContext();
  state_->cuda_thread.Run(&SynchronizeContexts);  // With a time limit.
  NoteDeviceIdle();
}

void Capture::Abandon() noexcept {
  if (const std::shared_ptr<Hold> hold = std::exchange(state_->hold, nullptr)) hold->End();
  state_->observation.reset();
  state_->collector.reset();
  state_->windows.clear();
  state_->unwatched_captures.reset();
  try {
    WaitUntilIdle();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The body's exception says more.
  }
  state_->tracing.reset();
}

void Capture::BeginHeld(const HoldPlan& plan) {
  state_->PauseSamplingAndAudit();
  state_->kind = plan.kind;
  state_->hold = std::make_shared<Hold>(*state_->driver, plan);
  for (CUcontext context : Registry::Get().Contexts()) state_->hold->Prepare(context);
  const bool wants_paging = plan.traces_paging && HasManagedMemory();
  if (wants_paging) PrepareForPaging(BodyContext());
  state_->with_paging = wants_paging && !WhyNoPaging();
  state_->tracing = std::make_unique<ActivityTracing>(KindsFor(plan.kind, state_->with_paging));
  state_->collector = std::make_unique<RangeCollector>(&CuptiNow);
  state_->observation.emplace(state_->hold);
}

HeldRun Capture::EndHeld() {
  const std::shared_ptr<Hold> hold = std::exchange(state_->hold, nullptr);
  hold->End();
  std::vector<Range> ranges = std::exchange(state_->collector, nullptr)->Ranges();
  state_->observation.reset();
  WaitUntilIdle();
  Activity activity = std::exchange(state_->tracing, nullptr)->Finish();
  Registry::Get().SetWorkingContext(hold->BusiestContext());
  AddKernelDetails(activity.gpu, [&](std::uint32_t call) { return hold->KernelOf(call); });
  HeldRun run = AssembleHeldPass(
      state_->kind, hold->Take(), activity, std::move(ranges), ThreadRoles(ThisThread()),
      [](StreamId id, const Stream& stream) { Registry::Get().AddStream(id, stream); });
  AddSharedGaps(run.pass);
  state_->crosses_the_link |=
      std::any_of(run.pass.ops.begin(), run.pass.ops.end(), std::mem_fn(&Op::CrossesTheLink));
  state_->has_host_function |= HasHostFunction(run.pass);
  if (state_->kind == PassKind::kHeld) {
    AddUnusedStreams(run.pass);
    state_->programmatic_edges = ProgrammaticEdges(run.pass);
  }
  run.has_managed_memory = HasManagedMemory();
  if (state_->with_paging || !run.has_managed_memory) {
    AddPaging(activity.pages, run.pass);
  } else if (state_->kind == PassKind::kMemory && WhyNoPaging()) {
    AddGap(run.pass, Evidence::kPaging, WhyNoPaging().value_or(""));
  }
  return run;
}

void Capture::EvictL2() {
  state_->PauseSamplingAndAudit();
  CUcontext context = BodyContext();
  if (context == nullptr) return;
  if (!Registry::Get().FindGates(context)) state_->driver->Prepare(context);
  state_->l2_eviction.Run(context);
}

void Capture::BeginTimed(Calibrated calibrated) {
  state_->PauseSamplingAndAudit();
  if (!state_->unwatched_captures) state_->unwatched_captures.emplace();
  if (!state_->tracing) state_->tracing = std::make_unique<ActivityTracing>(CallsAndGpuWork());
  const bool throttled = calibrated == Calibrated::kYes && !state_->cooling.LetCool();
  state_->stamp = calibrated == Calibrated::kYes ? StampClock() : ClockStamp();
  const Nanos reference_start = WindowEdge();
  if (calibrated == Calibrated::kYes && state_->crosses_the_link) RunReferenceCopies();
  if (calibrated == Calibrated::kYes) RunReferenceKernel();
  const Nanos body_start = WindowEdge();
  state_->windows.push_back({reference_start, body_start, {}});
  state_->windows.back().of_body = false;
  state_->windows.push_back({body_start, body_start, {}});
  state_->windows.back().conditions.throttled = throttled;
  state_->collector = std::make_unique<RangeCollector>(&CuptiNow);
  state_->preemptions = Preemptions();
  state_->entered = CuptiNow();
}

void Capture::EndTimed() {
  PassWindow& window = state_->windows.back();
  window.conditions.host_time = std::max<Nanos>(0, CuptiNow() - state_->entered);
  window.conditions.preempted = Preemptions() != state_->preemptions;
  window.ranges = std::exchange(state_->collector, nullptr)->Ranges();
  window.end = WindowEdge();
  SynchronizeContexts();
  window.idle = CuptiNow();
  window.conditions.run_time = std::max<Nanos>(0, window.idle - state_->entered);
  if (state_->has_host_function) window.conditions.preempted = Preemptions() != state_->preemptions;
  if (state_->stamp.nanoseconds != 0)
    window.conditions.gpu_mhz = MhzBetween(state_->stamp, StampClock());
}

std::vector<Pass> Capture::TakeTimed() {
  if (state_->windows.empty()) return {};
  std::vector<Pass> both = AssembleTimedPasses(
      std::exchange(state_->windows, {}), std::exchange(state_->tracing, nullptr)->Finish(),
      ThreadRoles(ThisThread()), [](StreamId id) { return Registry::Get().FindStream(id); });
  state_->unwatched_captures.reset();
  std::vector<Pass> passes;
  for (std::size_t at = 0; at < both.size(); at += 2) {
    Pass& pass = passes.emplace_back(std::move(both[at + 1]));
    Calibrate(both[at], pass.conditions);
    SetAsideHeadStarts(pass, state_->programmatic_edges);
    AddSharedGaps(pass);
  }
  return passes;
}

void Capture::AddCounters(Pass& held, const std::function<void()>& prepare,
                          const std::function<void()>& body) {
  // More than one run shows which counters vary by themselves, as those of a spin loop do.
  constexpr Index kMostRuns = 3;
  constexpr std::chrono::seconds kMostTime{5};
  held.counted = true;
  CUcontext context = BodyContext();
  if (context == nullptr) return;
  state_->PauseSamplingAndAudit();
  std::shared_ptr<LaunchCounter> counter;
  try {
    const CurrentContext current(context);
    counter = std::make_shared<LaunchCounter>(context);
  } catch (const NoProfiling& error) {
    held.gaps.push_back({Evidence::kProfiling, error.what()});
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + kMostTime;
  for (Index run = 0; run < kMostRuns && std::chrono::steady_clock::now() < deadline; ++run) {
    if (prepare) prepare();
    {
      const Observation observation(counter);
      body();
    }
    WaitUntilIdle();
    counter->AddTo(held, run);
  }
}

void Capture::AddSamples(Pass& held, const std::function<void()>& prepare,
                         const std::function<void()>& body) {
  // At the shortest period that drops nothing, a busy H100 gives a sample a nanosecond.
  constexpr double kShortestPeriod = 8;
  constexpr double kWorkToSample = 2e6;  // Nanoseconds.
  constexpr double kMostRunsAtOnce = 200;
  constexpr std::uint64_t kEnoughSamples = 10'000;
  constexpr std::chrono::seconds kMostTime{2};
  held.sampled = true;
  CUcontext context = BodyContext();
  if (context == nullptr) return;
  state_->PauseSamplingAndAudit();

  double work = 1;
  for (const Op& op : held.ops) {
    if (op.kind == OperationKind::kKernel) work += static_cast<double>(op.end - op.start);
  }
  const double period = kShortestPeriod + std::max(0.0, std::ceil(std::log2(work / kWorkToSample)));
  // Starting the sampler is slow, but BeforeEach must stay outside it.
  const auto runs =
      prepare ? 1 : static_cast<int>(std::clamp(kWorkToSample / work, 1.0, kMostRunsAtOnce));
  const auto deadline = std::chrono::steady_clock::now() + kMostTime;
  SamplingPause::Sample(
      context, static_cast<std::uint32_t>(period),
      [&] {
        if (prepare) prepare();
      },
      [&] {
        for (int run = 0; run < runs; ++run) {
          body();
          WaitUntilIdle();
        }
      },
      [&](std::uint64_t count) {
        return work == 1 || count >= kEnoughSamples || std::chrono::steady_clock::now() > deadline;
      },
      held);
}

}  // namespace gpuexpect::detail
