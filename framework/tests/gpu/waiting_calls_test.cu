// Calls that wait for the GPU, each found with its cause and its line.
#include <cublas_v2.h>

#include "gpu/scene.cuh"
#include "kernels_under_test/blas_step.h"

namespace {

using ge::WaitKind;
using testing::AllOf;
using testing::Contains;
using testing::Each;

class WaitingCall : public Scene {};

GPU_TEST_F(WaitingCall, StreamSynchronize) {
  const std::string place = PLACE(3);
  const ge::Recording run = Hold([&] {
    Busy(a_);
    cudaStreamSynchronize(a_);
  });
  EXPECT_THAT(run.Waits(),
              ElementsAre(AllOf(WaitIn("cudaStreamSynchronize", WaitKind::kSynchronize),
                                WaitSaying(place, "stream \"A\""))));
}

GPU_TEST_F(WaitingCall, EventAndDeviceSynchronize) {
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaEventRecord(event_, a_));
    Check(cudaEventSynchronize(event_));
    Busy(b_);
    Check(cudaDeviceSynchronize());
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("cudaEventSynchronize", "stream \"A\""),
                                       WaitSaying("cudaDeviceSynchronize", "the whole device")));
}

GPU_TEST_F(WaitingCall, StreamQueryLoop) {
  const std::string place = PLACE(3);
  const ge::Recording run = Hold([&] {
    Busy(a_);
    while (cudaStreamQuery(a_) == cudaErrorNotReady) cudaGetLastError();
  });
  EXPECT_THAT(run.Waits(), ElementsAre(AllOf(WaitIn("cudaStreamQuery", WaitKind::kPoll),
                                             WaitSaying(place, "stream \"A\""))));
}

GPU_TEST_F(WaitingCall, DownloadIntoAStackVariable) {
  const std::string place = PLACE(4);
  const ge::Recording run = Hold([&] {
    std::uint32_t counter = 0;
    Busy(a_);
    Check(cudaMemcpyAsync(&counter, device_.data(), 4, cudaMemcpyDeviceToHost, a_));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(AllOf(
                               WaitIn("cudaMemcpyAsync", WaitKind::kPageableCopy),
                               WaitSaying(place, "stream \"A\"",
                                          "destination (4 bytes) is pageable", "cudaMallocHost"))));
}

GPU_TEST_F(WaitingCall, HostToHostCopy) {
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaMemcpyAsync(pinned_.data(), pinned_.data() + 1, 4, cudaMemcpyHostToHost, a_));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaMemcpyAsync", WaitKind::kHostCopy)));
}

GPU_TEST_F(WaitingCall, LargePageableUpload) {
  const std::vector<char> pageable(std::size_t{16} << 20U);
  const DeviceArray<char> target(pageable.size());
  const ge::Recording run = Hold([&] {
    Busy(a_);
    Check(cudaMemcpyAsync(target.data(), pageable.data(), target.bytes(), cudaMemcpyDefault, a_));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("stream \"A\"", "source (16 MiB) is pageable")));
}

GPU_TEST_F(WaitingCall, PlainCopyOnTheDefaultStream) {
  const ge::Recording run = Hold([&] {
    Busy(nullptr);
    Check(cudaMemcpy(pinned_.data(), device_.data(), 4, cudaMemcpyDeviceToHost));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(AllOf(WaitIn("cudaMemcpy", WaitKind::kBlockingCall),
                                             WaitSaying("default stream"))));
}

GPU_TEST_F(WaitingCall, PageableDownloadOnTheDefaultStream) {
  const ge::Recording run = Hold([&] {
    std::uint32_t counter = 0;
    Busy(nullptr);
    Check(cudaMemcpyAsync(&counter, device_.data(), 4, cudaMemcpyDeviceToHost));
  });
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("the per-thread default stream", "pageable")));
#else
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("the legacy default stream", "pageable")));
#endif
  EXPECT_THAT(run, ge::Count(ge::Operations().On(nullptr), 2));
}

