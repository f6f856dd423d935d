#include "capture/cuda/subscriber.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include "capture/access_capture.h"
#include "capture/capture.h"
#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/host/call_stacks.h"
#include "capture/host/loaded_modules.h"
#include "capture/profile/sampling.h"
#include "capture/program_capture.h"
#include "capture/python_reader.h"
#include "capture/state/device_code.h"
#include "capture/state/graphs.h"
#include "capture/state/registry.h"
#include "capture/state/stream_captures.h"
#include "capture/timeline/activity.h"
#include "capture/timeline/pass_ending.h"
#include "code/loaded_code.h"
#include "support/settings.h"
#include "support/this_library.h"
#include "trace/cuda_calls.h"
#include "trace/libraries.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

struct Subscription {
  CUpti_SubscriberHandle handle = nullptr;
  std::shared_ptr<CallTracker> observer;  // Only through std::atomic_load and std::atomic_store.
  std::atomic<CallTracker*> lasting_observer = nullptr;  // The same one, if it lasts for good.
  std::atomic<bool> handed_back = false;
  bool came_second = false;
  std::recursive_mutex switch_mutex;  // CUPTI lets one thread at a time switch callbacks.
  std::mutex fault_mutex;
  std::optional<std::string> fault;
};

thread_local std::size_t modules_loaded = 0;

// Never destroyed: CUDA's exit handlers make callbacks.
Subscription& TheSubscription() {
  static auto* const kSubscription = new Subscription();
  return *kSubscription;
}

std::shared_ptr<CallTracker> Observer() {
  return OwnCalls::Active() ? nullptr : std::atomic_load(&TheSubscription().observer);
}

void SetFault(std::string fault) {
  const std::scoped_lock lock(TheSubscription().fault_mutex);
  TheSubscription().fault = std::move(fault);
}

void OnStreamCreated(CUcontext context, CUstream handle) {
  StreamId id;
  if (cuptiGetContextId(context, &id.context) != CUPTI_SUCCESS ||
      cuptiGetStreamIdEx(context, handle, /*perThreadStream=*/0, &id.stream) != CUPTI_SUCCESS) {
    return;  // Its work is still recorded, on a stream with no known handle.
  }
  Stream stream;
  stream.handle = reinterpret_cast<std::uint64_t>(handle);
  Registry::Get().AddStream(id, stream);
}

// A module loads inside the first call that needs it, so the stack says whose it is. One that loads
// with the context, or on gpuexpect's behalf, may be anyone's.
bool IsLoadedByUsersCode() {
  if (OwnCalls::Active() || TextSetting("CUDA_MODULE_LOADING") == "EAGER" ||
      TextSetting("CUDA_MODULE_DATA_LOADING") == "EAGER")
    return false;
  const std::vector<void*> addresses = CurrentStack().addresses;
  for (void* address : addresses) {
    const std::optional<LoadedModule> module = ModuleAt(reinterpret_cast<std::uintptr_t>(address));
    const std::string name = module ? std::filesystem::path(module->path).filename() : "";
    if (MustNotBeDisassembled(name) && !StartsWithAny(name, {"libcuda.", "libcupti"})) return false;
  }
  // Python's packages have no closed library linked into them, and their symbols are slow to read.
  if (HasPythonReader()) return true;
  const LastingFrames frames = FramesAt(addresses);
  return std::none_of(frames.begin(), frames.end(), &IsClosedGpuLibrary);
}

void OnModuleLoaded(const CUpti_ModuleResourceData& module) {
  if (module.pCubin == nullptr) return;
  AddModule({module.pCubin, module.cubinSize}, WillSample());
  // The audit and `gpuexpect record` judge no time.
  const bool is_wanted =
      TheSubscription().lasting_observer == nullptr || TextSetting(kCubinsVariable);
  if (is_wanted && IsLoadedByUsersCode())
    KeepCubin(module.moduleId, {module.pCubin, module.cubinSize});
}

void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    Registry::Get().AddContext(data.context);
    SamplingOnContextCreated(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    if (const auto observer = Observer()) observer->OnContextDestroyed(data.context);
    SamplingOnContextDestroyed(data.context);
    Registry::Get().RemoveContext(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_STREAM_CREATED) {
    OnStreamCreated(data.context, data.resourceHandle.stream);
    if (const auto observer = Observer()) observer->OnStreamCreated(data.resourceHandle.stream);
  } else if (id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING) {
    Registry::Get().StreamDestroyed(reinterpret_cast<std::uint64_t>(data.resourceHandle.stream));
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    OnModuleLoaded(As<CUpti_ModuleResourceData>(data.resourceDescriptor));
    ++modules_loaded;
    SamplingOnModuleLoaded();
    if (const auto observer = Observer()) observer->OnModuleLoaded();
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    ForgetCubin(As<CUpti_ModuleResourceData>(data.resourceDescriptor).moduleId);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    OnGraphNodeCreated(As<CUpti_GraphData>(data.resourceDescriptor));
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    OnGraphNodeCloned(As<CUpti_GraphData>(data.resourceDescriptor));
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
    OnGraphNodeDestroyed(As<CUpti_GraphData>(data.resourceDescriptor));
  }
}

void SwitchCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
  GPUEXPECT_CUPTI(cuptiEnableCallback, on ? 1 : 0, TheSubscription().handle, domain, id);
}

// An observer has all the calls anyway.
void SwitchWorkCallbacks() {
  const std::scoped_lock lock(TheSubscription().switch_mutex);
  const bool on = NeedsWorkCalls();
  SwitchCallback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, on);
  if (Observation::AnyIsActive()) return;
  for (const CUpti_CallbackId id : WorkCalls()) SwitchCallback(CUPTI_CB_DOMAIN_DRIVER_API, id, on);
}

void CUPTIAPI OnCallback(void* /*user_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  try {
    const bool is_own = OwnCalls::Active();
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !is_own &&
        OnCaptureCall(id, As<CUpti_CallbackData>(data)))
      SwitchWorkCallbacks();
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      OnResource(id, As<CUpti_ResourceData>(data));
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
      const char* message = static_cast<const CUpti_StateData*>(data)->notification.message;
      SetFault(
          fmt::format("CUPTI shut down: {}", message != nullptr ? message : "no reason given"));
    } else if (CallTracker* lasting = TheSubscription().lasting_observer;
               lasting != nullptr && !is_own) {
      lasting->OnApiCall(domain, id, As<CUpti_CallbackData>(data));  // With no lock and no count.
    } else if (const auto observer = Observer()) {
      observer->OnApiCall(domain, id, As<CUpti_CallbackData>(data));
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      NoteHandles(id, As<CUpti_CallbackData>(data), /*is_tracked=*/false);
    }
  } catch (const std::exception& error) {
    SetFault(fmt::format("a CUPTI callback failed: {}", error.what()));
  }
}

// Primary contexts made before the subscription sent no callback.
void AddActivePrimaryContexts() {
  const int devices = DeviceCount();
  for (CUdevice device = 0; device < devices; ++device) {
    unsigned flags = 0;
    int active = 0;
    GPUEXPECT_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
    if (active == 0) continue;
    CUcontext context = nullptr;
    GPUEXPECT_DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    Registry::Get().AddContext(context);
    GPUEXPECT_DRIVER(cuDevicePrimaryCtxRelease, device);
  }
}

