#include "capture/occupied_memory.h"

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"

namespace gpuexpect::detail {

std::shared_ptr<void> OccupyGpuPages(std::size_t pages) {
  constexpr std::size_t kPageBytes = std::size_t{2} << 20U;
  if (TheDriver().why_unusable) return nullptr;
  const OwnCalls own_calls;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  if (TheDriver().cuMemCreate(&handle, pages * kPageBytes, &properties, 0) != CUDA_SUCCESS)
    return nullptr;
  return std::shared_ptr<CUmemGenericAllocationHandle>(
      new CUmemGenericAllocationHandle(handle), [](const CUmemGenericAllocationHandle* held) {
        const OwnCalls releasing;
        TheDriver().cuMemRelease(*held);
        delete held;
      });
}

}  // namespace gpuexpect::detail
