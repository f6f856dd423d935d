#include "capture/access/shadow.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <utility>

#include "capture/access/sanitizer.h"
#include "capture/access/tensor_tiles.h"
#include "capture/cuda/driver.h"

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kLeastSegments = 4;
constexpr unsigned kThreadsInBlock = 256;

}  // namespace

Shadow::Shadow(CudaThread& cuda_thread, CUcontext context)
    : cuda_thread_(cuda_thread), context_(context) {
  cuda_thread.Run([this] { SetUp(); });
  reader_ = std::thread(&Shadow::KeepReading, this);
}

Shadow::~Shadow() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  changed_.notify_all();
  reader_.join();
  while (!open_.empty()) Close(open_.begin()->first, std::nullopt);
}

void Shadow::SetUp() {
  const CurrentContext current(context_);
  CUmodule module = nullptr;
  GPUEXPECT_DRIVER(cuModuleLoadData, &module, CollectImage());
  GPUEXPECT_DRIVER(cuModuleGetFunction, &collect_, module, "CollectAccesses");
  GPUEXPECT_DRIVER(cuStreamCreateWithPriority, &stream_, CU_STREAM_NON_BLOCKING, 0);
  CUdevice device = 0;
  int multiprocessors = 0;
  GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                   device);
  collecting_blocks_ = 4 * static_cast<unsigned>(multiprocessors);

  const SharedWithGpu ring = AllocateSharedWithGpu(sizeof(shadow::Ring));
  ring_ = static_cast<shadow::Ring*>(ring.on_host);
  ring_on_device_ = ring.on_device;

  GPUEXPECT_DRIVER(cuMemAlloc, &table_, sizeof(shadow::Table) + shadow::kTableAlignment);
  table_ += shadow::kTableAlignment - (table_ % shadow::kTableAlignment);
  GPUEXPECT_DRIVER(cuMemsetD8Async, table_, 0, sizeof(shadow::Table), stream_);
  Grow(kLeastSegments);
  can_read_tensor_maps_ = CanReadTensorMaps(table_);
}

// The count comes last, since kernels may be running.
void Shadow::Grow(unsigned segments) {
  std::vector<CUdeviceptr> added(segments - segments_);
  const std::size_t bytes = added.size() * sizeof(shadow::Segment);
  GPUEXPECT_DRIVER(cuMemAlloc, added.data(), bytes);
  for (std::size_t at = 1; at < added.size(); ++at)
    added[at] = added[at - 1] + sizeof(shadow::Segment);
  GPUEXPECT_DRIVER(cuMemsetD8Async, added.front(), 0, bytes, stream_);
  GPUEXPECT_DRIVER(cuMemcpyHtoDAsync,
                   table_ + offsetof(shadow::Table, segments) + (segments_ * sizeof(CUdeviceptr)),
                   added.data(), added.size() * sizeof(CUdeviceptr), stream_);
  GPUEXPECT_DRIVER(cuMemcpyHtoDAsync, table_ + offsetof(shadow::Table, segment_count), &segments,
                   sizeof segments, stream_);
  GPUEXPECT_DRIVER(cuStreamSynchronize, stream_);
  segments_ = segments;
}

void Shadow::Suit(std::uint64_t program_bytes) {
  // A launch that reads and writes every byte on its own fills a quarter of that, or 65% of this.
  const auto wanted = static_cast<unsigned>(std::min<std::uint64_t>(
      shadow::kMostSegments, program_bytes / 5 * 2 / sizeof(shadow::Segment)));
  if (wanted <= std::max(kLeastSegments, segments_asked_for_ * 9 / 8)) return;
  const std::scoped_lock lock(growth_mutex_);
  segments_asked_for_ = wanted;
  cuda_thread_.Run([this, wanted] {
    const CurrentContext current(context_);
    std::size_t free = 0;
    std::size_t total = 0;
    GPUEXPECT_DRIVER(cuMemGetInfo, &free, &total);
    // The program may need the rest.
    const std::size_t room = segments_ + (free / 4 / sizeof(shadow::Segment));
    const auto segments = static_cast<unsigned>(std::min<std::size_t>(wanted, room));
    if (segments > segments_) Grow(segments);
  });
}

