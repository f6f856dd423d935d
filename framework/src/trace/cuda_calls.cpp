#include "trace/cuda_calls.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

constexpr std::string_view kRuntimePrefix = "cuda";
constexpr std::string_view kDriverPrefix = "cu";

// `names` are globs with a space between them, for what follows "cuda" or "cu".
struct Row {
  CallFacts facts;
  std::string_view names;
};

constexpr CallFacts Does(Action action, Role role = Role::kOther) { return {action, role}; }
constexpr CallFacts Is(Role role) { return {Action::kNone, role}; }
constexpr CallFacts Blocking(Action action) { return {action, Role::kOther, true}; }
constexpr CallFacts Drains(Role role) { return {Action::kNone, role, false, true}; }
constexpr CallFacts With(bool CallFacts::* property, CallFacts facts = {}) {
  facts.*property = true;
  return facts;
}

// The calls up to CUDA 13.5. The first row that matches counts. Whatever enqueues or waits is
// listed by its whole name, so that a newer call is unknown and not mistaken for an older one.
constexpr std::array kRows{
    Row{Does(Action::kLaunch),
        "Launch LaunchKernel LaunchKernelEx LaunchKernelExC LaunchCooperativeKernel "
        "LaunchCooperativeKernelMultiDevice LaunchGrid LaunchGridAsync"},
    Row{Does(Action::kGraphLaunch), "GraphLaunch"},
    Row{Does(Action::kCopy),
        "MemcpyAsync Memcpy?to?Async Memcpy?DAsync MemcpyPeerAsync Memcpy3DPeerAsync "
        "MemcpyToArrayAsync MemcpyFromArrayAsync Memcpy2DToArrayAsync Memcpy2DFromArrayAsync "
        "MemcpyToSymbolAsync MemcpyFromSymbolAsync"},
    Row{With(&CallFacts::copies_by_attributes, Does(Action::kCopy)),
        "MemcpyBatchAsync Memcpy3DBatchAsync MemcpyWithAttributesAsync "
        "Memcpy3DWithAttributesAsync"},
    Row{With(&CallFacts::orders_context, Blocking(Action::kCopy)), "MemcpyPeer Memcpy3DPeer"},
    Row{Blocking(Action::kCopy),
        "Memcpy Memcpy?to? Memcpy?D Memcpy2DUnaligned MemcpyToArray MemcpyFromArray "
        "MemcpyArrayToArray Memcpy2DToArray Memcpy2DFromArray Memcpy2DArrayToArray MemcpyToSymbol "
        "MemcpyFromSymbol"},
    Row{Does(Action::kMemset),
        "MemsetAsync Memset?DAsync MemsetD8Async MemsetD??Async MemsetD2D8Async MemsetD2D??Async"},
    Row{Blocking(Action::kMemset), "Memset Memset?D MemsetD8 MemsetD?? MemsetD2D8 MemsetD2D??"},
    Row{Does(Action::kHostFunction), "LaunchHostFunc StreamAddCallback"},
    Row{Does(Action::kStreamWork, Role::kAllocate),
        "MallocAsync MallocFromPoolAsync MemAllocAsync MemAllocFromPoolAsync"},
    Row{Does(Action::kStreamWork, Role::kFree), "FreeAsync MemFreeAsync"},
    Row{Does(Action::kStreamWork),
        "MemMapArrayAsync MemPrefetchAsync MemPrefetchBatchAsync MemDiscardBatchAsync "
        "MemDiscardAndPrefetchBatchAsync MemBatchDecompressAsync StreamAttachMemAsync GraphUpload "
        "StreamWriteValue?? SignalExternalSemaphoresAsync GraphicsMapResources "
        "GraphicsUnmapResources"},
    Row{Does(Action::kWaitValue), "StreamWaitValue?? StreamBatchMemOp WaitExternalSemaphoresAsync"},
    Row{Does(Action::kRecordEvent), "EventRecord EventRecordWithFlags"},
    Row{Does(Action::kWaitEvent), "StreamWaitEvent"},
    Row{Does(Action::kSyncStream), "StreamSynchronize"},
    Row{Does(Action::kSyncEvent), "EventSynchronize"},
    Row{Does(Action::kSyncDevice),
        "DeviceSynchronize CtxSynchronize ThreadSynchronize ExecutionCtxSynchronize"},
    Row{Does(Action::kQueryStream), "StreamQuery"},
    Row{Does(Action::kQueryEvent), "EventQuery"},
    Row{Does(Action::kBeginCapture),
        "StreamBeginCapture StreamBeginCaptureToGraph StreamBeginRecaptureToGraph "
        "StreamBeginCaptureToCig"},
    Row{Does(Action::kEndCapture), "StreamEndCapture StreamEndCaptureToCig"},
    Row{With(&CallFacts::orders_context),
        "CtxRecordEvent CtxWaitEvent GreenCtxRecordEvent GreenCtxWaitEvent ExecutionCtxRecordEvent "
        "ExecutionCtxWaitEvent"},

    Row{Is(Role::kAllocate),
        "Malloc Malloc3D Malloc*Array MallocHost MallocManaged MallocPitch HostAlloc HostRegister "
        "MemAlloc MemAllocHost MemAllocManaged MemAllocPitch MemHostAlloc MemHostRegister "
        "MemCreate *ArrayCreate Array3DCreate"},
    Row{Drains(Role::kFreeHost), "FreeHost MemFreeHost HostUnregister MemHostUnregister"},
    Row{Drains(Role::kFree), "Free Free*Array MemFree *ArrayDestroy *PeerUnregister G*Unregister*"},
    Row{Is(Role::kFree), "MemAddressFree"},
    Row{Drains(Role::kUnload), "*Unload"},
    Row{With(&CallFacts::shares_memory),
        "MulticastBind* LogicalEndpointBind* ImportExternalMemory MemExportToShareableHandle "
        "MemImportFromShareableHandle MemPool??portPointer IpcOpenMemHandle"},
    Row{With(&CallFacts::shares_memory, Is(Role::kGetter)), "IpcGetMemHandle"},
    Row{Drains(Role::kDeviceSetting), "*SetLimit"},
    Row{Is(Role::kLaunchPlumbing), "PushCallConfiguration PopCallConfiguration KernelGetName"},
    Row{Is(Role::kErrorGetter), "GetLastError PeekAtLastError GetErrorName GetErrorString"},
    Row{Is(Role::kSlowGetter), "GetDeviceProperties DeviceGetProperties MemGetInfo ChooseDevice"},
    Row{Is(Role::kGetter),
        "*Get* *CanAccessPeer DeviceComputeCapability DeviceTotalMem Occupancy* "
        "StreamIsCapturing FuncIsLoaded EventElapsedTime CreateChannelDesc *Enumerate* "
        "CtxFromGreenCtx GraphNodeFindInClone LogicalEndpointQuery"},
    Row{Is(Role::kLoad), "ModuleLoad* LibraryLoad*"},
    Row{Is(Role::kCreate), "*Create* GraphInstantiate*"},
    Row{Is(Role::kDeviceSetting), "*Set*Config *Reset*"},
    Row{With(&CallFacts::only_sets_own_thread, Is(Role::kSetting)),
        "SetDevice Ctx*Current ThreadExchangeStreamCaptureMode"},
    Row{Is(Role::kSetting), "*Set* *ablePeerAccess *CopyAttributes MemAdvise"},
    Row{Is(Role::kOther),
        "*Destroy* *Release* *Retain* *Import* *Export* *Register* *register* *Trim* *Init "
        "Init* GraphAdd* GraphClone GraphDebugDotPrint GraphExecUpdate GraphRemoveDependencies "
        "StreamUpdateCaptureDependencies Ipc*Handle Link* Logs* Profiler* Tensor* Multicast* "
        "LogicalEndpoint* Dev*Resource* MemAddressReserve MemMap MemUnmap FuncLoad CtxAttach "
        "CtxDetach *FlushGPUDirectRDMAWrites Bind* UnbindTexture ConfigureCall BinaryFree "
        "CompilePtx ThreadExit"},
};

