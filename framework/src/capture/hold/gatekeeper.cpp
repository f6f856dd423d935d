#include "capture/hold/gatekeeper.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace gpuexpect::detail {

Gatekeeper::Gatekeeper(GateDriver& driver, const CallTracker& tracker, std::mutex& pass_mutex,
                       HeldRun& run, GateLedger& ledger)
    : driver_(driver),
      tracker_(tracker),
      pass_mutex_(pass_mutex),
      run_(run),
      ledger_(ledger),
      table_(run.pass.streams) {}

std::optional<Gatekeeper::Context> Gatekeeper::FindOrAddContext(CUcontext context) {
  {
    const std::scoped_lock lock(pass_mutex_);
    if (const auto found = contexts_.find(context); found != contexts_.end()) return found->second;
  }
  const auto facts = context != nullptr ? driver_.Prepare(context) : std::nullopt;
  if (!facts) return std::nullopt;
  if (facts->parent != nullptr) any_green_context_ = true;
  const std::scoped_lock lock(pass_mutex_);
  const auto [entry, first] = contexts_.emplace(context, Context{table_.NumberOf(context), *facts});
  // Word 0 belongs to the private stream, and word n + 1 to stream n.
  if (first) ledger_.AddContext(entry->second.number, facts->gates.words);
  return entry->second;
}

std::optional<std::uint32_t> Gatekeeper::ContextNumber(CUcontext context) {
  const std::optional<Context> known = FindOrAddContext(context);
  return known ? std::optional(known->number) : std::nullopt;
}

CUcontext Gatekeeper::ActingContext(CUcontext reported, Action action, CUstream stream) {
  const bool matters = action == Action::kSyncDevice ||
                       (any_green_context_ && FactsOfDefaultStream(stream, reported));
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
  std::unique_lock lock(pass_mutex_);
  if (const Index known = table_.Find(handle, current); known != kNone) return known;
  lock.unlock();
  const std::optional<StreamFacts> of_default = FactsOfDefaultStream(handle, current);
  const StreamFacts facts = of_default ? *of_default : driver_.Inspect(handle, current);
  const std::optional<Context> context = FindOrAddContext(facts.context);
  if (!context) throw Error("it has no context");
  const std::uint32_t parent = ContextNumber(context->facts.parent).value_or(kNone);

  lock.lock();
  if (const Index known = table_.Find(handle, current); known != kNone) return known;
  const std::size_t word = streams_.size() + 1;
  if (word == GateResources::kWords) {
    throw Error(fmt::format("the body uses more than {} streams", streams_.size()));
  }
  const GateResources& gates = context->facts.gates;
  const Index stream = table_.Add(handle, current, facts);
  run_.pass.streams[stream].parent_context = parent;
  streams_.push_back({handle, facts.context, gates.device_words + (word * sizeof(std::uint32_t))});
  run_.stream_keys.push_back(KeyOf(handle, context->number, site));
  ledger_.AddStream(&gates.words[word]);
  return stream;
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
  if (tracker_.HasOpenCapture() || other.lags || ledger_.IsEverHeld(stream)) return;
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
  if (!tracker_.HasOpenCapture()) return false;
  const HeldStream held = Find(stream);
  return driver_.IsCapturing(held.handle, held.context);
}

void Gatekeeper::CountOperation(Index stream) {
  const auto context = contexts_.find(streams_[stream].context);
  if (context != contexts_.end()) ++context->second.operations;
}

CUcontext Gatekeeper::BusiestContext() {
  const std::scoped_lock lock(pass_mutex_);
  const auto busiest = std::max_element(
      contexts_.begin(), contexts_.end(),
      [](const auto& a, const auto& b) { return a.second.operations < b.second.operations; });
  return busiest != contexts_.end() && busiest->second.operations > 0 ? busiest->first : nullptr;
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
  table_.ForgetStream(handle);
}

std::optional<std::uint32_t> Gatekeeper::ForgetContext(CUcontext context) {
  const std::scoped_lock lock(pass_mutex_);
  const auto known = contexts_.extract(context);
  table_.ForgetContext(context);
  return known ? std::optional(known.mapped().number) : std::nullopt;
}

void Gatekeeper::NameStreams() {
  const std::scoped_lock lock(pass_mutex_);
  table_.NameStreams();
}

Gatekeeper::HeldStream Gatekeeper::Find(Index stream) {
  const std::scoped_lock lock(pass_mutex_);
  return streams_[stream];
}

}  // namespace gpuexpect::detail
