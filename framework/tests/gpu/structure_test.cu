// What a baseline and its messages know of streams, events and modules.
#include <cuda.h>

#include "gpu/scene.cuh"

namespace {

using namespace std::chrono_literals;

class Structure : public Scene {};

__global__ void collective(long long nanoseconds) {
  for (const long long start = GpuNow(); GpuNow() - start < nanoseconds;) {
  }
}

GPU_TEST_F(Structure, LostPriorityIsNamedWithTheQueueTimeThatItCosts) {
  int highest = 0;
  int sms = 0;
  Check(cudaDeviceGetStreamPriorityRange(nullptr, &highest));
  Check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  const auto record = [&](int priority) {
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
    const ge::Recording run = ge::Record(ge::Options().Passes(10), [&] {
      spin<<<100 * sms, 1024, 0, a_>>>(20'000);
      collective<<<8, 512, 0, stream>>>(50'000);
    });
    Check(cudaStreamDestroy(stream));
    return run;
  };
  const ge::Recording urgent = record(highest);
  const ge::Recording plain = record(0);
  const auto starts_soon = ge::QueueTime(ge::Kernels("collective"), ge::AtMost(400us));
  EXPECT_THAT(urgent, starts_soon);
  EXPECT_THAT(FailureOf(plain, starts_soon), Says("kernel collective", "has priority 0"));
  EXPECT_THAT(
      BaselineDiff(urgent, plain),
      Says("- collective at priority " + std::to_string(highest), "the queue time of collective"));
}

GPU_TEST_F(Structure, EventThatGainsTimingIsAChange) {
  cudaEvent_t timed = nullptr;
  Check(cudaEventCreate(&timed));
  const auto record = [&](cudaEvent_t event) {
    return Hold([&] { Check(cudaEventRecord(event, a_)); });
  };
  EXPECT_THAT(BaselineDiff(record(event_), record(timed)),
              Says("+ records of events with cudaEventDefault: 0 -> 1", PLACE(-3),
                   "- records of events with cudaEventDisableTiming"));
  Check(cudaEventDestroy(timed));
}

GPU_TEST_F(Structure, LaunchThatForgetsTheCallersStreamIsNamed) {
  const ge::Recording run = Hold([&] { first<<<1, 1>>>(device_.data()); });
  EXPECT_THAT(FailureOf(run, ge::ForksFromAndJoins(a_)),
              Says("on the legacy default stream at " + PLACE(-2), "pass it the caller's stream"));
  const Stream blocking("blocking", cudaStreamDefault);
  EXPECT_THAT(Hold([&] { first<<<1, 1>>>(device_.data()); }), ge::ForksFromAndJoins(blocking));
}

GPU_TEST_F(Structure, ModuleThatLoadsInEveryRunIsNoFirstUse) {
  constexpr const char* kPtx =
      ".version 7.0\n.target sm_75\n.address_size 64\n.entry made() { ret; }";
  const auto load = DriverFunction<decltype(&cuModuleLoadData)>("cuModuleLoadData");
  const ge::Recording run = ge::Record(ge::Options().Passes(2), [&] {
    Busy(a_);
    CUmodule module = nullptr;
    EXPECT_EQ(load(&module, kPtx), CUDA_SUCCESS);
  });
  EXPECT_THAT(FailureOf(run, ge::IsAsync(ge::Allow::FirstUse())),
              Says("loads a module in every run"));
}

}  // namespace
