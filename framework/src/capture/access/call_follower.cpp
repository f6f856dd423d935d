#include "capture/access/call_follower.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <utility>

#include "capture/access/lasting_thread_local.h"
#include "capture/access/node_matching.h"
#include "capture/capture.h"
#include "capture/cuda/driver.h"
#include "capture/state/shared_events.h"
#include "capture/timeline/activity.h"

namespace gpuexpect::detail {
namespace {

// The Sanitizer API gives the driver's calls the ids and the parameters that CUPTI gives them.
CUpti_CallbackData AsCuptiHasIt(const Sanitizer_CallbackData& data) {
  CUpti_CallbackData same{};
  same.callbackSite = data.callbackSite == SANITIZER_API_ENTER ? CUPTI_API_ENTER : CUPTI_API_EXIT;
  same.functionName = data.functionName;
  same.functionParams = data.functionParams;
  same.functionReturnValue = const_cast<void*>(data.functionReturnValue);
  same.context = data.context;
  return same;
}

constexpr std::array<CUpti_CallbackId, 10> kSharingCalls{
    CUPTI_DRIVER_TRACE_CBID_cuMulticastBindAddr,
    CUPTI_DRIVER_TRACE_CBID_cuMulticastBindMem,
    CUPTI_DRIVER_TRACE_CBID_cuIpcGetMemHandle,
    CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle,
    CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle_v2,
    CUPTI_DRIVER_TRACE_CBID_cuMemExportToShareableHandle,
    CUPTI_DRIVER_TRACE_CBID_cuMemImportFromShareableHandle,
    CUPTI_DRIVER_TRACE_CBID_cuMemPoolExportPointer,
    CUPTI_DRIVER_TRACE_CBID_cuMemPoolImportPointer,
    CUPTI_DRIVER_TRACE_CBID_cuImportExternalMemory};

bool IsCapturing(CUstream stream) {
  const OwnCalls own_calls;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return stream != CU_STREAM_LEGACY &&
         TheDriver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Of a pool, or of cuMemCreate.
bool IsOtherHostMemory(const BlockChange& change) {
  if (change.frees) return false;
  if (change.allocator != Allocator::kStreamOrdered)
    return change.allocator == Allocator::kPinned && change.address == 0;
  const OwnCalls own_calls;
  const MemoryKind kind = DescribeMemory(change.address).kind;
  return kind == MemoryKind::kPinned || kind == MemoryKind::kManaged;
}

BlockChange MappingOf(const void* parameters) {
  const auto& call = As<cuMemMap_params>(parameters);
  return {0, Allocator::kVirtual, false, call.size, call.ptr};
}

// Accesses are compared by their addresses.
bool GivesASecondAddress(CUpti_CallbackId id, const void* parameters) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemHostGetDevicePointer_v2) {
    const auto& call = As<cuMemHostGetDevicePointer_v2_params>(parameters);
    return *call.pdptr != reinterpret_cast<CUdeviceptr>(call.p);
  }
  return id == CUPTI_DRIVER_TRACE_CBID_cuMemMap && IsMappedTwice(MappingOf(parameters).address);
}

AccessLog::Pages PagesToProtect(CUpti_CallbackId id, const void* parameters) {
  if (id != CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2) return AccessLog::Pages::kAll;
  // Such pages may not be writable again afterwards.
  constexpr unsigned kSpecial = CU_MEMHOSTREGISTER_READ_ONLY | CU_MEMHOSTREGISTER_IOMEMORY;
  return (As<cuMemHostRegister_v2_params>(parameters).Flags & kSpecial) != 0
             ? AccessLog::Pages::kNone
             : AccessLog::Pages::kWhole;
}

MemoryKind KindOf(Allocator allocator) {
  if (allocator == Allocator::kPinned) return MemoryKind::kPinned;
  return allocator == Allocator::kManaged ? MemoryKind::kManaged : MemoryKind::kDevice;
}

}  // namespace

struct CallFollower::Thread {
  int runtime_depth = 0;
  int driver_depth = 0;
  const char* runtime_name = nullptr;
  OpenCall open;
};

CallFollower::Thread& CallFollower::ThisThread() { return LastingThreadLocal<Thread>(); }

void CallFollower::OnRuntimeCall(const Sanitizer_CallbackData& data) {
  Thread& thread = ThisThread();
  if (data.callbackSite == SANITIZER_API_ENTER) {
    if (thread.runtime_depth++ == 0) thread.runtime_name = data.functionName;
  } else if (thread.runtime_depth > 0) {
    if (--thread.runtime_depth == 0) thread.runtime_name = nullptr;
  }
}

