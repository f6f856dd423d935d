#include "capture/program_capture.h"

#include <gpuexpect/errors.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "capture/capture.h"
#include "capture/cuda/subscriber.h"
#include "capture/hold/cuda_gate_driver.h"
#include "capture/hold/hold.h"
#include "capture/host/nvtx.h"
#include "capture/host/python_stack.h"
#include "capture/profile/sampling.h"
#include "capture/state/kernel_details.h"
#include "capture/timeline/assemble.h"
#include "capture/timeline/conditional_work.h"
#include "capture/timeline/pass_ending.h"
#include "capture/timeline/program_parts.h"
#include "capture/timeline/step_calibrations.h"
#include "trace/evidence.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

std::atomic<bool> exists = false;

constexpr const char* kStillRunning =
    "the program is still running, was killed, or left through _exit or exec";

Gap Incomplete(const std::string& why) {
  return {Evidence::kEnd, "the trace is incomplete: " + why};
}

std::vector<CUpti_ActivityKind> Kinds() {
  if (const std::optional<std::string> reason = SubscribeToCupti()) throw Error(*reason);
  std::vector<CUpti_ActivityKind> kinds = CallsAndGpuWork();
  kinds.push_back(CUPTI_ACTIVITY_KIND_OVERHEAD);
  return kinds;
}

std::shared_ptr<Hold> OpenHold(GateDriver& driver, const HoldPlan& plan) {
  auto hold = std::make_shared<Hold>(driver, plan);
  hold->Switch(Holding::kFree);
  return hold;
}

}  // namespace

struct ProgramCapture::State {
  explicit State(const HoldPlan& plan) : hold(OpenHold(*driver, plan)) {}
  // Calls come from the callbacks, so their records are dropped.
  void Keep(Activity more) {
    calibrations.TakeOwnRecords(more);
    const auto is_left_out = [&](const GpuRecord& record) {
      return limited && !IsConditionalWork(record) && !hold->HasCall(record.correlation);
    };
    more.gpu.erase(std::remove_if(more.gpu.begin(), more.gpu.end(), is_left_out), more.gpu.end());
    AddKernelDetails(more.gpu, [this](std::uint32_t call) { return hold->KernelOf(call); });
    std::move(more.gpu.begin(), more.gpu.end(), std::back_inserter(activity.gpu));
    activity.overheads.insert(activity.overheads.end(), more.overheads.begin(),
                              more.overheads.end());
    activity.lost += more.lost;
    activity.unmeasured.insert(activity.unmeasured.end(), more.unmeasured.begin(),
                               more.unmeasured.end());
  }

  ProgramRun Assemble(HeldCalls calls, const std::optional<std::string>& why_incomplete) {
    if (why_incomplete) calls.run.pass.gaps.push_back(Incomplete(*why_incomplete));
    calls.run.pass.calibrations = calibrations.Results();
    return Completed(AssembleHeldPass(PassKind::kProgram, std::move(calls), activity,
                                      collector.Ranges(), role_of,
                                      [](StreamId /*id*/, const Stream& /*stream*/) {}));
  }

  // Returns why it could not.
  std::optional<std::string> WaitForGpu() try {
    cuda_thread.Run(&SynchronizeContexts);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }

  std::optional<ProgramRun> NextPart() {
    std::optional<ProgramPart> part =
        parts.Next(*hold, activity, collector, role_of, Incomplete(kStillRunning));
    if (!part) return std::nullopt;
    ProgramRun program = Completed(std::move(part->run));
    program.place = std::move(part->place);
    return program;
  }

