// What gpuexpect's tables say of CUDA's less common calls, held against the driver.
#include <cuda.h>

#include <cstring>

#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"
#include "trace/stream_rules.h"
#include "trace/words.h"

namespace {

using ge::AtMost;
using ge::Kernels;
using ge::MemoryKind;
using ge::detail::Blocks;
using ge::detail::CallForm;

constexpr std::size_t kMiB = 1 << 20;

// Gives up after about 30 ms.
__global__ void await_flag(const volatile std::uint32_t* flag, volatile std::uint32_t* gave_up) {
  for (const long long start = clock64(); *flag == 0 && *gave_up == 0;)
    if (clock64() - start > 50'000'000) *gave_up = 1;
}

__global__ void touch_pages(char* bytes) { ++bytes[std::size_t{4096} * threadIdx.x]; }

class CudaRules : public Scene {
 protected:
  // Whether the call returns only after the stream's earlier work.
  template <typename Call>
  bool Waits(cudaStream_t stream, Call call) {
    Check(call());  // A first use can wait for other reasons.
    Check(cudaDeviceSynchronize());
    volatile std::uint32_t* words = pinned_.data();
    words[0] = words[1] = 0;
    await_flag<<<1, 1, 0, stream>>>(words, words + 1);
    Check(call());
    words[0] = 1;
    Check(cudaDeviceSynchronize());
    return words[1] != 0;
  }

  template <typename Call>
  void ExpectRule(const ge::detail::Op& op, CallForm form, Call call) {
    const Blocks blocks = RuleForReturn(op, form).blocks;
    if (blocks == Blocks::kSometimes) return;
    EXPECT_EQ(Waits(form == CallForm::kBlocking ? nullptr : cudaStream_t{a_}, call),
              blocks == Blocks::kAlways)
        << "from " << ge::detail::Word(op.source) << " to " << ge::detail::Word(op.destination)
        << " in form " << static_cast<int>(form);
  }
};

GPU_TEST_F(CudaRules, CopiesAndMemsetsWaitAsTheTableSays) {
  constexpr std::size_t kBytes = 256;
  std::vector<char> pageable(2 * kBytes);
  const PinnedArray<char> pinned(2 * kBytes);
  const DeviceArray<char> device(2 * kBytes);
  char* managed = nullptr;
  Check(cudaMallocManaged(&managed, 2 * kBytes));
  const std::vector<std::pair<MemoryKind, char*>> blocks{{MemoryKind::kPageable, pageable.data()},
                                                         {MemoryKind::kPinned, pinned.data()},
                                                         {MemoryKind::kDevice, device.data()},
                                                         {MemoryKind::kManaged, managed}};
  for (const auto& destination : blocks) {
    void* to = destination.second;
    for (const auto& source : blocks) {
      const void* from = source.second + kBytes;
      const ge::detail::Op copy = ge::detail::CopyBetween(source.first, destination.first);
      ExpectRule(copy, CallForm::kBlocking,
                 [&] { return cudaMemcpy(to, from, kBytes, cudaMemcpyDefault); });
      ExpectRule(copy, CallForm::kAsync,
                 [&] { return cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault, a_); });
#if CUDART_VERSION >= 13000
      for (const auto& order :
           {std::pair(cudaMemcpySrcAccessOrderStream, CallForm::kBatchInStreamOrder),
            {cudaMemcpySrcAccessOrderDuringApiCall, CallForm::kBatchDuringCall},
            {cudaMemcpySrcAccessOrderAny, CallForm::kBatchAtAnyTime}}) {
        cudaMemcpyAttributes attributes{order.first, {}, {}, 0};
        std::size_t first_copy = 0;
        ExpectRule(copy, order.second, [&] {
          return cudaMemcpyBatchAsync(&to, &from, &kBytes, 1, &attributes, &first_copy, 1, a_);
        });
      }
#endif
    }
    if (destination.first == MemoryKind::kPageable) continue;
    ge::detail::Op memset;
    memset.kind = ge::OperationKind::kMemset;
    memset.destination = destination.first;
    ExpectRule(memset, CallForm::kBlocking, [&] { return cudaMemset(to, 0, kBytes); });
    ExpectRule(memset, CallForm::kAsync, [&] { return cudaMemsetAsync(to, 0, kBytes, a_); });
  }
  Check(cudaFree(managed));
}

GPU_TEST_F(CudaRules, CopyWithinTheDeviceHasItsPlaceInAGraphAndInAChildGraph) {
  const GraphHandle inner = CaptureGraph(a_, [&] {
    first<<<1, 1, 0, a_>>>(device_.data());
    Check(
        cudaMemcpyAsync(device_.data() + 512, device_.data(), 1024, cudaMemcpyDeviceToDevice, a_));
    second<<<1, 1, 0, a_>>>(device_.data());
  });
  const GraphHandle outer = EmptyGraph();
  cudaGraphNode_t child = nullptr;
  Check(cudaGraphAddChildGraphNode(&child, outer.get(), nullptr, 0, inner.get()));
  for (const GraphHandle* graph : {&inner, &outer}) {
    const ExecutableHandle executable = Instantiate(*graph);
    const ge::Recording run = Hold([&] { Check(cudaGraphLaunch(executable.get(), a_)); });
    EXPECT_THAT(run, ge::HappensBefore(Kernels("first"), ge::Copies()));
    EXPECT_THAT(run, ge::HappensBefore(ge::Copies(), Kernels("second")));
  }
}

