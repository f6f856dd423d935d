// The host's side of device/shadow_layout.h, for one context. Thread-safe.
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "capture/access/launch_bytes.h"
#include "capture/cuda/cuda_thread.h"

namespace gpuexpect::detail {

class Shadow {
 public:
  // Called once for each slot, on any thread.
  using Take = std::function<void(std::vector<Touched>)>;

  // As kIsRange has them.
  struct Slots {
    unsigned first = 0;
    unsigned count = 1;
  };

  // Throws Error.
  Shadow(CudaThread& cuda_thread, CUcontext context);
  // Makes no CUDA call. It gives up on the slots that are open.
  ~Shadow();
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  // Grows the table to suit a program that has so much memory, as far as the GPU has room.
  void Suit(std::uint64_t program_bytes);

  // For one launch of a kernel or of a graph. It waits a while for room, and gives nothing without.
  std::optional<Slots> OpenSlots(std::size_t least);
  // Before they are collected. False if another kernel has that grid's slot.
  bool Assign(Slots slots, std::uint64_t grid_id, Take take);
  // What the patches of that launch must be given.
  [[nodiscard]] const void* UserData(Slots slots, bool wants_sites) const;
  // On the thread that has made the launch, and on its stream.
  void Collect(Slots slots, CUstream stream);

  // Returns when no slot is open, or the device has sent nothing for a long time.
  void WaitUntilCollected();

 private:
  struct Slot {
    Take take;          // Empty if no kernel has it.
    LaunchBytes bytes;  // Only for the reading thread.
  };

  void SetUp();
  void Grow(unsigned segments);
  std::optional<Slots> FindFreeSlots(unsigned count);
  void KeepReading();
  void Read(const shadow::Cell& cell);
  void Close(unsigned slot, std::optional<std::uint32_t> state);

  CudaThread& cuda_thread_;
  CUcontext context_;
  CUstream stream_ = nullptr;
  CUfunction collect_ = nullptr;
  unsigned collecting_blocks_ = 0;
  CUdeviceptr table_ = 0;
  shadow::Ring* ring_ = nullptr;  // Never freed: the device may write to it until the context goes.
  CUdeviceptr ring_on_device_ = 0;
  bool can_read_tensor_maps_ = false;

  std::mutex growth_mutex_;
  unsigned segments_ = 0;
  std::atomic<unsigned> segments_asked_for_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<unsigned, std::shared_ptr<Slot>> open_;
  unsigned next_slot_ = 0;
  bool is_stuck_ = false;  // Waiting for room has not helped.
  std::atomic<bool> stopping_ = false;
  std::pair<unsigned, std::shared_ptr<Slot>> last_read_;
  std::thread reader_;
};

}  // namespace gpuexpect::detail