void CallFollower::OnDriverCall(CUpti_CallbackId id, const Sanitizer_CallbackData& data) {
  Thread& thread = ThisThread();
  const bool enters = data.callbackSite == SANITIZER_API_ENTER;
  if (!enters && thread.driver_depth == 0) return;  // The one that started this.
  thread.driver_depth += enters ? 1 : -1;
  if (thread.driver_depth > (enters ? 1 : 0)) return;
  HostWatch* watch = log_.host_watch();
  if (watch != nullptr && enters) watch->EnterDriver();
  const CUpti_CallbackData same = AsCuptiHasIt(data);
  OnGraphCall(id, same, /*recording=*/false);
  OnEventCall(id, same);
  std::vector<BlockChange> changes = OnMemoryCall(id, same);
  if (enters) {
    thread.open = {};
    thread.open.name = thread.runtime_name != nullptr ? thread.runtime_name : data.functionName;
    Enter(thread.open, id, data);
    return;
  }
  if (watch != nullptr) watch->LeaveDriver();
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemMap) changes.push_back(MappingOf(data.functionParams));
  OpenCall open = std::exchange(thread.open, {});
  Leave(open, id, data, changes);
}

void CallFollower::Log(OpenCall& open, CUcontext context) {
  if (open.decoded.stream != nullptr) {
    open.stream = streams_.Find(open.decoded.stream, context);
    context = open.stream->context;
  }
  if (open.decoded.context != nullptr) context = open.decoded.context;
  open.logged = log_.Begin(open.name, open.decoded, streams_.NumberOf(context),
                           open.stream ? &*open.stream : nullptr);
}

void CallFollower::Enter(OpenCall& open, CUpti_CallbackId id, const Sanitizer_CallbackData& data) {
  thread_local auto& known_facts = *new std::vector<const CallFacts*>();
  known_facts.resize(std::max<std::size_t>(known_facts.size(), id + 1));
  if (known_facts[id] == nullptr) known_facts[id] = &FactsOf(PlainCallName(data.functionName));
  const DriverCall& call = open.decoded =
      DecodeDriverCall(id, *known_facts[id], data.functionParams);
  const Action action = call.facts.action;
  if (call.effect == HandleEffect::kDestroysStream) return streams_.ForgetStream(call.stream);
  if (call.effect == HandleEffect::kDestroysEvent) return log_.ForgetEvent(call.event);
  if (call.freed != 0) return log_.StopWatching(call.freed);
  if (call.facts.orders_context || id == CUPTI_DRIVER_TRACE_CBID_cuGreenCtxCreate) {
    log_.AddGap(Evidence::kOrder, fmt::format("the order that comes with {} is not followed",
                                              PlainCallName(open.name)));
  }
  // A query is logged only if it finds the work done.
  if (Enqueues(action) || Synchronizes(action) || !call.facts.known) Log(open, data.context);
  if (open.stream && (action == Action::kLaunch || action == Action::kGraphLaunch))
    open.shadow = ShadowOf(open.stream->context);
  if (action == Action::kGraphLaunch) open.graph = FindGraph(call.graph);
}

void CallFollower::Leave(OpenCall& open, CUpti_CallbackId id, const Sanitizer_CallbackData& data,
                         const std::vector<BlockChange>& changes) {
  const Action action = open.decoded.facts.action;
  const Outcome outcome = data.functionReturnValue != nullptr
                              ? OutcomeOf(As<std::uint32_t>(data.functionReturnValue))
                              : Outcome::kSucceeded;
  const bool succeeded = outcome == Outcome::kSucceeded;
  const bool allocates = !changes.empty() && !changes.front().frees && changes.front().address != 0;
  if (succeeded && open.logged == kNone && (Queries(action) || allocates)) Log(open, data.context);
  const bool captured = succeeded && Enqueues(action) && IsCapturing(open.decoded.stream);
  if (succeeded && !captured) {
    bound_.OnCall(id, data.functionParams);
    streams_.OnCall(id, data.functionParams, data.context);
    if (open.stream && open.stream->stream.kind == StreamKind::kUnknown)
      log_.AddGap(Evidence::kOrder, "a stream was made by a call that gpuexpect does not know");
    if (std::count(kSharingCalls.begin(), kSharingCalls.end(), id) != 0) {
      log_.AddGap(
          Evidence::kAllWork,
          fmt::format("{} shares memory with another process or API, whose accesses are not seen",
                      PlainCallName(open.name)));
    }
    if (GivesASecondAddress(id, data.functionParams)) {
      log_.AddGap(Evidence::kAllWork,
                  fmt::format("{} gives a block a second address, and a race between accesses at "
                              "the two is not seen",
                              PlainCallName(open.name)));
    }
    if (std::any_of(changes.begin(), changes.end(), &IsOtherHostMemory)) {
      log_.AddGap(Evidence::kAllWork,
                  fmt::format("the host's accesses are not seen in the host memory of {}",
                              PlainCallName(open.name)));
    }
    ChangeBlocks(open, changes, PagesToProtect(id, data.functionParams), data.context, kNone);
  }
  if (open.logged == kNone) return;

  if (succeeded && !captured) AddRestOfWork(open, id, data);
  log_.End(open.logged, outcome, captured, open.works);
  if (open.slots) open.shadow->Collect(*open.slots, open.decoded.stream);
}

