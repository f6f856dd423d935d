#include "capture/hold/gatekeeper.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <unistd.h>

#include <chrono>
#include <iterator>
#include <thread>
#include <utility>

#include "capture/host/nvtx.h"

namespace gpuexpect::detail {
namespace {

bool IsDefault(CUstream handle) {
  return handle == CU_STREAM_PER_THREAD || handle == CU_STREAM_LEGACY;
}

}  // namespace

Gatekeeper::Gatekeeper(GateDriver& driver, std::mutex& pass_mutex, HeldRun& run, GateLedger& ledger)
    : driver_(driver), pass_mutex_(pass_mutex), run_(run), ledger_(ledger) {}

std::optional<Gatekeeper::Context> Gatekeeper::FindOrAddContext(CUcontext context) {
  {
    const std::scoped_lock lock(pass_mutex_);
    if (const auto found = contexts_.find(context); found != contexts_.end()) return found->second;
  }
  const auto facts = context != nullptr ? driver_.Prepare(context) : std::nullopt;
  if (!facts) return std::nullopt;
  if (facts->parent != nullptr) any_green_context_ = true;
  const std::scoped_lock lock(pass_mutex_);
  const auto [entry, first] = contexts_.emplace(context, Context{context_count_, *facts});
  // Word 0 belongs to the private stream, and word n + 1 to stream n.
  if (first) ledger_.AddContext(context_count_++, facts->gates.words);
  return entry->second;
}

std::optional<std::uint32_t> Gatekeeper::ContextNumber(CUcontext context) {
  const std::optional<Context> known = FindOrAddContext(context);
  return known ? std::optional(known->number) : std::nullopt;
}

CUcontext Gatekeeper::ActingContext(CUcontext reported, Action action, CUstream stream) {
  const bool matters = action == Action::kSyncDevice || (IsDefault(stream) && any_green_context_);
  return matters && reported != nullptr ? driver_.ThreadsContext() : reported;
}

void Gatekeeper::HoldContext(CUcontext context) {
  const std::optional<Context> known = FindOrAddContext(context);
  if (!known) return;
  const std::scoped_lock gating(gating_mutex_);
  std::unique_lock lock(pass_mutex_);
  const std::optional<GateLedger::Gate> gate = ledger_.GateForContext(known->number);
  lock.unlock();
  const GateResources& gates = known->facts.gates;
  if (gate) driver_.EnqueueGate(gates.private_stream, context, gates.device_words, *gate);
}

// Threads that run the same code have per-thread streams with one key.
StreamKey Gatekeeper::KeyOf(CUstream handle, std::uint32_t context, SiteKey site) const {
  if (handle == CU_STREAM_PER_THREAD) return site;
  if (handle == CU_STREAM_LEGACY) return context;
  const auto created = created_streams_.find(handle);
  return created != created_streams_.end() ? created->second : reinterpret_cast<StreamKey>(handle);
}

Index Gatekeeper::StreamNumber(CUstream handle, CUcontext current, SiteKey site) {
  const bool per_thread = handle == CU_STREAM_PER_THREAD;
  const Handle key{handle, IsDefault(handle) ? current : nullptr, per_thread ? gettid() : 0};
  {
    const std::scoped_lock lock(pass_mutex_);
    if (const auto found = live_streams_.find(key); found != live_streams_.end())
      return found->second;
  }
  const auto [kind, owner, priority] =
      IsDefault(handle)
          ? GateDriver::StreamFacts{per_thread ? StreamKind::kPerThread : StreamKind::kLegacy,
                                    current}
          : driver_.Inspect(handle, current);
  const std::optional<Context> context = FindOrAddContext(owner);
  if (!context) throw Error("it has no context");
  const std::uint32_t parent = ContextNumber(context->facts.parent).value_or(kNone);

  const std::scoped_lock lock(pass_mutex_);
  const std::size_t word = streams_.size() + 1;
  if (word == GateResources::kWords) {
    throw Error(fmt::format("the body uses more than {} streams", streams_.size()));
  }
  const auto [entry, first] = live_streams_.emplace(key, SizeOf(streams_));
  if (first) {
    const GateResources& gates = context->facts.gates;
    streams_.push_back({handle, owner, gates.device_words + (word * sizeof(std::uint32_t))});
    run_.pass.streams.push_back(
        {kind, context->number, reinterpret_cast<std::uint64_t>(handle), "", parent, priority});
    run_.stream_keys.push_back(KeyOf(handle, context->number, site));
    ledger_.AddStream(&gates.words[word]);
  }
  return entry->second;
}

GateLedger::Gate Gatekeeper::HoldStream(Index stream, Action action) {
  // On a capturing stream the gate would become a node of the user's graph.
  if ((!Enqueues(action) && action != Action::kQueryStream) || IsCapturing(stream)) return 0;
  const std::scoped_lock gating(gating_mutex_);
  std::unique_lock lock(pass_mutex_);
  const std::optional<GateLedger::Gate> gate =
      Enqueues(action) ? ledger_.GateForWork(stream) : ledger_.GateForQuery(stream);
  const GateLedger::Gate last = ledger_.LastGate(stream);
  const HeldStream held = streams_[stream];
  lock.unlock();
  if (gate) driver_.EnqueueGate(held.handle, held.context, held.word, *gate);
  return last;
}

void Gatekeeper::LetFinish(Index stream, Nanos limit) {
  std::unique_lock lock(pass_mutex_);
  const HeldStream other = streams_[stream];
  if (any_capture_ || other.lags || ledger_.IsEverHeld(stream)) return;
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(limit);
  while (driver_.IsBusy(other.handle, other.context)) {
    if (std::chrono::steady_clock::now() > deadline) {
      lock.lock();
      streams_[stream].lags = true;
      return;
    }
    std::this_thread::yield();
  }
}

bool Gatekeeper::IsCapturing(Index stream) {
  if (!any_capture_) return false;
  const HeldStream held = Find(stream);
  return driver_.IsCapturing(held.handle, held.context);
}

bool Gatekeeper::HasLaunched(CUfunction kernel) {
  const std::scoped_lock lock(pass_mutex_);
  return local_bytes_.count(kernel) != 0;
}

std::uint32_t Gatekeeper::LocalMemoryOf(CUfunction kernel, Index stream) {
  std::unique_lock lock(pass_mutex_);
  if (const auto known = local_bytes_.find(kernel); known != local_bytes_.end())
    return known->second;
  CUcontext context = streams_[stream].context;
  lock.unlock();
  const std::uint32_t bytes = driver_.LocalBytes(kernel, context);
  lock.lock();
  return local_bytes_[kernel] = bytes;
}

bool Gatekeeper::LocalMemoryGrew(CUcontext context) {
  const std::size_t bytes = driver_.StackBytes(context);
  const std::scoped_lock lock(pass_mutex_);
  const auto found = contexts_.find(context);
  return found != contexts_.end() && std::exchange(found->second.facts.stack_bytes, bytes) < bytes;
}

void Gatekeeper::StreamCreated(CUstream handle, SiteKey site) {
  const std::scoped_lock lock(pass_mutex_);
  created_streams_[handle] = site + ++streams_created_at_[site];
}

void Gatekeeper::ForgetStream(CUstream handle) {
  const std::scoped_lock lock(pass_mutex_);
  if (const auto live = live_streams_.extract({handle, nullptr, 0})) {
    Stream& stream = run_.pass.streams[live.mapped()];
    stream.name = NvtxStreamName(stream.handle);
  }
}

std::optional<std::uint32_t> Gatekeeper::ForgetContext(CUcontext context) {
  const std::scoped_lock lock(pass_mutex_);
  const auto known = contexts_.extract(context);
  for (auto live = live_streams_.begin(); live != live_streams_.end();) {
    live = streams_[live->second].context == context ? live_streams_.erase(live) : std::next(live);
  }
  return known ? std::optional(known.mapped().number) : std::nullopt;
}

void Gatekeeper::NameStreams() {
  const std::scoped_lock lock(pass_mutex_);
  for (const auto& [key, number] : live_streams_) {
    run_.pass.streams[number].name = NvtxStreamName(run_.pass.streams[number].handle);
  }
}

Gatekeeper::HeldStream Gatekeeper::Find(Index stream) {
  const std::scoped_lock lock(pass_mutex_);
  return streams_[stream];
}

}  // namespace gpuexpect::detail
