#include "capture/state/registry.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "capture/cuda/driver.h"
#include "capture/host/nvtx.h"

namespace gpuexpect::detail {

Registry& Registry::Get() {
  // Never destroyed: CUDA's exit handlers report destroyed contexts.
  static auto* const kRegistry = new Registry();
  return *kRegistry;
}

void Registry::AddContext(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  contexts_.try_emplace(context);
}

void Registry::RemoveContext(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  contexts_.erase(context);
}

std::vector<CUcontext> Registry::Contexts() const {
  const std::scoped_lock lock(mutex_);
  std::vector<CUcontext> contexts;
  contexts.reserve(contexts_.size());
  for (const auto& entry : contexts_) contexts.push_back(entry.first);
  return contexts;
}

void Registry::SetWorkingContext(CUcontext context) {
  const std::optional<GateResources> own = FindGates(context);
  const std::scoped_lock lock(mutex_);
  working_device_ = own ? std::optional(own->device) : std::nullopt;
}

std::optional<CUdevice> Registry::WorkingDevice() const {
  const std::scoped_lock lock(mutex_);
  return working_device_;
}

CUcontext Registry::ContextForMeasuring(CUcontext current) const {
  const std::scoped_lock lock(mutex_);
  const auto rank = [&](const auto& entry) {
    const bool has_the_work = entry.second && entry.second->device == working_device_;
    return std::pair(has_the_work, entry.first == current);
  };
  const auto best =
      std::max_element(contexts_.begin(), contexts_.end(),
                       [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return best != contexts_.end() ? best->first : nullptr;
}

std::optional<GateResources> Registry::FindGates(CUcontext context) const {
  const std::scoped_lock lock(mutex_);
  const auto found = contexts_.find(context);
  return found == contexts_.end() ? std::nullopt : found->second;
}

void Registry::SetGates(CUcontext context, const GateResources& gates) {
  const std::scoped_lock lock(mutex_);
  contexts_[context] = gates;
}

void Registry::AddStream(StreamId id, const Stream& stream) {
  const std::scoped_lock lock(mutex_);
  KnownStream& known = streams_[id];
  if (known.destroyed) return;
  known.stream = stream;
  live_handles_[stream.handle] = id;
}

void Registry::StreamDestroyed(std::uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto live = live_handles_.extract(handle)) {
    KnownStream& known = streams_[live.mapped()];
    known.destroyed = true;
    known.stream.name = NvtxStreamName(handle);
    if (!keep_destroyed_) streams_.erase(live.mapped());
  }
  ForgetNvtxStreamName(handle);
}

void Registry::KeepDestroyedStreams(bool keep) {
  const std::scoped_lock lock(mutex_);
  keep_destroyed_ = keep;
  for (auto entry = streams_.begin(); entry != streams_.end();) {
    entry = entry->second.destroyed ? streams_.erase(entry) : std::next(entry);
  }
}

Stream Registry::FindStream(StreamId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = streams_.find(id);
  Stream stream = found != streams_.end() ? found->second.stream : Stream{};
  stream.context = id.context;
  if (found != streams_.end() && !found->second.destroyed) {
    stream.name = NvtxStreamName(stream.handle);
  }
  return stream;
}

CUcontext BodyContext() {
  CUcontext current = nullptr;
  GPUEXPECT_DRIVER(cuCtxGetCurrent, &current);
  return Registry::Get().ContextForMeasuring(current);
}

}  // namespace gpuexpect::detail
