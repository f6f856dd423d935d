// The capture's shared state from many threads at once, for ThreadSanitizer to watch.
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <thread>

#include "capture/hold/hold.h"
#include "capture/host/nvtx.h"
#include "capture/scripted_gpu.h"
#include "capture/state/device_code.h"
#include "capture/state/registry.h"
#include "record/passes.h"
#include "support/expectations.h"

namespace gpuexpect::detail {
namespace {

constexpr std::uint32_t kThreads = 6;
constexpr std::uint32_t kRounds = 300;

// Calls `work(thread, round)`.
template <typename Work>
void OnManyThreads(const Work& work) {
  std::array<std::thread, kThreads> threads;
  for (std::uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.at(thread) = std::thread([&work, thread] {
      for (std::uint32_t round = 0; round < kRounds; ++round) work(thread, round);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The callbacks of a runtime call that needs no context, so that the hold makes no CUDA call.
void AnnounceCall(Hold& hold, std::uint32_t correlation) {
  CUpti_CallbackData data{};
  data.functionName = "cudaGetDeviceCount";
  data.correlationId = correlation;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    hold.OnApiCall(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceCount_v3020,
                   data);
  }
}

// CUPTI and NVTX each set themselves up in their first call, with no lock.
class Threads : public testing::Test {
 protected:
  Threads() {
    CuptiNow();
    nvtxMarkA("start");
  }
};

TEST_F(Threads, HoldKeepsEveryCallWhileItIsSwitchedAndCopied) {
  ScriptedGpu gpu;
  Hold hold(gpu, PlanWithoutWarmup());
  OnManyThreads([&](std::uint32_t thread, std::uint32_t round) {
    AnnounceCall(hold, (thread * kRounds) + round);
    if (thread == 0 && round % 10 == 0)
      hold.Switch(round % 20 == 0 ? Holding::kHeld : Holding::kFree);
    if (thread == 1 && round % 100 == 0) hold.Copy();
    if (thread == 2) hold.OnModuleLoaded();
  });
  hold.End();
  const HeldCalls held = hold.Take();
  EXPECT_EQ(held.run.pass.calls.size(), kThreads * kRounds);
  EXPECT_EQ(held.call_by_correlation.size(), kThreads * kRounds);
}

// A runtime call with one driver call inside it, neither of which needs a context.
void AnnounceNested(Hold& hold, const char* outer, const char* inner) {
  CUpti_CallbackData data{};
  const auto announce = [&](CUpti_CallbackDomain domain, const char* name,
                            CUpti_ApiCallbackSite site) {
    data.functionName = name;
    data.callbackSite = site;
    hold.OnApiCall(domain, 0, data);
  };
  announce(CUPTI_CB_DOMAIN_RUNTIME_API, outer, CUPTI_API_ENTER);
  announce(CUPTI_CB_DOMAIN_DRIVER_API, inner, CUPTI_API_ENTER);
  announce(CUPTI_CB_DOMAIN_DRIVER_API, inner, CUPTI_API_EXIT);
  announce(CUPTI_CB_DOMAIN_RUNTIME_API, outer, CUPTI_API_EXIT);
}

TEST_F(Threads, ProgramsHoldLeavesOutWhatIsTrivialOrBeyondItsScope) {
  ScriptedGpu gpu;
  HoldPlan plan = PlanWithoutWarmup();
  plan.keeps_trivial_calls = false;
  Hold hold(gpu, plan);
  hold.Switch(Holding::kFree);
  OnManyThreads([&](std::uint32_t /*thread*/, std::uint32_t /*round*/) {
    AnnounceNested(hold, "cudaGetDevice", "cuCtxGetDevice");
  });
  AnnounceNested(hold, "cudaGetDeviceCount", "cuInit");
  AnnounceNested(hold, "cudaMemsetAsync", "cuCtxGetCurrent");
  hold.SetInScope(false);
  AnnounceNested(hold, "cudaLaunchKernel", "cuLaunchKernel");
  for (const char* first_use : {"cuLibraryLoadData", "cuDevicePrimaryCtxRetain"}) {
    AnnounceNested(hold, "cudaLaunchKernel", first_use);
    AnnounceNested(hold, "cudaGetKernel", first_use);
  }
  AnnounceNested(hold, "cudaLibraryLoadData", "cuLibraryLoadData");
  AnnounceNested(hold, "cudaMalloc", "cuMemAlloc");
  hold.End();
  std::vector<std::string> kept;
  for (const Call& call : hold.Take().run.pass.calls)
    kept.push_back(call.name.str() + (call.out_of_scope ? " outside" : ""));
  EXPECT_THAT(kept,
              testing::ElementsAre("cudaGetDeviceCount", "cudaMemsetAsync", "cudaMalloc outside"));
}

TEST_F(Threads, HoldEndsWhileCallsAreUnderWay) {
  ScriptedGpu gpu;
  Hold hold(gpu, PlanWithoutWarmup());
  std::size_t at_the_end = 0;
  OnManyThreads([&](std::uint32_t thread, std::uint32_t round) {
    AnnounceCall(hold, (thread * kRounds) + round);
    if (thread != 0 || round != kRounds / 2) return;
    hold.End();
    at_the_end = hold.Copy().run.pass.calls.size();
  });
  EXPECT_GT(at_the_end, kRounds / 2);
  EXPECT_EQ(hold.Take().run.pass.calls.size(), at_the_end);
}

TEST_F(Threads, RangesAreKeptWhileTheyAreRead) {
  const RangeCollector collector(&CuptiNow);
  OnManyThreads([&](std::uint32_t thread, std::uint32_t round) {
    const nvtxRangeId_t id = nvtxRangeStartA("started");
    nvtxRangePushA("pushed");
    if (thread == 0 && round % 50 == 0) (void)collector.Ranges();
    nvtxRangePop();
    nvtxRangeEnd(id);
  });
  EXPECT_EQ(collector.Ranges().size(), 2 * kThreads * kRounds);
}

TEST_F(Threads, StreamsAndModulesComeAndGo) {
  const std::string cubin = ReadFile(SKETCH_CUBIN);
  Registry& registry = Registry::Get();
  OnManyThreads([&](std::uint32_t thread, std::uint32_t round) {
    const std::uint64_t handle = 100 + (thread * kRounds) + round;
    registry.AddStream({thread, round}, {StreamKind::kBlocking, 0, handle, ""});
    EXPECT_EQ(registry.FindStream({thread, round}).handle, handle);
    registry.StreamDestroyed(handle);
    EXPECT_EQ(registry.FindStream({thread, round}).handle, 0U);
    if (round % 50 == 0) AddModule(cubin, /*for_sampling=*/false);
    EXPECT_FALSE(FindKernelCode("unknown", nullptr).local_bytes);
  });
}

}  // namespace
}  // namespace gpuexpect::detail