std::optional<Shadow::Slots> Shadow::FindFreeSlots(unsigned count) {
  if (open_.size() + count > shadow::kSlots) return std::nullopt;
  for (unsigned passed = 0; passed < shadow::kSlots; passed += count) {
    const unsigned first = (next_slot_ + count - 1) / count * count % shadow::kSlots;
    next_slot_ = first + count;
    if (open_.lower_bound(first) == open_.lower_bound(next_slot_)) return Slots{first, count};
  }
  return std::nullopt;
}

std::optional<Shadow::Slots> Shadow::OpenSlots(std::size_t least) {
  if (least > shadow::kSlots) return std::nullopt;
  unsigned count = 1;
  while (count < least) count *= 2;
  std::unique_lock lock(mutex_);
  std::optional<Slots> slots = FindFreeSlots(count);
  // A loop of graph launches gets far ahead. But the GPU may be waiting for the host.
  for (auto waited = 0ms; !slots && !is_stuck_; waited += 10ms) {
    changed_.wait_for(lock, 10ms);
    slots = FindFreeSlots(count);
    is_stuck_ = waited > 10s;
  }
  if (!slots) return std::nullopt;
  is_stuck_ = false;
  if (open_.empty()) changed_.notify_all();
  for (unsigned at = 0; at < count; ++at) open_[slots->first + at] = std::make_shared<Slot>();
  return slots;
}

bool Shadow::Assign(Slots slots, std::uint64_t grid_id, Take take) {
  const std::scoped_lock lock(mutex_);
  Take& assigned = open_.at(slots.first + static_cast<unsigned>(grid_id % slots.count))->take;
  if (assigned) return false;
  assigned = std::move(take);
  return true;
}

const void* Shadow::UserData(Slots slots, bool wants_sites) const {
  const CUdeviceptr address = table_ + ((slots.first + (slots.count / 2)) * sizeof(std::uint32_t)) +
                              (slots.count > 1 ? shadow::kIsRange : 0) +
                              (wants_sites ? shadow::kWantsSites : 0);
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The Sanitizer API does not promise that a launch works inside a callback. No other thread can
// reach a per-thread default stream, and the GPU tests check that it does.
void Shadow::Collect(Slots slots, CUstream stream) {
  const OwnCalls own_calls;
  std::array<void*, 4> arguments{&table_, &ring_on_device_, &slots.first, &slots.count};
  const CUresult result =
      TheDriver().cuLaunchKernel(collect_, collecting_blocks_, 1, 1, kThreadsInBlock, 1, 1, 0,
                                 stream, arguments.data(), nullptr);
  while (result != CUDA_SUCCESS && slots.count > 0)
    Close(slots.first + --slots.count, std::nullopt);
}

void Shadow::Close(unsigned slot, std::optional<std::uint32_t> state) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Slot> closed = open_.at(slot);
  lock.unlock();
  if (closed->take) {
    closed->take(state ? closed->bytes.Take(*state, can_read_tensor_maps_)
                       : std::vector{AnyBytes(Unseen::kUnfinished)});
  }
  lock.lock();
  open_.erase(slot);
  if (open_.empty()) changed_.notify_all();
}

void Shadow::Read(const shadow::Cell& cell) {
  const auto slot = static_cast<unsigned>(cell.key >> shadow::kSlotShift);
  if (!last_read_.second || last_read_.first != slot) {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(slot);
    if (found == open_.end()) return;  // It has been given up.
    last_read_ = *found;
  }
  if (cell.key != shadow::Word{slot} << shadow::kSlotShift)
    return last_read_.second->bytes.Add(cell);
  last_read_ = {};
  Close(slot, cell.site);
}

// It makes no CUDA call, so nothing that the program does can keep it from making room in the ring.
void Shadow::KeepReading() {
  for (shadow::Word ticket = 0; !stopping_;) {
    const shadow::Cell& cell = ring_->cells[ticket % shadow::kCells];
    if (__atomic_load_n(&cell.sequence, __ATOMIC_ACQUIRE) == ticket + 1) {
      __builtin_prefetch(&ring_->cells[(ticket + 8) % shadow::kCells]);
      Read(cell);
      __atomic_store_n(&ring_->cells_read, ++ticket, __ATOMIC_RELEASE);
      continue;
    }
    std::this_thread::sleep_for(20us);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !open_.empty(); });
  }
}

void Shadow::WaitUntilCollected() {
  std::unique_lock lock(mutex_);
  for (std::size_t before = 0; !open_.empty() && open_.size() != before;) {
    before = open_.size();
    changed_.wait_for(lock, 10s, [this] { return open_.empty(); });
  }
}

}  // namespace gpuexpect::detail
