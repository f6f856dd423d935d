#include "capture/scripted_gpu.h"

#include <unistd.h>

#include <algorithm>

#include "record/passes.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kQueueSlots = 1020;
constexpr CUdeviceptr kDeviceAddress = 0x1000;

// Handles are the addresses of these.
std::array<char, GpuApi::kStreams + 1> stream_objects;
std::array<char, GpuApi::kEvents> event_objects;
char context_object;

CUstream StreamHandle(std::size_t stream) {
  return reinterpret_cast<CUstream>(&stream_objects.at(stream));
}
std::size_t StreamNumber(CUstream stream) {
  return static_cast<std::size_t>(reinterpret_cast<char*>(stream) - stream_objects.data());
}
CUevent EventHandle(std::size_t event) {
  return reinterpret_cast<CUevent>(&event_objects.at(event));
}

RoleOfThread RolesFromThisThread() {
  return [main = static_cast<std::uint32_t>(gettid())](std::uint32_t thread) {
    return thread == main ? ThreadRole::kMain : ThreadRole::kOther;
  };
}

}  // namespace

ScriptedGpu::ScriptedGpu(std::size_t hardware_queues)
    : hardware_queues_(hardware_queues),
      words_(std::make_unique<decltype(words_)::element_type>()) {
  CuptiNow();  // CUPTI sets itself up in its first call, with no lock.
  device_ = std::thread([this] {
    for (std::unique_lock lock(mutex_); running_;
         progressed_.wait_for(lock, std::chrono::microseconds(200)))
      RunEntries();
  });
}

ScriptedGpu::~ScriptedGpu() {
  hold_.reset();
  {
    const std::scoped_lock lock(mutex_);
    running_ = false;
  }
  device_.join();
}

void ScriptedGpu::RunEntries() {
  for (bool ran = true; std::exchange(ran, false);) {
    std::vector<Queue*> busy;
    for (Queue& queue : queues_) {
      if (!queue.entries.empty()) busy.push_back(&queue);
    }
    std::sort(busy.begin(), busy.end(), [](const Queue* a, const Queue* b) {
      return a->entries.front().sequence < b->entries.front().sequence;
    });
    std::size_t blocked = 0;
    for (Queue* queue : busy) {
      const Entry& entry = queue->entries.front();
      if (entry.may_start && !entry.may_start()) {
        if (++blocked == hardware_queues_) break;
        continue;
      }
      if (entry.run) entry.run();
      queue->entries.pop_front();
      ++queue->done;
      ran = true;
      progressed_.notify_all();
      break;
    }
  }
}

void ScriptedGpu::WaitUntil(const std::function<bool()>& condition) {
  std::unique_lock lock(mutex_);
  progressed_.wait(lock, condition);
}

void ScriptedGpu::WaitUntilIdle() {
  std::vector<Mark> marks;
  {
    const std::scoped_lock lock(mutex_);
    for (std::size_t stream = 0; stream < queues_.size(); ++stream)
      marks.emplace_back(stream, queues_.at(stream).enqueued);
  }
  WaitUntil([&] {
    return std::all_of(marks.begin(), marks.end(), [&](Mark mark) { return Reached(mark); });
  });
}

ScriptedGpu::Mark ScriptedGpu::Push(std::size_t stream, Entry entry) {
  Queue& queue = queues_.at(stream);
  std::unique_lock lock(mutex_);
  progressed_.wait(lock, [&] { return queue.entries.size() < kQueueSlots; });
  entry.sequence = ++sequence_;
  queue.entries.push_back(std::move(entry));
  return {stream, ++queue.enqueued};
}

ScriptedGpu::Mark ScriptedGpu::PushWork(std::size_t stream, std::uint32_t correlation, const Op& op,
                                        const std::function<void()>& effect) {
  return Push(stream, {nullptr, [this, correlation, op, effect] {
                         GpuRecord& record =
                             activity_.gpu.emplace_back(GpuRecord{op, correlation, {}});
                         record.op.start = record.op.end = CuptiNow();
                         if (effect) effect();
                       }});
}

CUresult ScriptedGpu::Call(const char* name, CUpti_CallbackId id, const void* parameters,
                           const std::function<CUresult(std::uint32_t)>& act) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionName = name;
  data.functionParams = parameters;
  data.functionReturnValue = &result;
  data.context = ThreadsContext();
  data.correlationId = ++correlation_;
  if (hold_) hold_->OnApiCall(CUPTI_CB_DOMAIN_DRIVER_API, id, data);
  const Nanos start = CuptiNow();
  result = act(data.correlationId);
  if (!windows_.empty()) {
    const std::scoped_lock lock(mutex_);
    ApiRecord& record = activity_.api.emplace_back();
    record.correlation = data.correlationId;
    record.call.name = Name(PlainCallName(name));
    record.call.thread = static_cast<std::uint32_t>(gettid());
    record.call.start = start;
    record.call.end = CuptiNow();
    record.call.outcome = OutcomeOf(result);
  }
  data.callbackSite = CUPTI_API_EXIT;
  if (hold_) hold_->OnApiCall(CUPTI_CB_DOMAIN_DRIVER_API, id, data);
  return result;
}