// What takes calls to the driver, which cannot be made from inside it.
void CallFollower::AddRestOfWork(OpenCall& open, CUpti_CallbackId id,
                                 const Sanitizer_CallbackData& data) {
  const OwnCalls own_calls;
  const Action action = open.decoded.facts.action;
  const auto add = [&](Work work) {
    open.works.push_back(log_.AddWork(open.logged, std::move(work)));
  };
  for (Work& copy :
       action == Action::kCopy ? CopiesOf(id, data.functionParams) : std::vector<Work>())
    add(std::move(copy));
  if (action == Action::kGraphLaunch) AddGraphWork(open, data.context);
  if (action == Action::kHostFunction) AddHostFunction(open, kNone);
  for (const auto& [work, module] : open.modules) {
    module->FindVariables([&](const Block& variable) {
      program_bytes_ += variable.bytes;
      log_.AddBlock(variable, data.context, AccessLog::Pages::kAll);
    });
    if (!module->constants.empty())
      log_.AddKnown(work, {{AccessKind::kRead, Unseen::kConstant, module->constants}});
  }
  if (action == Action::kLaunch && open.works.empty())
    add({std::nullopt, kNone, {AnyBytes(Unseen::kNotPatched)}});
  // The Sanitizer API does not say which kind of memory a memset is in.
  if (action == Action::kMemset && !open.works.empty() && open.decoded.facts.blocking_form) {
    log_.SetDestination(open.works.front(),
                        DescribeMemory(WordAt<CUdeviceptr>(data.functionParams, 0)).kind);
  }
}

void CallFollower::AddGraphWork(OpenCall& open, CUcontext context) {
  const auto is_unmatched = [](const LaunchedNode& one) { return one.node == kNone; };
  if (open.graph && std::all_of(open.nodes.begin(), open.nodes.end(), is_unmatched)) {
    std::vector<NodeLook> looks;
    looks.reserve(open.nodes.size());
    for (const LaunchedNode& one : open.nodes) looks.push_back(one.look);
    const std::vector<Index> matches = MatchNodes(open.graph->graph, open.graph->looks, looks);
    for (std::size_t at = 0; at < matches.size(); ++at) open.nodes[at].node = matches[at];
  }
  for (const auto& [look, node, work] : open.nodes) {
    if (node == kNone || open.shares_slots) {
      log_.AddGapOfOneUse(
          "some work could not be matched to a node of its graph. It is in the body of a "
          "conditional node, or is launched from the device, or the cudaGraph_t was destroyed "
          "before the launch");
    } else if (look.kind == NodeLook::Kind::kHostFunction) {
      AddHostFunction(open, node);
    } else if (look.kind != NodeLook::Kind::kCopy) {
      log_.SetNode(work, node);
    } else {
      // The Sanitizer API leaves a copy's parameters empty.
      Work copy = CopyOf(EndsOf(open.graph->copies.at(node)));
      copy.node = node;
      if (copy.op && copy.op->TouchesPageable()) {
        log_.AddGapOfOneUse(
            "a graph copies from or to pageable memory, where accesses are not seen. Use "
            "cudaMallocHost");
      }
      open.works.push_back(log_.AddWork(open.logged, std::move(copy)));
    }
  }
  for (const GraphMemoryNode& memory :
       open.graph ? open.graph->memory : std::vector<GraphMemoryNode>())
    ChangeBlocks(open, OnGraphLaunched({memory}), AccessLog::Pages::kAll, context, memory.node);
}

