// Calls that do not wait, however slow they are.
#include <cublas_v2.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "gpu/graph_handles.h"
#include "gpu/scene.cuh"
#include "kernels_under_test/blas_step.h"

namespace {

using namespace std::chrono_literals;

__global__ void print_nothing() { printf("%s", ""); }

class AsyncCall : public Scene {
 protected:
  // Makes the call once, with a kernel pending on its stream and another.
  template <typename Call>
  void ExpectAsync(const char* what, Call call, std::function<void()> before_each = nullptr) {
    const ge::Recording run =
        ge::Record(ge::Options().Passes(0).BeforeEach(std::move(before_each)), [&] {
          Busy(a_);
          Busy(b_);
          Check(call());
        });
    EXPECT_THAT(run, ge::IsAsync()) << what;
  }
};

GPU_TEST_F(AsyncCall, Copies) {
  const std::vector<char> pageable(std::size_t{1} << 20U);
  const DeviceArray<char> target(pageable.size());
  const auto copy = [&](void* to, const void* from, std::size_t bytes) {
    return [=] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, a_); };
  };
  ExpectAsync("small pageable upload", copy(target.data(), pageable.data(), 4));
  ExpectAsync("1 MiB pageable upload", copy(target.data(), pageable.data(), pageable.size()));
  ExpectAsync("pinned upload", copy(device_.data(), pinned_.data(), pinned_.bytes()));
  ExpectAsync("pinned download", copy(pinned_.data(), device_.data(), pinned_.bytes()));
  ExpectAsync("device copy", copy(target.data(), device_.data(), device_.bytes()));
  ExpectAsync("plain device copy", [&] {
    return cudaMemcpy(target.data(), device_.data(), device_.bytes(), cudaMemcpyDeviceToDevice);
  });
  ExpectAsync("peer copy",
              [&] { return cudaMemcpyPeerAsync(target.data(), 0, device_.data(), 0, 4, a_); });
  ExpectAsync("plain memset", [&] { return cudaMemset(target.data(), 0, target.bytes()); });
}

GPU_TEST_F(AsyncCall, Allocations) {
  void* memory = nullptr;
  const auto release = [&](auto free) {
    return [&memory, free] {
      if (memory != nullptr) Check(free(std::exchange(memory, nullptr)));
    };
  };
  ExpectAsync(
      "cudaMalloc", [&] { return cudaMalloc(&memory, std::size_t{64} << 20U); },
      release(&cudaFree));
  release (&cudaFree)();
  ExpectAsync(
      "cudaMallocHost", [&] { return cudaMallocHost(&memory, std::size_t{4} << 20U); },
      release(&cudaFreeHost));
  release (&cudaFreeHost)();
  std::vector<char> pageable(std::size_t{1} << 20U);
  ExpectAsync(
      "cudaHostRegister",
      [&] { return cudaHostRegister(memory = pageable.data(), pageable.size(), 0); },
      release(&cudaHostUnregister));
  release (&cudaHostUnregister)();
  ExpectAsync("cudaFree(nullptr)", [] { return cudaFree(nullptr); });
}

GPU_TEST_F(AsyncCall, StreamOrderedAllocation) {
  ExpectAsync("cudaMallocAsync and cudaFreeAsync", [&] {
    std::uint32_t* scratch = nullptr;
    Check(cudaMallocAsync(&scratch, std::size_t{64} << 20U, a_));
    second<<<1, 1, 0, a_>>>(scratch);
    return cudaFreeAsync(scratch, a_);
  });
}

GPU_TEST_F(AsyncCall, StreamsEventsAndHostFunctions) {
  ExpectAsync("a stream made, used and destroyed", [&] {
    Busy(Stream("short-lived"));
    return cudaGetLastError();
  });
  ExpectAsync("an event made, used and destroyed", [&] { return cudaEventRecord(Event(), a_); });
  ExpectAsync("cudaLaunchHostFunc", [&] { return cudaLaunchHostFunc(a_, [](void*) {}, nullptr); });
  ExpectAsync("cudaMemGetInfo", [] {
    std::size_t free = 0;
    std::size_t total = 0;
    return cudaMemGetInfo(&free, &total);
  });
  ExpectAsync("one query", [&] {
    (void)cudaStreamQuery(a_);
    return cudaSuccess;
  });
}

GPU_TEST_F(AsyncCall, KernelWithPrintf) {
  ExpectAsync("printf", [&] {
    print_nothing<<<1, 1, 0, a_>>>();
    return cudaGetLastError();
  });
}

GPU_TEST_F(AsyncCall, ThousandsOfLaunchesAsAGraph) {
  const ExecutableHandle executable = Instantiate(CaptureGraph(a_, [&] {
    for (int launch = 0; launch < 3000; ++launch) Busy(a_);
  }));
  const ge::Recording run = Hold([&] { Check(cudaGraphLaunch(executable.get(), a_)); });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Count(ge::Kernels().On(a_), 3000));
}

GPU_TEST_F(AsyncCall, CublasDotIntoDeviceMemory) {
  const workloads::BlasHandle blas = workloads::CreateBlasHandle(a_);
  const DeviceArray<float> x(kWords + 1);
  cublasSetPointerMode(blas.get(), CUBLAS_POINTER_MODE_DEVICE);
  ExpectAsync("cublasSdot", [&] {
    EXPECT_EQ(cublasSdot(blas.get(), kWords, x.data(), 1, x.data(), 1, x.data() + kWords),
              CUBLAS_STATUS_SUCCESS);
    return cudaSuccess;
  });
}

GPU_TEST_F(AsyncCall, SlowAllocationThatOnlyTheHeldPassMakes) {
  std::vector<PinnedArray<char>> cache;
  int runs = 0;
  const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(0), [&] {
    Busy(a_);
    if (++runs == 2) cache.emplace_back(std::size_t{512} << 20U);
  });
  EXPECT_THAT(run, ge::IsAsync());
}

GPU_TEST_F(AsyncCall, SlowHostCodeThatTheWarmUpSkips) {
  int runs = 0;
  const ge::Recording run = ge::Record(ge::Options().Warmup(1).Passes(0), [&] {
    Busy(a_);
    if (++runs > 1) std::this_thread::sleep_for(115ms);  // Ends just after the gates first open.
    Busy(a_);
  });
  EXPECT_THAT(run, ge::IsAsync());
}

}  // namespace