#define SCRIPTED_CALL(function, parameters, ...)                  \
  Call(#function, CUPTI_DRIVER_TRACE_CBID_##function, parameters, \
       [&]([[maybe_unused]] std::uint32_t correlation) {          \
         __VA_ARGS__;                                             \
         return CUDA_SUCCESS;                                     \
       })

void ScriptedGpu::LaunchKernel(std::size_t stream, const std::function<void()>& effect) {
  cuLaunchKernel_params parameters{};
  parameters.hStream = StreamHandle(stream);
  const auto prepare = [this] {
    if (Load(nullptr, nullptr) && hold_) hold_->OnModuleLoaded();
    if (!needs_more_local_memory.exchange(false)) return;
    WaitUntilIdle();
    ++stack_bytes_;
  };
  SCRIPTED_CALL(cuLaunchKernel, &parameters, prepare(); PushWork(stream, correlation, {}, effect));
}

bool ScriptedGpu::Load(CUfunction /*kernel*/, CUcontext /*context*/) {
  if (!module_is_unloaded.exchange(false)) return false;
  WaitUntilIdle();
  return true;
}

void ScriptedGpu::Launch(std::size_t stream) { LaunchKernel(stream, nullptr); }

void ScriptedGpu::LaunchLong(std::size_t stream) {
  std::unique_lock lock(mutex_);
  const auto taken = std::count_if(queues_.begin(), queues_.end(),
                                   [](const Queue& queue) { return !queue.entries.empty(); });
  const Mark behind{0,
                    static_cast<std::size_t>(taken) >= hardware_queues_ ? queues_[0].enqueued : 0};
  lock.unlock();
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  Push(stream,
       {[this, behind, end] { return Reached(behind) && std::chrono::steady_clock::now() >= end; },
        nullptr});
  Launch(stream);
}

void ScriptedGpu::LaunchFlagSetter(std::size_t stream) {
  flag_ = false;
  LaunchKernel(stream, [this] { flag_ = true; });
}

void ScriptedGpu::Record(std::size_t event, std::size_t stream) {
  const cuEventRecord_params parameters{EventHandle(event), StreamHandle(stream)};
  SCRIPTED_CALL(cuEventRecord, &parameters, events_.at(event) = Push(stream, {}));
}

void ScriptedGpu::WaitEvent(std::size_t stream, std::size_t event) {
  const cuStreamWaitEvent_params parameters{StreamHandle(stream), EventHandle(event), 0};
  SCRIPTED_CALL(
      cuStreamWaitEvent, &parameters,
      Push(stream, {[this, mark = events_.at(event)] { return Reached(mark); }, nullptr}));
}