// The host may touch what a host function does not, so this is no work to watch its memory for.
void CallFollower::AddHostFunction(OpenCall& open, Index node) {
  if (ByteSet memory = log_.HostMemory(); !memory.empty()) {
    log_.AddWork(
        open.logged,
        {std::nullopt, node, {{AccessKind::kWrite, Unseen::kHostFunction, std::move(memory)}}});
  }
}

void CallFollower::ChangeBlocks(OpenCall& open, const std::vector<BlockChange>& changes,
                                AccessLog::Pages pages, CUcontext context, Index node) {
  for (const BlockChange& change : changes) {
    const std::uint64_t size = change.bytes.value_or(0);
    const bool is_mapping = change.allocator == Allocator::kVirtual && change.address != 0;
    if (!is_mapping) program_bytes_ += change.frees ? 0 - size : size;
    if (change.address == 0 || size == 0) continue;
    if (!change.frees)
      log_.AddBlock({open.logged, KindOf(change.allocator), change.address, size}, context, pages);
    ByteSet bytes{{change.address, size}};
    const AccessKind kind = change.frees ? AccessKind::kFree : AccessKind::kAllocate;
    if (Enqueues(open.decoded.facts.action)) {
      log_.AddWork(open.logged, {std::nullopt, node, {{kind, Unseen::kNothing, std::move(bytes)}}});
    } else if (change.frees && change.allocator == Allocator::kStreamOrdered) {
      // For any other block, that call waits for the device.
      log_.AddHostFree(open.name, std::move(bytes));
    }
  }
}

std::shared_ptr<Shadow> CallFollower::ShadowOf(CUcontext context) {
  std::unique_lock lock(shadows_mutex_);
  const auto [entry, added] = shadows_.try_emplace(context);
  std::shared_ptr<Shadow> shadow = entry->second;
  try {
    if (added) shadow = entry->second = std::make_shared<Shadow>(cuda_thread_, context);
    if (added && device_.model.empty()) {
      const OwnCalls own_calls;
      device_ = CurrentDevice();
    }
    lock.unlock();
    if (shadow) shadow->Suit(program_bytes_);
  } catch (const Error& error) {
    if (!shadow)
      log_.AddGap(Evidence::kAllWork, fmt::format("kernels were not followed: {}", error.what()));
  }
  return shadow;
}

void CallFollower::OpenSlots(OpenCall& open, const PatchedKernel& first_kernel) {
  constexpr std::size_t kKernelsOfUnknownGraph = 256;
  const bool is_graph = open.decoded.facts.action == Action::kGraphLaunch;
  const std::size_t nodes = open.graph ? open.graph->graph.nodes.size() : kKernelsOfUnknownGraph;
  // The ids of a graph's grids are close together, but not always consecutive.
  open.slots = open.shadow->OpenSlots(is_graph ? (2 * nodes) + 32 : 1);
  if (!open.slots) return;
  open.user_data =
      open.shadow->UserData(*open.slots, is_graph ? code_.has_lines() : first_kernel.code.end != 0);
}

void CallFollower::OnLaunch(const Sanitizer_LaunchData& launch) {
  OpenCall& open = ThisThread().open;
  const void* user_data = nullptr;
  const Action action = open.decoded.facts.action;
  if (open.logged != kNone && (action == Action::kLaunch || action == Action::kGraphLaunch)) {
    const std::shared_ptr<const PatchedKernel> kernel = code_.KernelOf(launch);
    Work work{Op(), kNone, {}};
    work.op->name = kernel->name;
    work.op->shape = {{launch.gridDim_x, launch.gridDim_y, launch.gridDim_z},
                      {launch.blockDim_x, launch.blockDim_y, launch.blockDim_z}};
    for (const Unseen why : kernel->unseen) {
      work.touched.push_back(
          AnyBytes(why, why == Unseen::kTensorLoad ? AccessKind::kRead : AccessKind::kWrite));
    }
    bound_.AddTo(work.touched);
    const AccessLog::WorkNumber number =
        open.works.emplace_back(log_.AddWork(open.logged, std::move(work), kernel));
    if (!kernel->module->variables.empty()) open.modules.emplace_back(number, kernel->module);
    const auto take = [this, number](std::vector<Touched> touched) {
      log_.AddCollected(number, std::move(touched));
    };
    const bool is_followed = open.shadow && open.stream && launch.context == open.stream->context;
    if (is_followed && !std::exchange(open.has_had_kernel, true)) OpenSlots(open, *kernel);
    if (is_followed && open.slots && open.shadow->Assign(*open.slots, launch.gridId, take)) {
      log_.Await(number);
    } else {
      log_.AddKnown(number,
                    {AnyBytes(is_followed && !open.slots ? Unseen::kNoRoom : Unseen::kNotPatched)});
      open.shares_slots |= is_followed && open.slots;
    }
    // Its children have grids of their own.
    open.shares_slots |=
        std::count(kernel->unseen.begin(), kernel->unseen.end(), Unseen::kDeviceLaunch) != 0;
    user_data = is_followed ? open.user_data : nullptr;
  } else if (open.decoded.graph == nullptr) {
    log_.AddGapOfOneUse("a kernel was launched by a call that gpuexpect does not know");
  }
  // A patch that is given nothing at all gets a pointer that faults.
  GPUEXPECT_SANITIZER(sanitizerSetLaunchCallbackData, launch.hLaunch, launch.function,
                      launch.hStream, user_data);
}

