// Tests that each need a process of their own, which ctest gives them.
#include <cupti.h>

#include <thread>

#include "gpu/other_module.h"
#include "gpu/scene.cuh"

namespace {

using ge::WaitKind;
using testing::AllOf;

constexpr std::size_t kLocalWords = 2048;

__global__ void with_local_array(std::uint32_t* out) {
  std::uint32_t table[kLocalWords];
  for (unsigned at = 0; at < kLocalWords; ++at) table[at] = workloads::Hash(at + out[1]);
  out[0] = table[out[2] % kLocalWords];
}

class Cold : public Scene {
 protected:
  // Loads this file's module.
  Cold() { Busy(a_); }

  template <typename Body>
  static ge::Recording RecordCold(Body body) {
    return ge::Record(ge::Options().Cold().Passes(2), body);
  }

  void UseOtherModule() {
    Busy(a_);
    LaunchFromOtherModule(b_, device_.data());
  }

  void UseLocalArray() {
    Busy(a_);
    with_local_array<<<1, 1, 0, b_>>>(device_.data());
  }
};

GPU_TEST_F(Cold, FirstLaunchFromAModuleWaitsButAWarmOneDoesNot) {
  const auto body = [&] { UseOtherModule(); };
  const ge::Recording cold = RecordCold(body);
  EXPECT_THAT(cold.Waits(),
              ElementsAre(AllOf(testing::Field(&ge::Wait::kind, WaitKind::kModuleLoad),
                                WaitSaying("other_module.cu:10", "CUDA_MODULE_LOADING=EAGER"))));
  EXPECT_THAT(cold, ge::IsAsync(ge::Allow::FirstUse()));
  EXPECT_THAT(FailureOf(cold, ge::Never(ge::ModuleLoads())), Says("other_module.cu:10"));
  EXPECT_THAT(Hold(body), AllOf(ge::IsAsync(), ge::Never(ge::ModuleLoads())));
  EXPECT_THAT(MessageOf([&] { RecordCold(body).Waits(); }), Says("not the first"));
}

GPU_TEST_F(Cold, ModuleLoadIsTheOnlyWaitOfASingleRun) {
  const ge::Recording run = ge::Record(ge::Options().Once(), [&] { UseOtherModule(); });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitIn("cudaLaunchKernel", WaitKind::kModuleLoad)));
  EXPECT_THAT(run, ge::IsAsync(ge::Allow::FirstUse()));
}

GPU_TEST_F(Cold, ModuleLoadHidesNoSpinForTheKernelThatNeededIt) {
  volatile std::uint32_t* flag = pinned_.data();
  *flag = 0;
  const ge::Recording run = ge::Record(ge::Options().Once(), [&] {
    LaunchFromOtherModule(b_, pinned_.data());
    while (*flag == 0) std::this_thread::yield();
  });
  EXPECT_THAT(run.Waits({ge::Allow::FirstUse()}),
              ElementsAre(WaitIn("cudaLaunchKernel", WaitKind::kHostCode)));
}

GPU_TEST_F(Cold, FirstLaunchWithALargeLocalArrayWaitsButALaterOneDoesNot) {
  const auto body = [&] { UseLocalArray(); };
  const ge::Recording cold = RecordCold(body);
  EXPECT_THAT(cold.Waits(),
              ElementsAre(AllOf(WaitIn("cudaLaunchKernel", WaitKind::kLocalMemory),
                                WaitSaying("in Cold::UseLocalArray()", "cudaLimitStackSize"))));
  EXPECT_GE(cold.Operations(ge::Kernels("with_local_array")).at(0).resources.local_bytes_per_thread,
            kLocalWords * 4);
  EXPECT_THAT(Hold(body), ge::IsAsync());
}

GPU_TEST_F(Cold, StackLimitSetAtStartAndNewKernelOfALoadedModuleDoNotWait) {
  Check(cudaDeviceSetLimit(cudaLimitStackSize, kLocalWords * 8));
  const ge::Recording run = RecordCold([&] {
    UseLocalArray();
    second<<<1, 1, 0, a_>>>(device_.data());
  });
  EXPECT_THAT(run, ge::IsAsync());
}

GPU_TEST_F(Cold, CodeThatDelayEachStreamHasRunIsNotCold) {
  ge::experimental::DelayEachStream(ge::Options(), [&] {
    UseOtherModule();
    return cudaDeviceSynchronize() == cudaSuccess;
  });
  EXPECT_THAT(MessageOf([&] { RecordCold([&] { UseOtherModule(); }).Waits(); }),
              Says("not the first"));
}

