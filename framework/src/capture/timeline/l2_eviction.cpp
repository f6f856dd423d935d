#include "capture/timeline/l2_eviction.h"

#include <gpuexpect/errors.h>

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {
namespace {

// Each thread reads one sector of 32 bytes. The store keeps the load from being optimised away.
constexpr const char* kEvictionPtx = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry gpuexpect_evict(.param .u64 data) {
  .reg .pred %rare;
  .reg .u32 %block, %threads, %thread, %value;
  .reg .u64 %address;
  ld.param.u64 %address, [data];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  mad.wide.u32 %address, %thread, 32, %address;
  ld.global.u32 %value, [%address];
  setp.eq.u32 %rare, %value, 0x9e3779b9;
  @%rare st.global.u32 [%address], 0;
  ret;
})";

constexpr std::uint32_t kThreads = 256;
constexpr std::size_t kBytesOfABlock = std::size_t{32} * kThreads;
// The cache does not always replace its oldest line, so once its size is not enough.
constexpr std::size_t kTimesTheCache = 4;

std::uint32_t BlocksToFillTheCache() {
  CUdevice device = 0;
  int bytes = 0;
  GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device);
  return static_cast<std::uint32_t>(kTimesTheCache * static_cast<std::size_t>(bytes) /
                                    kBytesOfABlock);
}

}  // namespace

L2Eviction::~L2Eviction() {
  const std::optional<GateResources> own = Registry::Get().FindGates(context_);
  const OwnCalls own_calls;
  if (!own || !own->eviction_kernel || TheDriver().cuCtxPushCurrent(context_) != CUDA_SUCCESS)
    return;
  TheDriver().cuMemFree(data_);
  TheDriver().cuCtxPopCurrent(&context_);
}

void L2Eviction::Run(CUcontext context) {
  std::optional<GateResources> own = Registry::Get().FindGates(context);
  if (!own) return;
  const OwnCalls own_calls;
  const CurrentContext current(context);
  // A context that was reset has lost the data along with the kernel.
  const bool has_data = own->eviction_kernel && context == context_;
  if (!own->eviction_kernel) {
    own->eviction_kernel = LoadOwnKernel(kEvictionPtx, "gpuexpect_evict");
    Registry::Get().SetGates(context, *own);
  }
  if (*own->eviction_kernel == nullptr)
    throw Error("the L2 cache cannot be made cold, because the driver may not compile PTX");
  if (!has_data) {
    blocks_ = BlocksToFillTheCache();
    GPUEXPECT_DRIVER(cuMemAlloc, &data_, blocks_ * kBytesOfABlock);
    context_ = context;
  }
  void* argument = &data_;
  GPUEXPECT_DRIVER(cuLaunchKernel, *own->eviction_kernel, blocks_, 1, 1, kThreads, 1, 1, 0,
                   own->private_stream, &argument, nullptr);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own->private_stream);
}

}  // namespace gpuexpect::detail