  ProgramRun Completed(HeldRun run) {
    // A range that was opened before CUDA started lacks nothing.
    for (Range& range : run.pass.ranges)
      range.never_opened = range.never_opened && range.name.str().empty();
    // A program with no context may be one whose driver has not started.
    CUcontext working = hold->BusiestContext();
    if (!run.pass.streams.empty() &&
        (device.model.empty() || (working != nullptr && working != context_of_device))) {
      Registry::Get().SetWorkingContext(context_of_device = working);
      device = cuda_thread.Run(&CurrentDevice);
    }
    AddSharedGaps(run.pass);
    const std::vector<Stream>& streams = run.pass.streams;
    if (limited && std::any_of(streams.begin(), streams.end(), [](const Stream& stream) {
          return FollowsLegacyStream(stream.kind);
        })) {
      AddGap(run.pass, Evidence::kAllOrder,
             "work on the legacy default stream outside the range of --only may have ordered the "
             "blocking streams. Record without --only");
    }
    run.pass.sampled = sampled;
    return {device, std::move(run), std::nullopt};
  }

  ActivityTracing tracing{Kinds()};
  CudaThread cuda_thread;
  std::unique_ptr<GateDriver> driver = MakeCudaGateDriver(cuda_thread);
  RangeCollector collector{&CuptiNow};
  std::shared_ptr<Hold> hold;
  Observation observation{hold};
  StepCalibrations calibrations;
  ProgramParts parts;
  const RoleOfThread role_of = ThreadRoles(static_cast<std::uint32_t>(getpid()));
  std::atomic<bool> held = false;
  std::atomic<bool> limited = false;  // To a range.
  bool sampled = false;
  Activity activity;
  Device device;
  CUcontext context_of_device = nullptr;
  std::size_t records_seen = 0;
};

bool ProgramCapture::Exists() { return exists; }

ProgramCapture::ProgramCapture(const HoldPlan& plan) : state_(std::make_unique<State>(plan)) {
  KeepDestroyedGraphs(true);
  LeaveOutTrivialCalls();
  PreparePythonStacks();
  exists = true;
}

ProgramCapture::~ProgramCapture() = default;

void ProgramCapture::Sample(void (*at_exit)()) {
  state_->sampled = true;
  SampleWholeProgram(at_exit);
}

void ProgramCapture::Switch(Holding holding) {
  state_->held = holding == Holding::kHeld;
  state_->hold->Switch(holding);
}

void ProgramCapture::SetInScope(bool in_scope) {
  state_->limited = true;
  state_->hold->SetInScope(in_scope);
}

void ProgramCapture::CalibrateStep() {
  try {
    Registry::Get().SetWorkingContext(state_->hold->BusiestContext());
    if (!state_->hold->HasOpenCapture()) state_->calibrations.Run();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The GPU's work has failed, which the program is about to hear, and the trace's end will say.
  }
}

std::optional<ProgramRun> ProgramCapture::SoFar(Extent extent) {
  // Flushing could meet a driver lock that a stalled call holds, and pass for a stall itself.
  if (!state_->held) state_->Keep(state_->tracing.TakeFinished());
  if (extent == Extent::kNextPart && state_->parts.CanCut(state_->activity))
    return state_->NextPart();
  HeldCalls calls = state_->hold->Copy();
  const std::size_t records = calls.run.pass.calls.size() + state_->activity.gpu.size();
  if (std::exchange(state_->records_seen, records) == records) return std::nullopt;
  return state_->Assemble(std::move(calls), kStillRunning);
}

ProgramRun ProgramCapture::Abandon(const std::string& reason) {
  Switch(Holding::kFree);
  state_->Keep(state_->tracing.Finish());
  return state_->Assemble(state_->hold->Copy(), reason);
}

ProgramRun ProgramCapture::Checkpoint() {
  Switch(Holding::kFree);
  std::optional<std::string> failure = state_->WaitForGpu();
  if (state_->sampled) failure = "the program called exec, and samples are collected only at exit";
  state_->Keep(state_->tracing.TakeAll());
  return state_->Assemble(state_->hold->Copy(), failure);
}

ProgramRun ProgramCapture::Finish() {
  state_->hold->End();
  const std::optional<std::string> failure = state_->WaitForGpu();
  state_->Keep(state_->tracing.Finish());
  ProgramRun program = state_->Assemble(state_->hold->Take(), failure);
  if (state_->sampled) FinishProgramSampling(program.run.pass);
  return program;
}

}  // namespace gpuexpect::detail
