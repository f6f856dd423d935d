#include "capture/access/call_follower.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "capture/access/lasting_thread_local.h"
#include "capture/access/node_matching.h"
#include "capture/capture.h"
#include "capture/cuda/driver.h"

namespace gpuexpect::detail {
namespace {

MemoryKind KindAt(CUdeviceptr address) { return DescribeMemory(address).kind; }

// Of a pool, or of cuMemCreate.
bool IsOtherHostMemory(const BlockChange& change) {
  if (change.frees) return false;
  if (change.allocator != Allocator::kStreamOrdered)
    return change.allocator == Allocator::kPinned && change.address == 0;
  const MemoryKind kind = KindAt(change.address);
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

void CallFollower::Log(OpenCall& open) {
  const AccessLog::Begun begun = log_.Begin(open.name.str(), open.decoded);
  open.logged = begun.call;
  open.stream = begun.stream;
}

void CallFollower::OnDriverCallBegins(const CudaFunction& call, const DriverCall& driver) {
  if (HostWatch* watch = log_.host_watch()) watch->EnterDriver();
  OpenCall& open = LastingThreadLocal<OpenCall>() = {};
  open.name = call.name;
  open.decoded = driver;
  const Action action = driver.facts.action;
  if (driver.effect == HandleEffect::kDestroysStream) return log_.ForgetStream(driver.stream);
  if (driver.effect == HandleEffect::kDestroysEvent) return log_.ForgetEvent(driver.event);
  if (driver.freed != 0) return log_.StopWatching(driver.freed);
  if (driver.facts.orders_context || driver.id == CUPTI_DRIVER_TRACE_CBID_cuGreenCtxCreate) {
    log_.AddGap(Evidence::kOrder,
                fmt::format("the order that comes with {} is not followed", call.name.str()));
  }
  // A query is logged only if it finds the work done.
  if (Enqueues(action) || Synchronizes(action) || !driver.facts.known) Log(open);
  if (open.stream.context != nullptr &&
      (action == Action::kLaunch || action == Action::kGraphLaunch))
    open.shadow = ShadowOf(open.stream.context);
  if (action == Action::kGraphLaunch) open.graph = FindGraph(driver.graph);
}

void CallFollower::OnDriverCallEnds(const CudaFunction& /*call*/, const DriverCall& driver,
                                    Outcome outcome, const std::vector<BlockChange>& memory) {
  if (HostWatch* watch = log_.host_watch()) watch->LeaveDriver();
  OpenCall open = std::exchange(LastingThreadLocal<OpenCall>(), {});
  open.decoded = driver;
  std::vector<BlockChange> changes = memory;
  if (driver.id == CUPTI_DRIVER_TRACE_CBID_cuMemMap)
    changes.push_back(MappingOf(driver.parameters));
  const Action action = driver.facts.action;
  const bool succeeded = outcome == Outcome::kSucceeded;
  const bool allocates = !changes.empty() && !changes.front().frees && changes.front().address != 0;
  if (succeeded && open.logged == kNone && (Queries(action) || allocates)) Log(open);
  const bool captured =
      succeeded && Enqueues(action) && HasOpenCapture() && IsCapturing(driver.stream);
  if (succeeded && !captured) {
    bound_.OnCall(driver.id, driver.parameters);
    AddGapsOf(open, changes);
    ChangeBlocks(open, changes, PagesToProtect(driver.id, driver.parameters), kNone);
  }
  if (open.logged == kNone) return;

  if (succeeded && !captured) AddRestOfWork(open);
  log_.End(open.logged, outcome, captured, open.works);
  if (open.slots) open.shadow->Collect(*open.slots, driver.stream);
}

void CallFollower::AddGapsOf(const OpenCall& open, const std::vector<BlockChange>& changes) {
  const DriverCall& driver = open.decoded;
  const std::string& name = open.name.str();
  if (open.stream.context != nullptr && open.stream.kind == StreamKind::kUnknown)
    log_.AddGap(Evidence::kOrder, "a stream was made by a call that gpuexpect does not know");
  if (driver.facts.shares_memory) {
    log_.AddGap(Evidence::kAllWork,
                name + " shares memory with another process or API, whose accesses are not seen");
  }
  if (GivesASecondAddress(driver.id, driver.parameters)) {
    log_.AddGap(
        Evidence::kAllWork,
        name +
            " gives a block a second address, and a race between accesses at the two is not seen");
  }
  if (std::any_of(changes.begin(), changes.end(), &IsOtherHostMemory))
    log_.AddGap(Evidence::kAllWork,
                "the host's accesses are not seen in the host memory of " + name);
}

// What takes calls to the driver, which cannot be made from inside it.
void CallFollower::AddRestOfWork(OpenCall& open) {
  const OwnCalls own_calls;
  const Action action = open.decoded.facts.action;
  const auto add = [&](Work work) {
    open.works.push_back(log_.AddWork(open.logged, std::move(work)));
  };
  const std::optional<std::vector<Transfer>> transfers = TransfersOf(open.decoded, &KindAt);
  if (!transfers) add({std::nullopt, kNone, {AnyBytes(Unseen::kOtherCall)}});
  for (const Transfer& transfer : transfers.value_or(std::vector<Transfer>())) {
    if (action == Action::kCopy) {
      add(WorkOf(transfer));
    } else if (!open.works.empty()) {
      // The Sanitizer API has given the memset, but not its kind of memory.
      log_.SetDestination(open.works.front(), transfer.op.destination);
    }
  }
  if (action == Action::kGraphLaunch) AddGraphWork(open);
  if (action == Action::kHostFunction) AddHostFunction(open, kNone);
  for (const auto& [work, module] : open.modules) {
    module->FindVariables([&](const Block& variable) {
      program_bytes_ += variable.bytes;
      log_.AddBlock(variable, open.decoded.current, AccessLog::Pages::kAll);
    });
    if (!module->constants.empty())
      log_.AddKnown(work, {{AccessKind::kRead, Unseen::kConstant, module->constants}});
  }
  if (action == Action::kLaunch && open.works.empty())
    add({std::nullopt, kNone, {AnyBytes(Unseen::kNotPatched)}});
}

void CallFollower::AddGraphWork(OpenCall& open) {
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
      Work copy =
          WorkOf(TransferOf(EndsOf(open.graph->copies.at(node)), /*is_blocking=*/false, &KindAt));
      copy.node = node;
      if (copy.op && copy.op->TouchesPageable()) {
        log_.AddGapOfOneUse(
            "a graph copies from or to pageable memory, where accesses are not seen. Use "
            "cudaMallocHost");
      }
      open.works.push_back(log_.AddWork(open.logged, std::move(copy)));
    }
  }
  if (!open.graph) return;
  for (const GraphMemoryNode& memory : open.graph->memory) {
    ChangeBlocks(open, OnGraphLaunched({memory}, open.graph->frees_on_launch),
                 AccessLog::Pages::kAll, memory.node);
  }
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
                                AccessLog::Pages pages, Index node) {
  for (const BlockChange& change : changes) {
    const std::uint64_t size = change.bytes.value_or(0);
    const bool is_mapping = change.allocator == Allocator::kVirtual && change.address != 0;
    if (!is_mapping) program_bytes_ += change.frees ? 0 - size : size;
    if (change.address == 0 || size == 0) continue;
    if (!change.frees)
      log_.AddBlock({open.logged, KindOf(change.allocator), change.address, size},
                    open.decoded.current, pages);
    ByteSet bytes{{change.address, size}};
    const AccessKind kind = change.frees ? AccessKind::kFree : AccessKind::kAllocate;
    if (Enqueues(open.decoded.facts.action)) {
      log_.AddWork(open.logged, {std::nullopt, node, {{kind, Unseen::kNothing, std::move(bytes)}}});
    } else if (change.frees && change.allocator == Allocator::kStreamOrdered) {
      // For any other block, that call waits for the device.
      log_.AddHostFree(open.name.str(), std::move(bytes));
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
  auto& open = LastingThreadLocal<OpenCall>();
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
    const bool is_followed = open.shadow && launch.context == open.stream.context;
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
  auto& open = LastingThreadLocal<OpenCall>();
  if (open.logged != kNone && open.decoded.facts.action == Action::kMemset)
    open.works.push_back(log_.AddWork(open.logged, MemsetOf(memset)));
}

void CallFollower::OnGraphNode(const Sanitizer_GraphNodeLaunchData& data) {
  auto& open = LastingThreadLocal<OpenCall>();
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

void CallFollower::NoteDeviceIdle() { log_.AddIdle("cuCtxSynchronize", nullptr); }

void CallFollower::OnContextDestroyed(CUcontext context) {
  std::unique_lock lock(shadows_mutex_);
  const auto gone = shadows_.extract(context);
  lock.unlock();
  if (gone && gone.mapped()) gone.mapped()->WaitUntilCollected();
  const std::string& name = LastingThreadLocal<OpenCall>().name.str();
  log_.AddIdle(name.empty() ? "cuCtxDestroy" : name, context);
  log_.ForgetContext(context);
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
