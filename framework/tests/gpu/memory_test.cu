// Each way to allocate memory, with the figure and the line that it gives.
#include <cuda.h>

#include <cstring>

#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"

namespace {

using ge::AtMost;

constexpr std::size_t kMiB = 1 << 20;

class Memory : public Scene {
 protected:
  using PoolHandle = std::unique_ptr<CUmemPoolHandle_st, workloads::Destroy<&cudaMemPoolDestroy>>;

  static PoolHandle PoolThatKeeps(std::uint64_t bytes) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool = nullptr;
    Check(cudaMemPoolCreate(&pool, &properties));
    Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes));
    return PoolHandle(pool);
  }

  [[nodiscard]] ge::Recording WithScratch(const PoolHandle& pool, std::size_t bytes) const {
    return Hold([&] {
      void* scratch = nullptr;
      Check(cudaMallocFromPoolAsync(&scratch, bytes, pool.get(), a_));
      Busy(a_);
      Check(cudaFreeAsync(scratch, a_));
    });
  }
  const std::string scratch_line_ = PLACE(-5);
};

GPU_TEST_F(Memory, PeakIsWhatIsHeldAtOnceOfEachKind) {
  const ge::Recording run = Hold([&] {
    void* plain = nullptr;
    void* managed = nullptr;
    void* pinned = nullptr;
    Check(cudaMalloc(&plain, 3 * kMiB));
    Check(cudaFree(plain));
    Check(cudaMalloc(&plain, 4 * kMiB));
    Check(cudaMallocManaged(&managed, kMiB));
    Check(cudaMallocHost(&pinned, 100));
    for (void* block : {plain, managed}) Check(cudaFree(block));
    Check(cudaFreeHost(pinned));
  });
  const std::string largest = PLACE(-6);
  EXPECT_THAT(
      FailureOf(run, ge::PeakMemory(AtMost(4 * kMiB))),
      Says("is 5 MiB", "4 MiB from cudaMalloc at " + largest, "1 MiB from cudaMallocManaged"));
  EXPECT_THAT(run, ge::PeakMemory(ge::MemoryKind::kManaged, kMiB));
  EXPECT_THAT(run, ge::PeakMemory(ge::MemoryKind::kPinned, 100));
  EXPECT_THAT(run, ge::NoLeaks());
}

GPU_TEST_F(Memory, ReplacedBufferIsNoLeakAndAForgottenOneIs) {
  void* buffer = nullptr;
  std::vector<void*> forgotten;
  const auto resize = [&](bool frees) {
    return Hold([&] {
      if (frees) Check(cudaFree(buffer));
      if (!frees) forgotten.push_back(buffer);
      Check(cudaMalloc(&buffer, 2 * kMiB));
    });
  };
  const ge::Recording tidy = resize(true);
  const ge::Recording leaky = resize(false);
  EXPECT_THAT(tidy, ge::NoLeaks());
  const auto blames = Says("2 MiB from cudaMalloc at " + PLACE(-6), "2 MiB is never freed");
  EXPECT_THAT(FailureOf(leaky, ge::NoLeaks()), blames);
  EXPECT_THAT(BaselineDiff(tidy, leaky), blames);
  forgotten.push_back(buffer);
  for (void* block : forgotten) Check(cudaFree(block));
}

GPU_TEST_F(Memory, LargerScratchFailsTheBaseline) {
  const PoolHandle pool = PoolThatKeeps(UINT64_MAX);
  const ge::Recording small = WithScratch(pool, kMiB);
  EXPECT_THAT(small, ge::PoolGrowth(0));
  EXPECT_EQ(BaselineDiff(small, WithScratch(pool, kMiB)), "");
  EXPECT_THAT(BaselineDiff(small, WithScratch(pool, 200 * kMiB)),
              Says("peak_device_bytes", "200 MiB from cudaMallocFromPoolAsync", scratch_line_));
}

GPU_TEST_F(Memory, PoolThatGivesItsMemoryBackRegrows) {
  EXPECT_THAT(FailureOf(WithScratch(PoolThatKeeps(0), 64 * kMiB), ge::PoolGrowth(AtMost(0))),
              Says("64 MiB for", scratch_line_, "regrows in every run", "release threshold"));
}

