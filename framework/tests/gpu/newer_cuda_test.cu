// Conditional graphs, green contexts, batches, pools and shared events.
#include <cuda.h>

#include <array>

#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"

#define DRIVER(function, ...)                                                            \
  ASSERT_EQ(DriverFunction<decltype(&(function))>(#function, CUDA_VERSION)(__VA_ARGS__), \
            CUDA_SUCCESS)

namespace {

using ge::Kernels;

class NewerCuda : public Scene {
 protected:
  const ge::Selector first_ = Kernels("first");
  const ge::Selector second_ = Kernels("second");
};

__global__ void count_down(cudaGraphConditionalHandle loop, std::uint32_t* rounds) {
  if (++*rounds % 10 == 0) cudaGraphSetConditional(loop, 0);
}

GPU_TEST_F(NewerCuda, LoopInAGraphIsCountedAndTimed) {
  Check(cudaMemset(device_.data(), 0, device_.bytes()));
  const GraphHandle graph = EmptyGraph();
  cudaGraphNodeParams loop{};
  loop.type = cudaGraphNodeTypeConditional;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  Check(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph.get(), 1,
                                         cudaGraphCondAssignDefault));
  cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
  Check(cudaGraphAddNode(&node, graph.get(), nullptr, nullptr, 0, &loop));
#else
  Check(cudaGraphAddNode(&node, graph.get(), nullptr, 0, &loop));
#endif
  Check(cudaStreamBeginCaptureToGraph(a_, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  count_down<<<1, 1, 0, a_>>>(loop.conditional.handle, device_.data() + 8);
  Check(cudaStreamEndCapture(a_, nullptr));
  const ExecutableHandle executable = Instantiate(graph);

  const ge::Recording run = ge::Record(ge::Options().Passes(3), [&] {
    for (int launch = 0; launch < 2; ++launch) Check(cudaGraphLaunch(executable.get(), a_));
    Busy(a_);
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(Kernels("count_down"), 20));
  EXPECT_THAT(run, ge::HappensBefore(Kernels("count_down"), first_));
  EXPECT_GT(run.KernelTime(Kernels("count_down")), std::chrono::microseconds(10));
}

GPU_TEST_F(NewerCuda, GreenContextsSynchroniseCoversItselfAndItsParentsCoversItToo) {
  CUdevResource all{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &parts, &all, nullptr, 0, 16);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuCtxFromGreenCtx, &context, green);
  DRIVER(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);

  const auto synchronize = DriverFunction<CUresult (*)()>("cuCtxSynchronize");
  const auto push = DriverFunction<CUresult (*)(CUcontext)>("cuCtxPushCurrent");
  const auto pop = DriverFunction<CUresult (*)(CUcontext*)>("cuCtxPopCurrent");
  const ge::Recording run = Hold([&] {
    Busy(a_);
    push(context);
    synchronize();
    second<<<1, 1, 0, stream>>>(device_.data());
    pop(&context);
    Check(cudaDeviceSynchronize());
    third<<<1, 1, 0, b_>>>(device_.data());
  });
  EXPECT_THAT(run, Not(ge::HappensBefore(first_, second_)));
  EXPECT_THAT(run, ge::HappensBefore(second_, Kernels("third")));
  EXPECT_THAT(run, ge::IsAsync(ge::Allow::Call("*Synchronize").Times(2)));
  Check(cudaStreamDestroy(stream));
  DRIVER(cuGreenCtxDestroy, green);
}

#if CUDART_VERSION >= 13000
GPU_TEST_F(NewerCuda, EachCopyOfABatchCounts) {
  constexpr std::size_t kCopies = 6;
  std::array<void*, kCopies> to{};
  std::array<const void*, kCopies> from{};
  std::array<std::size_t, kCopies> bytes{};
  for (std::size_t at = 0; at < kCopies; ++at) {
    to.at(at) = device_.data() + (128 * at);
    from.at(at) = pinned_.data() + (128 * at);
    bytes.at(at) = 64;
  }
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  std::size_t first_with_them = 0;
  const ge::Recording run = Hold([&] {
    Check(cudaMemcpyBatchAsync(to.data(), from.data(), bytes.data(), kCopies, &attributes,
                               &first_with_them, 1, a_));
    Busy(a_);
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(ge::Copies(), kCopies));
  EXPECT_THAT(run, ge::HappensBefore(ge::Copies(), first_));
}
#endif

GPU_TEST_F(NewerCuda, UploadOfAGraphFollowsItsLaunch) {
  const ExecutableHandle executable = Instantiate(CaptureGraph(a_, [&] { Busy(a_); }));
  const ge::Recording run = Hold([&] {
    Check(cudaGraphLaunch(executable.get(), a_));
    Check(cudaGraphUpload(executable.get(), b_));
    second<<<1, 1, 0, b_>>>(device_.data());
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::HappensBefore(first_, second_));
}

GPU_TEST_F(NewerCuda, PoolLeavesIndependenceOpenUnlessItMayAddNoDependency) {
  const auto record = [&] {
    return Hold([&] {
      for (cudaStream_t stream : {cudaStream_t{a_}, cudaStream_t{b_}}) {
        std::uint32_t* scratch = nullptr;
        Check(cudaMallocAsync(&scratch, 256, stream));
        (stream == a_ ? first : second)<<<1, 1, 0, stream>>>(scratch);
        Check(cudaFreeAsync(scratch, stream));
      }
    });
  };
  EXPECT_THAT(MessageOf([&] { record().Independent(first_, second_); }),
              Says("cudaMallocAsync", "may reuse memory"));
  cudaMemPool_t pool = nullptr;
  Check(cudaDeviceGetMemPool(&pool, 0));
  for (int allowed : {0, 1}) {
    Check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &allowed));
    if (allowed == 0) EXPECT_THAT(record(), ge::Independent(first_, second_));
  }
}

GPU_TEST_F(NewerCuda, WaitForAnEventThatAnotherProcessCanRecordLeavesOrderOpen) {
  cudaEvent_t shared = nullptr;
  cudaIpcEventHandle_t handle{};
  Check(cudaEventCreateWithFlags(&shared, cudaEventInterprocess | cudaEventDisableTiming));
  Check(cudaIpcGetEventHandle(&handle, shared));
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaStreamWaitEvent(b_, shared));
    second<<<1, 1, 0, b_>>>(device_.data());
  });
  EXPECT_THAT(MessageOf([&] { run.Independent(first_, second_); }), Says("another process"));
  Check(cudaEventDestroy(shared));
}

__global__ void launch_graph(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
}

GPU_TEST_F(NewerCuda, GraphThatAKernelLaunchesLeavesTimeOpen) {
  const auto for_device = [&](const GraphHandle& graph) {
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, graph.get(), cudaGraphInstantiateFlagDeviceLaunch));
    Check(cudaGraphUpload(executable, a_));
    return ExecutableHandle(executable);
  };
  const ExecutableHandle child = for_device(CaptureGraph(a_, [&] { Busy(a_); }));
  const ExecutableHandle parent =
      for_device(CaptureGraph(a_, [&] { launch_graph<<<1, 1, 0, a_>>>(child.get()); }));
  const ge::Recording run =
      ge::Record(ge::Options().Passes(2), [&] { Check(cudaGraphLaunch(parent.get(), a_)); });
  EXPECT_THAT(MessageOf([&] { run.Span(); }), Says("launch_graph can launch kernels or graphs"));
  EXPECT_GT(ge::Record(ge::Options().Passes(2), [&] { Busy(a_); }).Span(), ge::Duration())
      << "other kernels of the module are timed";
}

}  // namespace