constexpr std::array kTrivialCalls{"cuCtxGetCurrent",
                                   "cuCtxGetDevice",
                                   "cuDeviceGet",
                                   "cuDeviceGetAttribute",
                                   "cuDevicePrimaryCtxGetState",
                                   "cuDriverGetVersion",
                                   "cuGetErrorName",
                                   "cuGetErrorString",
                                   "cuGetProcAddress",
                                   "cuStreamGetCaptureInfo",
                                   "cuStreamIsCapturing",
                                   "cudaDeviceGetAttribute",
                                   "cudaGetDevice",
                                   "cudaGetDeviceCount",
                                   "cudaGetErrorName",
                                   "cudaGetErrorString",
                                   "cudaGetLastError",
                                   "cudaPeekAtLastError",
                                   "cudaStreamGetCaptureInfo",
                                   "cudaStreamIsCapturing"};

bool MatchesAny(std::string_view globs, std::string_view text) {
  while (!globs.empty()) {
    const std::string_view glob = globs.substr(0, globs.find(' '));
    if (MatchesGlob(glob, text)) return true;
    globs.remove_prefix(std::min(globs.size(), glob.size() + 1));
  }
  return false;
}

// Empty for a name that is not CUDA's.
std::string_view Stem(std::string_view name) {
  for (const std::string_view prefix : {kRuntimePrefix, kDriverPrefix}) {
    if (StartsWith(name, prefix)) return name.substr(prefix.size());
  }
  return {};
}