void WatchHandles() {
  for (CUpti_CallbackId id = 0; id < HandleCalls().size(); ++id) {
    if (HandleCalls()[id]) SwitchCallback(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
  }
  for (const CUpti_CallbackId id : CaptureCalls())
    SwitchCallback(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
  SwitchWorkCallbacks();
}

void Attach() {
  RequireUsableCupti();
  CUpti_SubscriberHandle handle = nullptr;
  const CUptiResult result = cuptiSubscribe(&handle, &OnCallback, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    TheSubscription().came_second = true;
    throw Error(
        "another tool holds CUPTI (such as Nsight, compute-sanitizer, cuda-gdb or a profiler "
        "library)");
  }
  CheckCupti(result, "cuptiSubscribe");
  TheSubscription().handle = handle;
  GPUEXPECT_CUPTI(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  RegisterActivityBuffers();
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_STREAM_CREATED, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING}) {
    GPUEXPECT_CUPTI(cuptiEnableCallback, 1, handle, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  GPUEXPECT_CUPTI(cuptiEnableCallback, 1, handle, CUPTI_CB_DOMAIN_STATE,
                  CUPTI_CBID_STATE_FATAL_ERROR);
  CurrentStack();  // The first unwinding loads a library, which must not happen in a callback.
  WatchHandles();
}

template <typename Step>
std::optional<std::string> ErrorFrom(Step step) {
  try {
    step();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

const std::optional<std::string>& WhyNotSubscribed() {
  static const pid_t kProcess = getpid();
  if (getpid() != kProcess) {
    throw Error(
        "CUDA cannot be used in a forked child. For death tests, set the style to \"threadsafe\"");
  }
  static const auto& kHandedBack = *new std::optional<std::string>("CUPTI was left to a profiler");
  if (TheSubscription().handed_back) return kHandedBack;
  static const auto& kReason = *new std::optional(ErrorFrom(&Attach));
  return kReason;
}

void Observe(std::shared_ptr<CallTracker> observer) {
  const std::scoped_lock lock(TheSubscription().switch_mutex);
  const bool on = observer != nullptr;
  TheSubscription().lasting_observer = nullptr;
  std::atomic_store(&TheSubscription().observer, {});
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API})
    GPUEXPECT_CUPTI(cuptiEnableDomain, on ? 1 : 0, TheSubscription().handle, domain);
  if (!on) WatchHandles();
  if (on && !observer->WantsTrivialCalls()) {
    for (const TrivialCallback& call : TrivialCallbacks()) {
      // The set-up that the runtime nests in any other would pass for calls of the program's own.
      const Role role = FactsOf(call.name).role;
      if (call.domain == CUPTI_CB_DOMAIN_DRIVER_API || role == Role::kErrorGetter ||
          role == Role::kLaunchPlumbing)
        SwitchCallback(call.domain, call.id, false);
    }
  }
  if (on) observer->Restart();
  if (on && observer->LastsForGood()) TheSubscription().lasting_observer = observer.get();
  std::atomic_store(&TheSubscription().observer, std::move(observer));
}

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

// Child processes inherit the variable, and must be left their own use of CUPTI.
bool offered_by_this_process = false;

// Where a tool such as Nsight has set the variable, it goes first.
__attribute__((constructor)) void OfferInjection() {
  offered_by_this_process = std::getenv(kInjectionVariable) == nullptr;
  setenv(kInjectionVariable, ThisLibrary().c_str(), /*overwrite=*/0);
}

}  // namespace

std::optional<std::string> SubscribeToCupti() { return WhyNotSubscribed(); }

std::optional<std::string> SubscribeUnlessAnotherToolWill() {
  return offered_by_this_process ? WhyNotSubscribed() : WhyCuptiIsLeftToAnotherTool();
}

std::optional<std::string> WhyCuptiIsLeftToAnotherTool() {
  if (offered_by_this_process) return std::nullopt;
  return fmt::format("{} was set when the program started, so CUPTI is left to another tool",
                     kInjectionVariable);
}

void ClaimInheritedInjection() {
  const char* library = std::getenv(kInjectionVariable);
  std::error_code absent;
  offered_by_this_process |=
      library != nullptr && std::filesystem::equivalent(library, ThisLibrary(), absent);
}

// cuptiFinalize also forgets the clock and the buffers, for which a profiler has its own.
void HandBackCupti() {
  if (ProgramCapture::Exists() || CapturesAccesses())
    throw Error("a profiler would see nothing, because gpuexpect is following this whole program");
  Subscription& subscription = TheSubscription();
  if (subscription.handed_back.exchange(true) || subscription.handle == nullptr) return;
  SynchronizeContexts();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  GPUEXPECT_CUPTI(cuptiUnsubscribe, subscription.handle);
  CheckCupti(cuptiFinalize(), "cuptiFinalize");
}

bool AnotherLibraryHoldsCupti() {
  return WhyNoTracing() && (TheSubscription().handed_back ||
                            (TheSubscription().came_second && offered_by_this_process));
}

std::optional<std::string> WhyNoTracing() {
  if (CapturesAccesses()) return "`gpuexpect races` is following this program";
  if (ProgramCapture::Exists()) return "`gpuexpect record` is tracing this program";
  if (const std::optional<std::string>& reason = WhyNotSubscribed()) return reason;
  static const std::optional<std::string> kReason = ErrorFrom(&AddActivePrimaryContexts);
  return kReason;
}

Device CurrentDevice() {
  CUdevice ordinal = 0;
  if (const std::optional<CUdevice> working = Registry::Get().WorkingDevice()) {
    ordinal = *working;
  } else if (TheDriver().cuCtxGetDevice(&ordinal) != CUDA_SUCCESS) {
    ordinal = 0;
  }
  std::array<char, 256> model{};
  GPUEXPECT_DRIVER(cuDeviceGetName, model.data(), static_cast<int>(model.size()), ordinal);
  Device device;
  device.model = model.data();
  CUuuid uuid{};
  GPUEXPECT_DRIVER(cuDeviceGetUuid_v2, &uuid, ordinal);
  device.card = Fingerprint({uuid.bytes, sizeof uuid.bytes});
  int major = 0;
  int minor = 0;
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                   ordinal);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                   ordinal);
  device.compute_capability = (10 * major) + minor;
  GPUEXPECT_DRIVER(cuDriverGetVersion, &device.driver_version);
  if (!CapturesAccesses()) device.cupti_version = CuptiVersion();
  return device;
}

Observation::Observation(std::shared_ptr<CallTracker> observer)
    : earlier_(std::atomic_load(&TheSubscription().observer)) {
  Observe(std::move(observer));
}

Observation::~Observation() {
  if (const auto error = ErrorFrom([this] { Observe(earlier_); })) SetFault(*error);
}

bool Observation::AnyIsActive() { return std::atomic_load(&TheSubscription().observer) != nullptr; }

UnwatchedCaptures::UnwatchedCaptures() {
  PauseCaptureWatch(true);
  if (const auto error = ErrorFrom(&SwitchWorkCallbacks)) SetFault(*error);
}

UnwatchedCaptures::~UnwatchedCaptures() {
  PauseCaptureWatch(false);
  if (const auto error = ErrorFrom(&SwitchWorkCallbacks)) SetFault(*error);
}

std::size_t ModulesLoadedByThisThread() { return modules_loaded; }

std::optional<std::string> TracingFault() {
  const std::scoped_lock lock(TheSubscription().fault_mutex);
  return TheSubscription().fault;
}

}  // namespace gpuexpect::detail
