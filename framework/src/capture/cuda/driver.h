// The CUDA driver, loaded at run time so that programs start on machines without one.
#pragma once

#include <cuda.h>
#include <gpuexpect/values.h>

#include <optional>
#include <string>

namespace gpuexpect::detail {

#define GPUEXPECT_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetCurrent)                  \
  X(cuCtxGetDevice)                   \
  X(cuCtxGetLimit)                    \
  X(cuCtxGetStreamPriorityRange)      \
  X(cuCtxPopCurrent)                  \
  X(cuCtxPushCurrent)                 \
  X(cuCtxSetCurrent)                  \
  X(cuCtxSynchronize)                 \
  X(cuDeviceGetAttribute)             \
  X(cuDeviceGetCount)                 \
  X(cuDeviceGetMemPool)               \
  X(cuDeviceGetName)                  \
  X(cuDeviceGetUuid_v2)               \
  X(cuDevicePrimaryCtxGetState)       \
  X(cuDevicePrimaryCtxRelease)        \
  X(cuDevicePrimaryCtxRetain)         \
  X(cuDriverGetVersion)               \
  X(cuFuncGetAttribute)               \
  X(cuFuncGetModule)                  \
  X(cuFuncGetName)                    \
  X(cuKernelGetFunction)              \
  X(cuKernelGetName)                  \
  X(cuGetErrorName)                   \
  X(cuGraphChildGraphNodeGetGraph)    \
  X(cuGraphEventRecordNodeGetEvent)   \
  X(cuGraphEventWaitNodeGetEvent)     \
  X(cuGraphGetEdges_v2)               \
  X(cuGraphGetNodes)                  \
  X(cuGraphKernelNodeGetParams)       \
  X(cuGraphMemAllocNodeGetParams)     \
  X(cuGraphMemcpyNodeGetParams)       \
  X(cuGraphMemFreeNodeGetParams)      \
  X(cuGraphMemsetNodeGetParams)       \
  X(cuGraphNodeGetType)               \
  X(cuInit)                           \
  X(cuLaunchKernel)                   \
  X(cuMemAlloc)                       \
  X(cuMemAllocManaged)                \
  X(cuMemcpyDtoH)                     \
  X(cuMemcpyDtoHAsync)                \
  X(cuMemcpyHtoDAsync)                \
  X(cuMemCreate)                      \
  X(cuMemFree)                        \
  X(cuMemGetInfo)                     \
  X(cuMemHostGetDevicePointer)        \
  X(cuMemHostRegister)                \
  X(cuMemPoolGetAttribute)            \
  X(cuMemRelease)                     \
  X(cuMemsetD8Async)                  \
  X(cuModuleGetFunction)              \
  X(cuModuleGetGlobal)                \
  X(cuModuleLoadData)                 \
  X(cuPointerGetAttributes)           \
  X(cuStreamCreateWithPriority)       \
  X(cuStreamGetCtx)                   \
  X(cuStreamGetFlags)                 \
  X(cuStreamGetGreenCtx)              \
  X(cuStreamGetPriority)              \
  X(cuStreamIsCapturing)              \
  X(cuStreamQuery)                    \
  X(cuStreamSynchronize)              \
  X(cuStreamWaitValue32)              \
  X(cuTensorMapEncodeTiled)           \
  X(cuThreadExchangeStreamCaptureMode)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define GPUEXPECT_DECLARE(function) decltype(&::function) function = nullptr;
  GPUEXPECT_DRIVER_FUNCTIONS(GPUEXPECT_DECLARE)
#undef GPUEXPECT_DECLARE

  // If set, the functions must not be called.
  std::optional<std::string> why_unusable;
};

// Loads and initialises the driver on first use.
const Driver& TheDriver();

// Throws Error unless `result` is success.
void CheckDriver(CUresult result, const char* function);

#define GPUEXPECT_DRIVER(function, ...)                                                    \
  ::gpuexpect::detail::CheckDriver(::gpuexpect::detail::TheDriver().function(__VA_ARGS__), \
                                   #function)

struct MemoryFacts {
  MemoryKind kind = MemoryKind::kUnknown;
  bool from_pool = false;
};
// CUPTI does not promise that these two work inside a callback. The GPU tests check that they do.
MemoryFacts DescribeMemory(CUdeviceptr address);
bool IsCapturing(CUstream stream);

// Into the current context. Null if the driver may not compile PTX.
CUfunction LoadOwnKernel(const char* ptx, const char* name);

// Zeroed host memory that the current context's kernels and streams can use too. It is never freed,
// so it outlives the context, and a forked child does not have it.
struct SharedWithGpu {
  void* on_host = nullptr;
  CUdeviceptr on_device = 0;
};
SharedWithGpu AllocateSharedWithGpu(std::size_t bytes);

// Makes a context the calling thread's while it lives.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context) { GPUEXPECT_DRIVER(cuCtxPushCurrent, context); }
  ~CurrentContext() {
    CUcontext popped = nullptr;
    TheDriver().cuCtxPopCurrent(&popped);
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
};

}  // namespace gpuexpect::detail