const CallFacts& LookUp(std::string_view name) {
  static constexpr CallFacts kUnknown{Action::kNone, Role::kOther, false, false, false, false};
  const std::string_view stem = Stem(name);
  const auto* const row = std::find_if(kRows.begin(), kRows.end(),
                                       [&](const Row& one) { return MatchesAny(one.names, stem); });
  if (row == kRows.end()) return kUnknown;
  // A family such as "*Set*" must not take in a newer call that sounds as if it did more.
  const bool only_by_family = row->facts.action == Action::kNone && !row->facts.orders_context;
  return only_by_family && MatchesAny("*Async *Synchronize* *Launch *Wait", stem) ? kUnknown
                                                                                  : row->facts;
}

}  // namespace

WaitKind KindOfDrain(const CallFacts& facts) {
  if (facts.Frees()) return WaitKind::kFree;
  return facts.role == Role::kDeviceSetting ? WaitKind::kDeviceSetting : WaitKind::kOther;
}

const CallFacts& FactsOf(std::string_view name) {
  struct Cache {
    std::mutex mutex;
    std::deque<std::string> names;
    std::unordered_map<std::string_view, const CallFacts*> facts;
  };
  static Cache& cache = *new Cache();  // A program's trace is made at exit.
  const std::scoped_lock lock(cache.mutex);
  if (const auto found = cache.facts.find(name); found != cache.facts.end()) return *found->second;
  return *(cache.facts[cache.names.emplace_back(name)] = &LookUp(name));
}

bool IsTrivialCall(std::string_view name) {
  return std::find(kTrivialCalls.begin(), kTrivialCalls.end(), name) != kTrivialCalls.end();
}

bool MatchesATrivialCall(std::string_view glob) {
  return std::any_of(kTrivialCalls.begin(), kTrivialCalls.end(),
                     [&](const char* name) { return MatchesGlob(glob, name); });
}

bool IsUnexplained(const Call& call) {
  if (call.outcome == Outcome::kFailed) return false;
  if (call.unexplained || call.action != Action::kNone) return call.unexplained;
  // A copy of no bytes rightly has no action, but a synchronise always has one.
  const CallFacts& facts = FactsOf(call);
  return !facts.known || Synchronizes(facts.action);
}

bool LaunchesFromDevice(std::string_view symbol) {
  return symbol.find("Launch") != std::string_view::npos &&
         MatchesAny("cudaGraphLaunch *cuda*LaunchDevice*", symbol);
}

bool IsRuntimeCall(const Call& call) { return StartsWith(call.name.str(), kRuntimePrefix); }

}  // namespace gpuexpect::detail