bool ScriptedGpu::IsDone(std::size_t event) {
  const cuEventQuery_params parameters{EventHandle(event)};
  return Call("cuEventQuery", CUPTI_DRIVER_TRACE_CBID_cuEventQuery, &parameters,
              [&](std::uint32_t /*correlation*/) {
                const std::scoped_lock lock(mutex_);
                return Reached(events_.at(event)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
              }) == CUDA_SUCCESS;
}

void ScriptedGpu::SyncStream(std::size_t stream) {
  const cuStreamSynchronize_params parameters{StreamHandle(stream)};
  SCRIPTED_CALL(cuStreamSynchronize, &parameters,
                WaitUntil([&, mark = std::optional<Mark>()]() mutable {
                  if (!mark) mark.emplace(stream, queues_.at(stream).enqueued);
                  return Reached(*mark);
                }));
}

void ScriptedGpu::SyncEvent(std::size_t event) {
  const cuEventSynchronize_params parameters{EventHandle(event)};
  SCRIPTED_CALL(cuEventSynchronize, &parameters,
                WaitUntil([&] { return Reached(events_.at(event)); }));
}

void ScriptedGpu::SyncDevice() { SCRIPTED_CALL(cuCtxSynchronize, nullptr, WaitUntilIdle()); }

void ScriptedGpu::DownloadToPageable(std::size_t stream) {
  int value = 0;
  const cuMemcpyDtoHAsync_v2_params parameters{&value, kDeviceAddress, sizeof(value),
                                               StreamHandle(stream)};
  Op copy;
  copy.kind = OperationKind::kCopy;
  copy.direction = Direction::kDeviceToHost;
  copy.destination = MemoryKind::kPageable;
  SCRIPTED_CALL(
      cuMemcpyDtoHAsync_v2, &parameters, const std::scoped_lock lock(download_mutex_); WaitUntil(
          [this, mark = PushWork(stream, correlation, copy, nullptr)] { return Reached(mark); }));
}

void ScriptedGpu::SetAttribute() {
  const cuFuncSetAttribute_params parameters{};
  SCRIPTED_CALL(cuFuncSetAttribute, &parameters, const std::scoped_lock lock(download_mutex_));
}

void ScriptedGpu::ResetDevice() {
  const cuDevicePrimaryCtxReset_v2_params parameters{};
  const auto reset = [this] {
    if (hold_) hold_->OnContextDestroyed(ThreadsContext());
    WaitUntilIdle();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  };
  SCRIPTED_CALL(cuDevicePrimaryCtxReset_v2, &parameters, reset());
}

void ScriptedGpu::Allocate(std::size_t bytes) {
  static CUdeviceptr next = CUdeviceptr{1} << 40U;
  CUdeviceptr address = 0;
  const cuMemAlloc_v2_params parameters{&address, bytes};
  SCRIPTED_CALL(cuMemAlloc_v2, &parameters, address = std::exchange(next, next + bytes));
}

void ScriptedGpu::LoadModule() {
  CUmodule module = nullptr;
  const cuModuleLoadData_params parameters{&module, nullptr};
  SCRIPTED_CALL(cuModuleLoadData, &parameters, WaitUntilIdle());
}

void ScriptedGpu::CallTheUnknown() {
  constexpr CUpti_CallbackId kUnusedId = 5000;
  Call("cuTeleportAsync", kUnusedId, &context_object,
       [](std::uint32_t /*correlation*/) { return CUDA_SUCCESS; });
}

std::optional<GateDriver::ContextFacts> ScriptedGpu::Prepare(CUcontext /*context*/) {
  return ContextFacts{{words_->data(), 0, StreamHandle(kStreams), std::nullopt, std::nullopt,
                       nullptr, std::nullopt},
                      nullptr,
                      stack_bytes_};
}

CUcontext ScriptedGpu::ThreadsContext() { return reinterpret_cast<CUcontext>(&context_object); }

StreamFacts ScriptedGpu::Inspect(CUstream /*stream*/, CUcontext current) {
  return {StreamKind::kNonBlocking, current};
}

void ScriptedGpu::EnqueueGate(CUstream stream, CUcontext /*context*/, CUdeviceptr word,
                              std::uint32_t gate) {
  Push(StreamNumber(stream),
       {[this, word, gate] { return words_->at(word / sizeof(std::uint32_t)) >= gate; }, nullptr});
}

bool ScriptedGpu::IsBusy(CUstream stream, CUcontext /*context*/) {
  const std::scoped_lock lock(mutex_);
  return !queues_.at(StreamNumber(stream)).entries.empty();
}

MemoryFacts ScriptedGpu::Describe(CUdeviceptr address) {
  return {address == kDeviceAddress ? MemoryKind::kDevice : MemoryKind::kPageable};
}

Hold& ScriptedGpu::BeginProgram() {
  hold_ = std::make_shared<Hold>(*this, PlanWithoutWarmup());
  hold_->Switch(Holding::kFree);
  return *hold_;
}

Activity ScriptedGpu::Records() {
  const std::scoped_lock lock(mutex_);
  return activity_;
}

std::chrono::nanoseconds ScriptedGpu::RunUntraced() {
  passes += 'u';
  const auto start = std::chrono::steady_clock::now();
  body();
  const auto host_time = std::chrono::steady_clock::now() - start;
  WaitUntilIdle();
  return host_time;
}

HeldRun ScriptedGpu::RunHeld(const HoldPlan& plan) {
  passes += plan.only_streams ? 'p' : plan.kind == PassKind::kQueueCheck ? 'q' : 'h';
  if (plan.kind == PassKind::kMemory) passes.back() = 'm';
  activity_ = {};
  hold_ = std::make_shared<Hold>(*this, plan);
  for (int run = 0; run < plan.runs; ++run) body();
  const std::shared_ptr<Hold> hold = std::exchange(hold_, nullptr);
  hold->End();
  WaitUntilIdle();
  if (plan.kind == PassKind::kQueueCheck) activity_ = {};
  return AssembleHeldPass(plan.kind, hold->Take(), activity_, {}, RolesFromThisThread(),
                          [](StreamId /*id*/, const Stream& /*stream*/) {});
}

void ScriptedGpu::RunTimed(Calibrated /*calibrated*/) {
  if (windows_.empty()) activity_ = {};
  PassWindow& window = windows_.emplace_back();
  if (passes_beside_another_process-- > 0) window.conditions.reference_delay = 2'000'000;
  window.start = CuptiNow();
  window.conditions.host_time = RunUntraced().count();
  window.end = window.idle = CuptiNow();
  passes.back() = 't';
}

std::vector<Pass> ScriptedGpu::TakeTimed() {
  return AssembleTimedPasses(std::exchange(windows_, {}),
                             traces_timed_passes ? Records() : Activity(), RolesFromThisThread(),
                             [](StreamId /*id*/) { return Stream(); });
}

}  // namespace gpuexpect::detail
