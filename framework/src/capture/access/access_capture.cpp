#include "capture/access_capture.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <exception>

#include "capture/access/call_follower.h"
#include "capture/access/own_allocations.h"
#include "capture/state/registry.h"
#include "capture/timeline/pass_ending.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

// Never destroyed: CUDA's exit handlers make callbacks.
std::atomic<CallFollower*> the_follower = nullptr;

// A forked child cannot use CUDA, and may have a copy of a lock that another thread held.
pid_t followed_process = 0;

std::atomic<bool> is_asked_for = false;
std::atomic<const std::string*> why_not_started = nullptr;

// It does not start CUDA.
bool HasCudaStarted() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  int count = 0;
  return reinterpret_cast<CUresult (*)(int*)>(dlsym(driver, "cuDeviceGetCount"))(&count) ==
         CUDA_SUCCESS;
}

// The Sanitizer API gives the driver's calls the ids and the parameters that CUPTI gives them.
CUpti_CallbackData AsCuptiHasIt(const void* untyped) {
  const auto& data = As<Sanitizer_CallbackData>(untyped);
  CUpti_CallbackData same{};
  same.callbackSite = data.callbackSite == SANITIZER_API_ENTER ? CUPTI_API_ENTER : CUPTI_API_EXIT;
  same.functionName = data.functionName;
  same.functionParams = data.functionParams;
  same.functionReturnValue = const_cast<void*>(data.functionReturnValue);
  same.context = data.context;
  return same;
}

void OnResource(CallFollower& follower, Sanitizer_CallbackId id, const void* data) {
  if (id == SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_FINISHED) {
    Registry::Get().AddContext(As<Sanitizer_ResourceContextData>(data).context);
  } else if (id == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    Registry::Get().RemoveContext(As<Sanitizer_ResourceContextData>(data).context);
    follower.OnContextDestroyed(As<Sanitizer_ResourceContextData>(data).context);
  } else if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
    follower.code().OnModuleLoaded(As<Sanitizer_ResourceModuleData>(data));
  } else if (id == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    follower.code().OnModuleUnloading(As<Sanitizer_ResourceModuleData>(data).module);
  } else if (id == SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC ||
             id == SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC) {
    follower.OnAddresses(As<Sanitizer_ResourceMemoryData>(data), /*are_cudas=*/true);
  } else if (id == SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE ||
             id == SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE) {
    follower.OnAddresses(As<Sanitizer_ResourceMemoryData>(data), /*are_cudas=*/false);
  }
}

void SANITIZERAPI OnCallback(void* user_data, Sanitizer_CallbackDomain domain,
                             Sanitizer_CallbackId id, const void* data) {
  if (OwnCalls::Active() || getpid() != followed_process) return;
  const OwnAllocations own_allocations;
  CallFollower& follower = *static_cast<CallFollower*>(user_data);
  try {
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) {
      follower.OnApiCall(CUPTI_CB_DOMAIN_DRIVER_API, id, AsCuptiHasIt(data));
    } else if (domain == SANITIZER_CB_DOMAIN_RUNTIME_API) {
      follower.OnApiCall(CUPTI_CB_DOMAIN_RUNTIME_API, id, AsCuptiHasIt(data));
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE) {
      OnResource(follower, id, data);
    } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN) {
      follower.OnLaunch(As<Sanitizer_LaunchData>(data));
    } else if (domain == SANITIZER_CB_DOMAIN_MEMSET && id == SANITIZER_CBID_MEMSET_STARTING) {
      follower.OnMemset(As<Sanitizer_MemsetData>(data));
    } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS &&
               id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) {
      follower.OnGraphNode(As<Sanitizer_GraphNodeLaunchData>(data));
    }
  } catch (const std::exception& error) {
    follower.log().AddGap(Evidence::kRecords,
                          fmt::format("a callback of the Sanitizer API failed: {}", error.what()));
  }
}

}  // namespace

void StartAccessCapture() {
  const OwnAllocations own_allocations;
  followed_process = getpid();
  TheSanitizer();
  the_follower = new CallFollower();
  Sanitizer_SubscriberHandle subscriber = nullptr;
  GPUEXPECT_SANITIZER(sanitizerSubscribe, &subscriber, &OnCallback, the_follower);
  for (const Sanitizer_CallbackDomain domain :
       {SANITIZER_CB_DOMAIN_DRIVER_API, SANITIZER_CB_DOMAIN_RUNTIME_API,
        SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CB_DOMAIN_MEMSET,
        SANITIZER_CB_DOMAIN_GRAPHS})
    GPUEXPECT_SANITIZER(sanitizerEnableDomain, 1, subscriber, domain);
}

bool CapturesAccesses() { return the_follower != nullptr; }

void CaptureAccessesOnceCudaStarts() { is_asked_for = true; }

bool StartAccessCaptureIfAsked() {
  try {
    if (is_asked_for) StartAccessCapture();
  } catch (const Error& error) {
    why_not_started = new std::string(error.what());
  }
  return is_asked_for;
}

std::optional<ProgramRun> TakeAccesses(NewGaps new_gaps) {
  if (const std::string* reason = why_not_started) throw Error(*reason);
  CallFollower* follower = the_follower;
  if (follower == nullptr && HasCudaStarted())
    throw Error("CUDA had started before gpuexpect could follow it, or under another tool");
  if (follower == nullptr) return std::nullopt;
  CudaThread().Run(&SynchronizeContexts);
  follower->NoteDeviceIdle();
  follower->WaitUntilCollected();
  return {{follower->device(), follower->log().TakeStretch(new_gaps), std::nullopt}};
}

void NoteDeviceIdle() {
  if (CallFollower* follower = the_follower) follower->NoteDeviceIdle();
}

ProgramRun FinishAccessCapture(const std::optional<std::string>& why_dying) {
  CallFollower& follower = *the_follower;
  if (!why_dying) follower.WaitUntilCollected();
  ProgramRun program{follower.device(), follower.log().SoFar(), std::nullopt};
  if (why_dying) AddGap(program.run.pass, Evidence::kEnd, *why_dying);
  return program;
}

}  // namespace gpuexpect::detail