GPU_TEST_F(WaitingCall, FreeWaitsForUnrelatedStreams) {
  for (const std::size_t bytes : {std::size_t{256}, std::size_t{64} << 20U}) {
    const std::string place = PLACE(6);
    const ge::Recording run = Hold([&] {
      std::uint32_t* scratch = nullptr;
      Busy(b_);
      Check(cudaMalloc(&scratch, bytes));
      second<<<1, 1, 0, a_>>>(scratch);
      Check(cudaFree(scratch));
    });
    EXPECT_THAT(run.Waits(),
                ElementsAre(AllOf(WaitIn("cudaFree", WaitKind::kFree),
                                  WaitSaying(place, "the whole device", "cudaFreeAsync"))));
  }
}

GPU_TEST_F(WaitingCall, FreeWithNothingOfTheBodysPending) {
  const ge::Recording run = Hold([] { const DeviceArray<char> scratch(256); });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("cudaFree", "would wait")));
}

GPU_TEST_F(WaitingCall, PinnedBufferFreedOnEveryCall) {
  const ge::Recording run = Hold([&] {
    const PinnedArray<std::uint32_t> staging(kWords);
    Check(cudaMemcpyAsync(device_.data(), staging.data(), staging.bytes(), cudaMemcpyDefault, a_));
  });
  EXPECT_THAT(run.Waits(),
              ElementsAre(AllOf(WaitIn("cudaFreeHost", WaitKind::kFree), WaitSaying("reuse"))));
}

GPU_TEST_F(WaitingCall, HostUnregister) {
  std::vector<char> memory(std::size_t{1} << 20U);
  const ge::Recording run = Hold([&] {
    Busy(b_);
    Check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault));
    Check(cudaHostUnregister(memory.data()));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaHostUnregister", WaitKind::kFree)));
}

GPU_TEST_F(WaitingCall, SettingTheStackLimit) {
  std::size_t bytes = 0;
  Check(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
  const ge::Recording run = Hold([&] {
    Busy(b_);
    Check(cudaDeviceSetLimit(cudaLimitStackSize, bytes += 64));
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaDeviceSetLimit", WaitKind::kDeviceSetting)));
}

GPU_TEST_F(WaitingCall, ThousandsOfLaunches) {
  const std::string place = PLACE(2);
  const ge::Recording run = Hold([&] {
    for (int launch = 0; launch < 3000; ++launch) first<<<1, 1, 0, a_>>>(device_.data());
  });
  EXPECT_THAT(
      run.Waits(),
      ElementsAre(AllOf(WaitIn("cudaLaunchKernel", WaitKind::kQueueFull),
                        WaitSaying(place, "the launch queue is full from launch 10", "graph"))));
  EXPECT_THAT(run, ge::IsAsync(ge::Allow::QueueFull()));
  EXPECT_THAT(run, ge::Count(ge::Kernels(), 3000));
}

GPU_TEST_F(WaitingCall, CublasDotIntoAHostFloat) {
  const workloads::BlasHandle blas = workloads::CreateBlasHandle(a_);
  const DeviceArray<float> x(kWords);
  float result = 0;
  const std::string place = PLACE(3);
  const ge::Recording run = Hold([&] {
    Busy(a_);
    cublasSdot(blas.get(), kWords, x.data(), 1, x.data(), 1, &result);
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("inside cublasSdot at " + place, "stream \"A\"",
                                                  "CUBLAS_POINTER_MODE_DEVICE")));
}

GPU_TEST_F(WaitingCall, CublasHandleMadeAndDestroyed) {
  const std::string place = PLACE(5);
  const ge::Recording run = Hold([&] {
    cublasHandle_t handle = nullptr;
    Busy(b_);
    cublasCreate(&handle);
    cublasDestroy(handle);
  });
  EXPECT_THAT(run.Waits(),
              Contains(WaitSaying("inside cublasDestroy at " + place, "the whole device")));
  EXPECT_THAT(run.Waits(), Each(WaitSaying("Create the handle once")));
}

}  // namespace