void CallFollower::OnAddresses(const Sanitizer_ResourceMemoryData& memory, bool are_cudas) {
  log_.NoteAddresses({memory.address, memory.address + memory.size}, are_cudas);
}

void CallFollower::OnMemset(const Sanitizer_MemsetData& memset) {
  OpenCall& open = ThisThread().open;
  if (open.logged != kNone && open.decoded.facts.action == Action::kMemset)
    open.works.push_back(log_.AddWork(open.logged, MemsetOf(memset)));
}

void CallFollower::OnGraphNode(const Sanitizer_GraphNodeLaunchData& data) {
  OpenCall& open = ThisThread().open;
  const bool runs = open.logged != kNone && open.decoded.facts.action == Action::kGraphLaunch &&
                    data.isGraphUpload == 0;
  if (!runs && data.nodeType == CU_GRAPH_NODE_TYPE_KERNEL) {
    GPUEXPECT_SANITIZER(sanitizerSetLaunchCallbackData, data.launchData.hLaunch,
                        data.launchData.function, data.launchData.hStream, nullptr);
  }
  if (!runs) return;
  LaunchedNode launched;
  if (open.graph && open.graph->nodes.count(data.node) != 0)
    launched.node = open.graph->nodes.at(data.node);
  if (data.nodeType == CU_GRAPH_NODE_TYPE_KERNEL) {
    const Sanitizer_LaunchData& launch = data.launchData;
    OnLaunch(launch);
    launched.look = {NodeLook::Kind::kKernel,
                     launch.functionName != nullptr ? launch.functionName : "?",
                     {launch.gridDim_x, launch.gridDim_y, launch.gridDim_z}};
    launched.work = open.works.back();
  } else if (data.nodeType == CU_GRAPH_NODE_TYPE_MEMSET) {
    launched.look = {NodeLook::Kind::kMemset, "", {}, data.memsetData.address};
    launched.work = open.works.emplace_back(log_.AddWork(open.logged, MemsetOf(data.memsetData)));
  } else if (data.nodeType == CU_GRAPH_NODE_TYPE_MEMCPY) {
    launched.look.kind = NodeLook::Kind::kCopy;
  } else if (data.nodeType == CU_GRAPH_NODE_TYPE_HOST) {
    launched.look.kind = NodeLook::Kind::kHostFunction;
  } else {
    return;
  }
  open.nodes.push_back(std::move(launched));
}

void CallFollower::AddIdle(const char* name, std::uint32_t context) {
  DriverCall wait;
  wait.facts.action = Action::kSyncDevice;
  log_.End(log_.Begin(name, wait, context, nullptr), Outcome::kSucceeded, /*captured=*/false, {});
}

void CallFollower::NoteDeviceIdle() {
  for (const std::uint32_t context : streams_.LiveContexts()) AddIdle("cuCtxSynchronize", context);
}

void CallFollower::OnContextDestroyed(CUcontext context) {
  std::unique_lock lock(shadows_mutex_);
  const auto gone = shadows_.extract(context);
  lock.unlock();
  if (gone && gone.mapped()) gone.mapped()->WaitUntilCollected();
  const char* name = ThisThread().open.name;
  AddIdle(name != nullptr ? name : "cuCtxDestroy", streams_.NumberOf(context));
  log_.StopWatchingIn(context);
  streams_.ForgetContext(context);
  code_.OnContextDestroyed(context);
}

void CallFollower::WaitUntilCollected() {
  std::unique_lock lock(shadows_mutex_);
  const auto shadows = shadows_;
  lock.unlock();
  for (const auto& [context, shadow] : shadows) {
    if (shadow) shadow->WaitUntilCollected();
  }
}

Device CallFollower::device() {
  const std::scoped_lock lock(shadows_mutex_);
  return device_;
}

}  // namespace gpuexpect::detail
