#include "capture/hold/gatekeeper.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <iterator>
#include <memory>
#include <utility>

#include "capture/cuda/driver.h"
#include "capture/host/nvtx.h"
#include "capture/known/device_code.h"

namespace gpuexpect::detail {
namespace {

// Word 0 belongs to the private stream, and word n + 1 to stream n.
struct alignas(4096) GateWords {
  std::array<GateLedger::Word, GateResources::kWords> words{};
};

GateResources CreateGateResources() {
  auto memory = std::make_unique<GateWords>();
  GateResources gates;
  GPUEXPECT_DRIVER(cuMemHostRegister, memory.get(), sizeof(GateWords),
                   CU_MEMHOSTREGISTER_DEVICEMAP);
  gates.words = memory.release()->words.data();
  GPUEXPECT_DRIVER(cuMemHostGetDevicePointer, &gates.device_words, gates.words, 0);
  GPUEXPECT_DRIVER(cuStreamCreate, &gates.private_stream, CU_STREAM_NON_BLOCKING);
  return gates;
}

// The driver raises this limit when a launch needs more local memory than any before.
std::size_t StackBytes(CUcontext context) {
  std::size_t bytes = 0;
  GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
  GPUEXPECT_DRIVER(cuCtxGetLimit, &bytes, CU_LIMIT_STACK_SIZE);
  return bytes;
}

std::pair<StreamKind, CUcontext> Inspect(CUstream handle, CUcontext current) {
  GPUEXPECT_DRIVER(cuCtxSetCurrent, current);
  unsigned flags = 0;
  CUcontext owner = nullptr;
  GPUEXPECT_DRIVER(cuStreamGetFlags, handle, &flags);
  GPUEXPECT_DRIVER(cuStreamGetCtx, handle, &owner);
  return {(flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking,
          owner};
}

}  // namespace

Gatekeeper::Gatekeeper(CudaThread& cuda_thread, std::mutex& pass_mutex, Pass& pass,
                       GateLedger& ledger)
    : cuda_thread_(cuda_thread), pass_mutex_(pass_mutex), pass_(pass), ledger_(ledger) {}

// No other thread can reach a per-thread default stream, so for that one the call is made inside
// the callback. CUPTI does not promise that this works; the GPU tests check that it does.
template <typename Task>
auto Gatekeeper::RunFor(const HeldStream& stream, Task task) {
  if (stream.handle == CU_STREAM_PER_THREAD) {
    const OwnCalls own;
    return task();
  }
  return cuda_thread_.Run([context = stream.context, task] {
    GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
    return task();
  });
}

Gatekeeper::Context Gatekeeper::FindOrAddContext(CUcontext context) {
  {
    const std::scoped_lock lock(pass_mutex_);
    if (const auto found = contexts_.find(context); found != contexts_.end()) return found->second;
  }
  Context added = cuda_thread_.Run([context] {
    Context created;
    created.stack_bytes = StackBytes(context);
    const std::optional<GateResources> known = Registry::Get().FindGates(context);
    created.gates = known ? *known : CreateGateResources();
    Registry::Get().SetGates(context, created.gates);
    return created;
  });
  const std::scoped_lock lock(pass_mutex_);
  added.number = context_count_;
  const auto [entry, first] = contexts_.emplace(context, added);
  if (first) ledger_.AddContext(context_count_++, added.gates.words);
  return entry->second;
}

bool Gatekeeper::IsAlive(CUcontext context) {
  {
    const std::scoped_lock lock(pass_mutex_);
    if (contexts_.count(context) != 0) return true;
  }
  return context != nullptr && cuda_thread_.Run([context] {
    std::size_t bytes = 0;
    GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
    return TheDriver().cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE) !=
           CUDA_ERROR_CONTEXT_IS_DESTROYED;
  });
}

std::uint32_t Gatekeeper::ContextNumber(CUcontext context) {
  return FindOrAddContext(context).number;
}

std::uint32_t Gatekeeper::HoldContext(CUcontext context) {
  const Context known = FindOrAddContext(context);
  const std::scoped_lock gating(gating_mutex_);
  std::unique_lock lock(pass_mutex_);
  const std::optional<GateLedger::Gate> gate = ledger_.GateForContext(known.number);
  lock.unlock();
  if (gate) Enqueue({known.gates.private_stream, context, known.gates.device_words}, *gate);
  return known.number;
}

Index Gatekeeper::StreamNumber(CUstream handle, CUcontext current) {
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  const bool is_default = per_thread || handle == CU_STREAM_LEGACY;
  const StreamKey key{handle, is_default ? current : nullptr, per_thread ? gettid() : 0};
  {
    const std::scoped_lock lock(pass_mutex_);
    if (const auto found = live_streams_.find(key); found != live_streams_.end())
      return found->second;
  }
  const auto [kind, owner] =
      is_default ? std::pair(per_thread ? StreamKind::kPerThread : StreamKind::kLegacy, current)
                 : cuda_thread_.Run([=] { return Inspect(handle, current); });
  const Context context = FindOrAddContext(owner);

  const std::scoped_lock lock(pass_mutex_);
  const std::size_t word = streams_.size() + 1;
  if (word == GateResources::kWords) {
    throw Error(fmt::format("the body uses more than {} streams", streams_.size()));
  }
  const auto [entry, first] = live_streams_.emplace(key, SizeOf(streams_));
  if (first) {
    streams_.push_back(
        {handle, owner, context.gates.device_words + (word * sizeof(std::uint32_t))});
    pass_.streams.push_back({kind, context.number, reinterpret_cast<std::uint64_t>(handle), ""});
    ledger_.AddStream(pass_.streams.back(), &context.gates.words[word]);
  }
  return entry->second;
}

void Gatekeeper::HoldStream(Index stream, Action action) {
  // On a capturing stream the gate would become a node of the user's graph.
  if ((!Enqueues(action) && action != Action::kQueryStream) || IsCapturing(stream)) return;
  const std::scoped_lock gating(gating_mutex_);
  std::unique_lock lock(pass_mutex_);
  const std::optional<GateLedger::Gate> gate =
      Enqueues(action) ? ledger_.GateForWork(stream) : ledger_.GateForQuery(stream);
  lock.unlock();
  if (gate) Enqueue(Find(stream), *gate);
}

bool Gatekeeper::IsCapturing(Index stream) {
  if (!any_capture_) return false;
  const HeldStream held = Find(stream);
  return RunFor(held, [handle = held.handle] {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    // This fails for the legacy stream while a blocking stream captures, when it is unusable too.
    return TheDriver().cuStreamIsCapturing(handle, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

std::uint32_t Gatekeeper::LocalMemoryOf(CUfunction kernel, Index stream) {
  std::unique_lock lock(pass_mutex_);
  if (const auto known = local_bytes_.find(kernel); known != local_bytes_.end())
    return known->second;
  CUcontext context = streams_[stream].context;
  lock.unlock();
  const std::uint32_t bytes = cuda_thread_.Run([=] {
    GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
    return LearnKernel(kernel);
  });
  lock.lock();
  return local_bytes_[kernel] = bytes;
}

bool Gatekeeper::LocalMemoryGrew(CUcontext context) {
  const std::size_t bytes = cuda_thread_.Run([context] { return StackBytes(context); });
  const std::scoped_lock lock(pass_mutex_);
  const auto found = contexts_.find(context);
  return found != contexts_.end() && std::exchange(found->second.stack_bytes, bytes) < bytes;
}

void Gatekeeper::ForgetStream(CUstream handle) {
  const std::scoped_lock lock(pass_mutex_);
  if (const auto live = live_streams_.extract({handle, nullptr, 0})) {
    Stream& stream = pass_.streams[live.mapped()];
    stream.name = NvtxStreamName(stream.handle);
  }
}

void Gatekeeper::ForgetContext(CUcontext context) {
  const std::scoped_lock lock(pass_mutex_);
  contexts_.erase(context);
  for (auto live = live_streams_.begin(); live != live_streams_.end();) {
    live = streams_[live->second].context == context ? live_streams_.erase(live) : std::next(live);
  }
}

void Gatekeeper::NameStreams() {
  const std::scoped_lock lock(pass_mutex_);
  for (const auto& [key, number] : live_streams_) {
    pass_.streams[number].name = NvtxStreamName(pass_.streams[number].handle);
  }
}

Gatekeeper::HeldStream Gatekeeper::Find(Index stream) {
  const std::scoped_lock lock(pass_mutex_);
  return streams_[stream];
}

void Gatekeeper::Enqueue(const HeldStream& stream, GateLedger::Gate gate) {
  RunFor(stream, [stream, gate] {
    GPUEXPECT_DRIVER(cuStreamWaitValue32, stream.handle, stream.word, gate,
                     CU_STREAM_WAIT_VALUE_GEQ);
  });
}

}  // namespace gpuexpect::detail
