// The memory behind the process's texture and surface objects. No patch sees an access through one,
// so any kernel may be making it. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "capture/access/launch_bytes.h"
#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

class BoundMemory {
 public:
  // For any driver call that has succeeded.
  void OnCall(CUpti_CallbackId id, const void* parameters);

  // What a kernel that is launched now may touch.
  void AddTo(std::vector<Touched>& touched);

 private:
  struct Objects {
    std::map<std::uint64_t, ByteRange> by_handle;
    ByteSet bytes;

    void Set(std::uint64_t handle, const CUDA_RESOURCE_DESC* resource);
  };

  std::mutex mutex_;
  Objects textures_;
  Objects surfaces_;
};

}  // namespace gpuexpect::detail