GPU_TEST_F(Memory, AllocationNodesOfAGraphCount) {
  const ExecutableHandle executable = Instantiate(CaptureGraph(a_, [&] {
    void* scratch = nullptr;
    Check(cudaMallocAsync(&scratch, 3 * kMiB, a_));
    Busy(a_);
    Check(cudaFreeAsync(scratch, a_));
  }));
  const ge::Recording run = Hold([&] { Check(cudaGraphLaunch(executable.get(), a_)); });
  EXPECT_THAT(run, ge::PeakMemory(3 * kMiB));
  EXPECT_THAT(run, ge::NoLeaks());
}

GPU_TEST_F(Memory, VirtualMemoryLivesUntilItIsBothReleasedAndUnmapped) {
#define DRIVER(function, ...) \
  EXPECT_EQ(DriverFunction<decltype(&(function))>(#function)(__VA_ARGS__), CUDA_SUCCESS)
  constexpr std::size_t kPage = 2 * kMiB;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUdeviceptr start = 0;
  DRIVER(cuMemAddressReserve, &start, 64 * kPage, 0, 0, 0);
  CUdeviceptr end = start;
  const auto grow = [&] {
    CUmemGenericAllocationHandle handle = 0;
    DRIVER(cuMemCreate, &handle, kPage, &properties, 0);
    DRIVER(cuMemMap, std::exchange(end, end + kPage), kPage, 0, handle, 0);
    DRIVER(cuMemRelease, handle);
  };
  const auto shrink = [&] { DRIVER(cuMemUnmap, end -= kPage, kPage); };
  const ge::Recording balanced = Hold([&] {
    grow();
    shrink();
  });
  EXPECT_THAT(balanced, ge::PeakMemory(kPage));
  EXPECT_THAT(balanced, ge::NoLeaks());
  EXPECT_THAT(FailureOf(Hold(grow), ge::NoLeaks()), Says("2 MiB from cuMemCreate"));
  while (end != start) shrink();
  DRIVER(cuMemAddressFree, start, 64 * kPage);
#undef DRIVER
}

__global__ void touch(std::uint32_t* words) { ++words[workloads::ThreadIndex()]; }

GPU_TEST_F(Memory, ManagedMemoryFaultsUnlessItIsPrefetched) {
  constexpr std::size_t kBytes = 8 * kMiB;
  std::uint32_t* words = nullptr;
  Check(cudaMallocManaged(&words, kBytes));
  const std::string allocation = PLACE(-1);
  const auto record = [&](bool prefetches) {
    const auto on_host = [&] { std::memset(words, 0, kBytes); };
    return ge::Record(ge::Options().Passes(0).BeforeEach(on_host), [&] {
#if CUDART_VERSION >= 13000
      if (prefetches)
        Check(cudaMemPrefetchAsync(words, kBytes, {cudaMemLocationTypeDevice, 0}, 0, a_));
#else
      if (prefetches) Check(cudaMemPrefetchAsync(words, kBytes, 0, a_));
#endif
      touch<<<workloads::BlocksFor(kBytes / 4), workloads::kThreadsPerBlock, 0, a_>>>(words);
    });
  };
  const ge::Recording prefetched = record(true);
  const ge::Recording on_demand = record(false);
  EXPECT_THAT(prefetched, ge::GpuPageFaults(0));
  EXPECT_THAT(FailureOf(on_demand, ge::GpuPageFaults(AtMost(0))),
              Says("in memory from cudaMallocManaged at " + allocation, "cudaMemPrefetchAsync"));
  for (const ge::Recording& run : {prefetched, on_demand})
    EXPECT_THAT(FailureOf(run, ge::MigratedBytes(AtMost(0))), Says("8 MiB from", allocation));
  EXPECT_THAT(BaselineDiff(prefetched, on_demand), Says("gpu_page_faults", allocation));
  Check(cudaFree(words));
}

GPU_TEST_F(Memory, BodyThatMakesNoCallAllocatesNothing) {
  const ge::Recording run = ge::Record([] {});
  EXPECT_THAT(run, ge::Never(ge::Allocations()));
  EXPECT_THAT(run, ge::PeakMemory(0));
  EXPECT_THAT(run, ge::GpuPageFaults(0));
}

}  // namespace