GPU_TEST_F(CudaRules, CopyInAGraphHasTheSizeOfItsLatestUpdate) {
  const auto copying = [&](std::size_t bytes) {
    return CaptureGraph(a_, [&] {
      Check(cudaMemcpyAsync(device_.data() + 512, device_.data(), bytes, cudaMemcpyDefault, a_));
    });
  };
  const ExecutableHandle executable = Instantiate(copying(256));
  cudaGraphExecUpdateResultInfo result{};
  Check(cudaGraphExecUpdate(executable.get(), copying(512).get(), &result));
  const ge::Recording run = Hold([&] { Check(cudaGraphLaunch(executable.get(), a_)); });
  EXPECT_THAT(run.Operations(ge::Copies()),
              ElementsAre(testing::Field(&ge::Operation::bytes, 512)));
}

GPU_TEST_F(CudaRules, GraphThatFreesOnLaunchKeepsOnlyItsLastBlock) {
  const auto launch_thrice = [&](bool frees_the_last) {
    return Hold([&] {
      void* block = nullptr;
      const GraphHandle graph = CaptureGraph(a_, [&] {
        Check(cudaMallocAsync(&block, kMiB, a_));
        Busy(a_);
      });
      cudaGraphExec_t made = nullptr;
      Check(cudaGraphInstantiate(&made, graph.get(), cudaGraphInstantiateFlagAutoFreeOnLaunch));
      const ExecutableHandle executable(made);
      for (int launch = 0; launch < 3; ++launch) Check(cudaGraphLaunch(made, a_));
      if (frees_the_last) Check(cudaFreeAsync(block, a_));
    });
  };
  EXPECT_THAT(launch_thrice(true), ge::NoLeaks());
  EXPECT_THAT(FailureOf(launch_thrice(false), ge::NoLeaks()),
              AllOf(Says("1 MiB"), Not(Says("3 MiB"))));
}

#if CUDART_VERSION >= 13000
GPU_TEST_F(CudaRules, ManagedPoolPagesAndCountsAsManagedMemory) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypeManaged;
  cudaMemPool_t pool = nullptr;
  Check(cudaMemPoolCreate(&pool, &properties));
  const ge::Recording run = Hold([&] {
    char* block = nullptr;
    Check(cudaMallocFromPoolAsync(&block, kMiB, pool, a_));
    Check(cudaStreamSynchronize(a_));
    std::memset(block, 1, kMiB);
    touch_pages<<<1, 256, 0, a_>>>(block);
    Check(cudaFreeAsync(block, a_));
  });
  EXPECT_THAT(FailureOf(run, ge::MigratedBytes(AtMost(0))), Says("cudaMallocFromPoolAsync"));
  EXPECT_THAT(run, Not(ge::PeakMemory(MemoryKind::kManaged, AtMost(0))));
  Check(cudaMemPoolDestroy(pool));
}
#endif

// A kernel called "same" whose threads have an array of that many bytes in local memory.
std::string KernelWithLocalArray(int bytes) {
  return R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry same(.param .u64 data) {
  .local .align 4 .b8 array[)" +
         std::to_string(bytes) + R"(];
  .reg .u64 %data, %base, %at;
  .reg .u32 %word;
  ld.param.u64 %data, [data];
  ld.volatile.u32 %word, [%data];
  and.b32 %word, %word, 60;
  cvt.u64.u32 %at, %word;
  mov.u64 %base, array;
  add.u64 %at, %at, %base;
  st.local.u32 [%at], %word;
  ld.local.u32 %word, [%base];
  st.u32 [%data], %word;
  ret;
})";
}

GPU_TEST_F(CudaRules, KernelsOfOneNameInTwoModulesKeepTheirOwnLocalMemory) {
  std::vector<CUfunction> kernels;
  for (const int bytes : {128, 512}) {
    CUmodule module = nullptr;
    ASSERT_EQ(DriverFunction<decltype(&cuModuleLoadData)>("cuModuleLoadData")(
                  &module, KernelWithLocalArray(bytes).c_str()),
              CUDA_SUCCESS);
    ASSERT_EQ(DriverFunction<decltype(&cuModuleGetFunction)>("cuModuleGetFunction")(
                  &kernels.emplace_back(), module, "same"),
              CUDA_SUCCESS);
  }
  const auto launch = DriverFunction<decltype(&cuLaunchKernel)>("cuLaunchKernel");
  const auto launch_both = [&] {
    void* data = device_.data();
    auto* argument = static_cast<void*>(&data);
    for (CUfunction kernel : kernels)
      EXPECT_EQ(launch(kernel, 1, 1, 1, 1, 1, 1, 0, a_, &argument, nullptr), CUDA_SUCCESS);
  };
  const ExecutableHandle graph = Instantiate(CaptureGraph(a_, launch_both));
  const ge::Recording run = Hold([&] {
    launch_both();
    Check(cudaGraphLaunch(graph.get(), a_));
  });
  std::vector<std::uint32_t> local_bytes;
  for (const ge::Operation& op : run.Operations(Kernels("same")))
    local_bytes.push_back(op.resources.local_bytes_per_thread);
  EXPECT_THAT(local_bytes, ElementsAre(128, 512, 128, 512));
}

}  // namespace