// A plain TEST, because the variable must be set before CUDA starts.
TEST(EagerLoading, FirstLaunchFromAModuleDoesNotWait) {
  const ScopedVariable eager("CUDA_MODULE_LOADING", "EAGER");
  std::optional<Stream> stream;
  std::optional<DeviceArray<std::uint32_t>> out;
  const auto set_up = [&] {
    stream.emplace("A");
    out.emplace(4);
  };
  const ge::Recording run = ge::Record(ge::Options().Cold().Passes(0).BeforeEach(set_up), [&] {
    first<<<1, 1, 0, *stream>>>(out->data());
    LaunchFromOtherModule(*stream, out->data());
  });
  EXPECT_THAT(run, ge::IsAsync());
}

GPU_TEST(Disruption, BodyThatMakesTheFirstContextAndResetsTheDevice) {
  const ge::Recording run = ge::Record(ge::Options().Warmup(0).Passes(2), [] {
    std::uint32_t* out = nullptr;
    Check(cudaMalloc(&out, 4));
    first<<<1, 1>>>(out);
    Check(cudaDeviceReset());
  });
  EXPECT_THAT(run, ge::IsAsync(ge::Allow::FirstUse(), ge::Allow::Call("cudaDeviceReset")));
  EXPECT_THAT(run, ge::Count(ge::Kernels("first"), 1));
  EXPECT_GT(run.KernelTime().count(), 0);
}

GPU_TEST(Contexts, EachHasItsOwnLegacyStreamAndEventsCrossThem) {
  const Event event;
  const DeviceArray<std::uint32_t> here(4);
  const auto create =
      DriverFunction<CUresult (*)(CUcontext*, unsigned, CUdevice)>("cuCtxCreate", 3020);
  const auto push = DriverFunction<decltype(&cuCtxPushCurrent)>("cuCtxPushCurrent");
  const auto pop = DriverFunction<decltype(&cuCtxPopCurrent)>("cuCtxPopCurrent");
  CUcontext other = nullptr;
  ASSERT_EQ(create(&other, 0, 0), CUDA_SUCCESS);
  std::uint32_t* there = nullptr;
  Check(cudaMalloc(&there, 16));
  pop(&other);

  const ge::Recording run = ge::Record(ge::Options().Passes(0), [&] {
    first<<<1, 1>>>(here.data());
    Check(cudaEventRecord(event));
    push(other);
    second<<<1, 1>>>(there);
    Check(cudaStreamWaitEvent(nullptr, event));
    third<<<1, 1>>>(there);
    pop(&other);
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Independent(ge::Kernels("first"), ge::Kernels("second")));
  EXPECT_THAT(run, ge::HappensBefore(ge::Kernels("first"), ge::Kernels("third")));
}

GPU_TEST(Disruption, BodyThatFaultsOnTheDevice) {
  const auto record = [] { ge::Record(ge::Options().Once(), [] { first<<<1, 1>>>(nullptr); }); };
  EXPECT_THAT(MessageOf<ge::Error>(record),
              Says("GPU work failed with CUDA_ERROR_ILLEGAL_ADDRESS"));
}

GPU_TEST(Disruption, BodyThatFaultsInATimedPassFailsThisRecordAndTheNext) {
  const DeviceArray<std::uint32_t> out(4);
  int runs = 0;
  const auto record = [&] {
    ge::Record([&] { first<<<1, 1>>>(++runs < 6 ? out.data() : nullptr); });
  };
  EXPECT_THAT(MessageOf<ge::Error>(record),
              Says("GPU work failed with CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_THAT(MessageOf<ge::Error>(record), Says("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

// A plain TEST, because the other tool must subscribe before CUDA starts.
TEST(AnotherTool, BodyRunsAndTheFirstExpectationSkipsOrFails) {
  CUpti_SubscriberHandle other_tool = nullptr;
  const CUptiResult subscribed = cuptiSubscribe(
      &other_tool, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  if (!ge::detail::ClaimGpu()) return;
  ASSERT_EQ(subscribed, CUPTI_SUCCESS);
  const PinnedArray<std::uint32_t> out(1);
  *out.data() = 0;
  const ge::Recording run = ge::Record([&] { first<<<1, 1>>>(out.data()); });
  EXPECT_EQ(*out.data(), 1U);

  for (const bool required : {false, true}) {
    const ScopedVariable require("GPUEXPECT_REQUIRE_GPU", required ? "1" : "0");
    const Reported reported = ReportedBy([&] { EXPECT_THAT(run, Not(ge::IsAsync())); });
    EXPECT_EQ(reported.outcome, required ? "failed" : "skipped");
    EXPECT_THAT(reported.message, Says("another tool holds CUPTI"));
  }
}

}  // namespace
