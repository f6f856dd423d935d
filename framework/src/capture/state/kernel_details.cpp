#include "capture/state/kernel_details.h"

#include <cuda_occupancy.h>

#include <map>
#include <utility>

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/state/device_code.h"

namespace gpuexpect::detail {
namespace {

cudaOccDeviceProp PropertiesOf(CUdevice device) {
  const OwnCalls own;
  cudaOccDeviceProp properties;
  const auto read = [&](auto& member, CUdevice_attribute attribute) {
    int value = 0;
    GPUEXPECT_DRIVER(cuDeviceGetAttribute, &value, attribute, device);
    member = static_cast<std::remove_reference_t<decltype(member)>>(value);
  };
  read(properties.computeMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  read(properties.computeMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  read(properties.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  read(properties.maxThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  read(properties.regsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  read(properties.regsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  read(properties.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  read(properties.sharedMemPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  read(properties.sharedMemPerMultiprocessor,
       CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  read(properties.numSms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  read(properties.sharedMemPerBlockOptin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  read(properties.reservedSharedMemPerBlock, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  return properties;
}

OccupancyLimit LimitOf(const cudaOccResult& result) {
  if ((result.limitingFactors & OCC_LIMIT_REGISTERS) != 0) return OccupancyLimit::kRegisters;
  if ((result.limitingFactors & OCC_LIMIT_SHARED_MEMORY) != 0) return OccupancyLimit::kSharedMemory;
  return OccupancyLimit::kBlockSize;
}

// With the Toolkit's calculator, because it needs no function handle and so serves graphs too. It
// leaves the occupancy unknown on a GPU that is newer than the Toolkit.
void AddOccupancy(const cudaOccDeviceProp& device, int carveout, Op& op) {
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = device.maxThreadsPerBlock;
  kernel.numRegs = static_cast<int>(op.resources.registers_per_thread);
  kernel.sharedSizeBytes = op.resources.static_shared_bytes;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = op.resources.dynamic_shared_bytes;
  kernel.numBlockBarriers = 1;
  cudaOccDeviceState state;
  state.carveoutConfig = carveout;
  const auto threads = static_cast<int>(Volume(op.shape.block));
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                              op.resources.dynamic_shared_bytes) !=
      CUDA_OCC_SUCCESS) {
    return;
  }
  const int warps = (threads + device.warpSize - 1) / device.warpSize;
  const int resident_threads = result.activeBlocksPerMultiprocessor * warps * device.warpSize;
  op.resources.theoretical_occupancy =
      static_cast<double>(resident_threads) / device.maxThreadsPerMultiprocessor;
  if (resident_threads < device.maxThreadsPerMultiprocessor) op.occupancy_limit = LimitOf(result);
}

}  // namespace

void AddKernelDetails(std::vector<GpuRecord>& records,
                      const std::function<CUfunction(std::uint32_t)>& kernel_of_call) {
  std::map<std::uint32_t, cudaOccDeviceProp> devices;
  std::map<std::pair<const std::string*, CUfunction>, KernelCode> kernels;
  for (GpuRecord& record : records) {
    Op& op = record.op;
    if (op.kind != OperationKind::kKernel) continue;
    CUfunction function =
        record.graph_node != 0 ? record.node_kernel : kernel_of_call(record.correlation);
    const auto [code, new_kernel] = kernels.try_emplace({&record.symbol.str(), function});
    if (new_kernel) code->second = FindKernelCode(record.symbol.str(), function);
    op.compiler = code->second.compiler;
    op.code = code->second.fingerprint;
    op.debug_build = code->second.debug_build;
    op.launches_work = code->second.launches_work;
    op.local_bytes_known = code->second.local_bytes.has_value();
    op.resources.local_bytes_per_thread = code->second.local_bytes.value_or(0);
    const auto [device, new_device] = devices.try_emplace(record.device);
    if (new_device) device->second = PropertiesOf(static_cast<CUdevice>(record.device));
    AddOccupancy(device->second, code->second.shared_carveout, op);
  }
}

}  // namespace gpuexpect::detail
