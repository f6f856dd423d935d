#include "capture/hold/cuda_gate_driver.h"

#include <atomic>

#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/profile/sampling.h"
#include "capture/state/device_code.h"

namespace gpuexpect::detail {
namespace {

GateResources CreateGateResources() {
  using Word = std::atomic<std::uint32_t>;
  GateResources gates;
  GPUEXPECT_DRIVER(cuCtxGetDevice, &gates.device);
  const SharedWithGpu memory = AllocateSharedWithGpu(GateResources::kWords * sizeof(Word));
  gates.words = static_cast<Word*>(memory.on_host);
  gates.device_words = memory.on_device;
  // Streams of different priorities do not share hardware queues, so its gate blocks no other.
  int greatest = 0;
  GPUEXPECT_DRIVER(cuCtxGetStreamPriorityRange, nullptr, &greatest);
  GPUEXPECT_DRIVER(cuStreamCreateWithPriority, &gates.private_stream, CU_STREAM_NON_BLOCKING,
                   greatest);
  return gates;
}

// Of the current context.
CUcontext ParentIfGreen(CUstream its_stream) {
  CUgreenCtx green = nullptr;
  if (TheDriver().cuStreamGetGreenCtx(its_stream, &green) != CUDA_SUCCESS || green == nullptr)
    return nullptr;
  CUdevice device = 0;
  CUcontext primary = nullptr;
  GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
  GPUEXPECT_DRIVER(cuDevicePrimaryCtxRetain, &primary, device);
  GPUEXPECT_DRIVER(cuDevicePrimaryCtxRelease, device);  // The green context keeps it alive.
  return primary;
}

class CudaGateDriver final : public GateDriver {
 private:
  template <typename Task>
  auto In(CUcontext context, Task task) {
    return cuda_thread_.Run([context, task] {
      GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
      return task();
    });
  }

  // No other thread can reach a per-thread default stream, so for that one the call is made inside
  // the callback. CUPTI does not promise that this works; the GPU tests check that it does.
  template <typename Task>
  auto On(CUstream stream, CUcontext context, Task task) {
    if (stream != CU_STREAM_PER_THREAD) return In(context, task);
    const OwnCalls own;
    return task();
  }

 public:
  explicit CudaGateDriver(CudaThread& cuda_thread) : cuda_thread_(cuda_thread) {}

  std::optional<ContextFacts> Prepare(CUcontext context) override {
    return In(context, [context]() -> std::optional<ContextFacts> {
      ContextFacts facts;
      const CUresult result = TheDriver().cuCtxGetLimit(&facts.stack_bytes, CU_LIMIT_STACK_SIZE);
      if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) return std::nullopt;
      CheckDriver(result, "cuCtxGetLimit");
      const std::optional<GateResources> known = Registry::Get().FindGates(context);
      facts.gates = known ? *known : CreateGateResources();
      Registry::Get().SetGates(context, facts.gates);
      facts.parent = ParentIfGreen(CU_STREAM_LEGACY);
      return facts;
    });
  }

  // It only reads a variable of the calling thread's.
  CUcontext ThreadsContext() override {
    const OwnCalls own;
    CUcontext context = nullptr;
    GPUEXPECT_DRIVER(cuCtxGetCurrent, &context);
    return context;
  }

  StreamFacts Inspect(CUstream stream, CUcontext current) override {
    return In(current, [stream] {
      unsigned flags = 0;
      CUcontext owner = nullptr;
      int priority = 0;
      GPUEXPECT_DRIVER(cuStreamGetPriority, stream, &priority);
      GPUEXPECT_DRIVER(cuStreamGetFlags, stream, &flags);
      GPUEXPECT_DRIVER(cuStreamGetCtx, stream, &owner);
      return StreamFacts{
          (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking,
          owner, priority};
    });
  }

  void EnqueueGate(CUstream stream, CUcontext context, CUdeviceptr word,
                   std::uint32_t gate) override {
    On(stream, context, [=] {
      GPUEXPECT_DRIVER(cuStreamWaitValue32, stream, word, gate, CU_STREAM_WAIT_VALUE_GEQ);
    });
  }

  bool IsCapturing(CUstream stream, CUcontext context) override {
    return On(stream, context, [stream] { return detail::IsCapturing(stream); });
  }

  bool IsBusy(CUstream stream, CUcontext context) override {
    return On(stream, context,
              [stream] { return TheDriver().cuStreamQuery(stream) == CUDA_ERROR_NOT_READY; });
  }

  bool Load(CUfunction kernel, CUcontext context) override {
    const bool loaded_module = In(context, [kernel] {
      const std::size_t before = ModulesLoadedByThisThread();
      LearnKernel(kernel);  // CUDA loads a kernel to give its attributes.
      return ModulesLoadedByThisThread() != before;
    });
    if (loaded_module) SamplingOnModuleLoaded();  // It ignores gpuexpect's own thread.
    return loaded_module;
  }

  std::uint32_t LocalBytes(CUfunction kernel, CUcontext context) override {
    return In(context, [kernel] { return LearnKernel(kernel); });
  }

  std::size_t StackBytes(CUcontext context) override {
    return In(context, [] {
      std::size_t bytes = 0;
      GPUEXPECT_DRIVER(cuCtxGetLimit, &bytes, CU_LIMIT_STACK_SIZE);
      return bytes;
    });
  }

  MemoryFacts Describe(CUdeviceptr address) override { return DescribeMemory(address); }

  PoolFacts DescribePool(CUmemoryPool pool, CUcontext context) override {
    return In(context, [pool] {
      CUmemoryPool asked = pool;
      CUdevice device = 0;
      int allowed = 1;
      GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
      if (asked == nullptr) GPUEXPECT_DRIVER(cuDeviceGetMemPool, &asked, device);
      GPUEXPECT_DRIVER(cuMemPoolGetAttribute, asked,
                       CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &allowed);
      cuuint64_t reserved = 0;
      GPUEXPECT_DRIVER(cuMemPoolGetAttribute, asked, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                       &reserved);
      return PoolFacts{allowed != 0, reserved};
    });
  }

 private:
  CudaThread& cuda_thread_;
};

}  // namespace

std::unique_ptr<GateDriver> MakeCudaGateDriver(CudaThread& cuda_thread) {
  return std::make_unique<CudaGateDriver>(cuda_thread);
}

}  // namespace gpuexpect::detail
