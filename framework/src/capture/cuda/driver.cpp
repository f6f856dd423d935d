#include "capture/cuda/driver.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "capture/capture.h"
#include "capture/cuda/cuda_thread.h"

namespace gpuexpect::detail {
namespace {

std::string ErrorName(const Driver& driver, CUresult result) {
  const char* name = nullptr;
  return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS
             ? name
             : fmt::format("error {}", static_cast<int>(result));
}

std::optional<std::string> Load(Driver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return fmt::format("no NVIDIA driver is installed ({})", dlerror());

// Two levels, so that cuda.h's macros first rename a function to its current version.
#define GPUEXPECT_QUOTE(symbol) #symbol
#define GPUEXPECT_LOAD(function)                                                              \
  driver.function =                                                                           \
      reinterpret_cast<decltype(driver.function)>(dlsym(library, GPUEXPECT_QUOTE(function))); \
  if (driver.function == nullptr) return "the NVIDIA driver is too old: it has no " #function;
  GPUEXPECT_DRIVER_FUNCTIONS(GPUEXPECT_LOAD)
#undef GPUEXPECT_LOAD
#undef GPUEXPECT_QUOTE

  int devices = 0;
  int version = 0;
  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&devices);
  if (result == CUDA_SUCCESS) result = driver.cuDriverGetVersion(&version);
  if (result == CUDA_ERROR_NO_DEVICE || (result == CUDA_SUCCESS && devices == 0)) {
    return "the NVIDIA driver sees no GPU (check nvidia-smi and CUDA_VISIBLE_DEVICES)";
  }
  if (result != CUDA_SUCCESS) {
    return fmt::format("the NVIDIA driver does not start ({})", ErrorName(driver, result));
  }
  if (version / 1000 < CUDA_VERSION / 1000) {
    return fmt::format("the NVIDIA driver supports CUDA {}, and this program needs CUDA {}",
                       version / 1000, CUDA_VERSION / 1000);
  }
  return std::nullopt;
}

}  // namespace

const Driver& TheDriver() {
  static const Driver& kDriver = *new Driver([] {
    Driver driver;
    driver.why_unusable = Load(driver);
    return driver;
  }());
  return kDriver;
}

bool IsCapturing(CUstream stream) {
  const OwnCalls own;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  // This fails for the legacy stream while a blocking stream captures, when it is unusable too.
  return TheDriver().cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

MemoryFacts DescribeMemory(CUdeviceptr address) {
  const OwnCalls own;
  unsigned type = 0;
  unsigned managed = 0;
  CUmemoryPool pool = nullptr;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
  std::array<void*, 3> values{&type, &managed, static_cast<void*>(&pool)};
  // For memory that CUDA does not know, this succeeds and gives zeros.
  if (TheDriver().cuPointerGetAttributes(unsigned{attributes.size()}, attributes.data(),
                                         values.data(), address) != CUDA_SUCCESS)
    return {};
  if (managed != 0) return {MemoryKind::kManaged, pool != nullptr};
  if (type == CU_MEMORYTYPE_HOST) return {MemoryKind::kPinned, pool != nullptr};
  return {type == 0 ? MemoryKind::kPageable : MemoryKind::kDevice, pool != nullptr};
}

CUfunction LoadOwnKernel(const char* ptx, const char* name) {
  CUmodule module = nullptr;
  if (TheDriver().cuModuleLoadData(&module, ptx) != CUDA_SUCCESS) return nullptr;
  CUfunction kernel = nullptr;
  GPUEXPECT_DRIVER(cuModuleGetFunction, &kernel, module, name);
  return kernel;
}

SharedWithGpu AllocateSharedWithGpu(std::size_t bytes) {
  SharedWithGpu memory;
  memory.on_host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory.on_host == MAP_FAILED)
    throw Error(fmt::format("cannot map {} bytes of host memory: {}", bytes, std::strerror(errno)));
  // After a fork, a write could give this process a copy of a page, which the GPU would not see.
  madvise(memory.on_host, bytes, MADV_DONTFORK);
  GPUEXPECT_DRIVER(cuMemHostRegister, memory.on_host, bytes, CU_MEMHOSTREGISTER_DEVICEMAP);
  GPUEXPECT_DRIVER(cuMemHostGetDevicePointer, &memory.on_device, memory.on_host, 0);
  return memory;
}

void CheckDriver(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  throw Error(fmt::format("{} failed with {}", function, ErrorName(TheDriver(), result)));
}

int DeviceCount() {
  int devices = 0;
  GPUEXPECT_DRIVER(cuDeviceGetCount, &devices);
  return devices;
}

bool HasCapture() { return true; }

std::optional<std::string> WhyNoDevice() { return TheDriver().why_unusable; }

}  // namespace gpuexpect::detail
