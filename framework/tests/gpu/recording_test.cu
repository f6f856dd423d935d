// What a recording holds, and how Record's options run the body.
#include <cuda.h>

#include <nvtx3/nvtx3.hpp>
#include <thread>

#include "gpu/no_debug_library.h"
#include "gpu/scene.cuh"

namespace kernels {

template <typename T>
__global__ void stage(T* out) {
  __shared__ T fixed[64];
  extern __shared__ unsigned char dynamic[];
  fixed[threadIdx.x % 64] = dynamic[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = fixed[(threadIdx.x + 1) % 64];
}

__device__ std::uint32_t table[16];

}  // namespace kernels

namespace {

using namespace std::chrono_literals;
using ge::MemoryKind;
using testing::AllOf;

class Recorded : public Scene {};

GPU_TEST_F(Recorded, KernelHasItsNameShapeResourcesAndLine) {
  const int line = __LINE__ + 2;
  const ge::Recording run = Hold([&] {
    kernels::stage<<<dim3(2, 3, 4), dim3(32, 2), 128, a_>>>(device_.data());
    kernels::stage<<<1, 64, 64, b_>>>(reinterpret_cast<char*>(device_.data()));
  });
  const std::vector<ge::Operation> found =
      run.Operations(ge::Kernels(&kernels::stage<std::uint32_t>));
  ASSERT_EQ(found.size(), 1U);
  const ge::Operation& kernel = found.front();
  EXPECT_EQ(kernel.name, "void kernels::stage<unsigned int>(unsigned int*)");
  EXPECT_THAT(kernel.shape.grid, ElementsAre(2, 3, 4));
  EXPECT_THAT(kernel.shape.block, ElementsAre(32, 2, 1));
  cudaFuncAttributes attributes{};
  Check(cudaFuncGetAttributes(&attributes, kernels::stage<std::uint32_t>));
  EXPECT_GE(kernel.resources.registers_per_thread, attributes.numRegs);
  EXPECT_EQ(kernel.resources.static_shared_bytes, 256U);
  EXPECT_EQ(kernel.resources.dynamic_shared_bytes, 128U);
  EXPECT_EQ(kernel.call, "cudaLaunchKernel");
  EXPECT_EQ(kernel.stream, "stream \"A\"");
  EXPECT_THAT(kernel.location.file, testing::EndsWith("recording_test.cu"));
  EXPECT_EQ(kernel.location.line, line);
  EXPECT_THAT(run, ge::Count(ge::Kernels("stage"), 2));
}

GPU_TEST_F(Recorded, CopiesAndMemsetsHaveBytesAndMemoryKinds) {
  const std::vector<std::uint32_t> pageable(kWords);
  const ge::Recording run = Hold([&] {
    Check(cudaMemcpyAsync(device_.data(), pageable.data(), 8, cudaMemcpyDefault, a_));
    Check(cudaMemcpyAsync(pinned_.data(), device_.data(), 16, cudaMemcpyDefault, a_));
    Check(cudaMemcpy2DAsync(device_.data(), 64, pinned_.data(), 64, 32, 4, cudaMemcpyDefault, a_));
    Check(cudaMemsetAsync(device_.data(), 0, 32, a_));
  });
  const auto moves = [](std::uint64_t bytes, MemoryKind from, MemoryKind to) {
    return AllOf(testing::Field(&ge::Operation::bytes, bytes),
                 testing::Field(&ge::Operation::source, from),
                 testing::Field(&ge::Operation::destination, to));
  };
  EXPECT_THAT(run.Operations(), ElementsAre(moves(8, MemoryKind::kPageable, MemoryKind::kDevice),
                                            moves(16, MemoryKind::kDevice, MemoryKind::kPinned),
                                            moves(128, MemoryKind::kPinned, MemoryKind::kDevice),
                                            moves(32, MemoryKind::kUnknown, MemoryKind::kDevice)));
  EXPECT_THAT(run, ge::Count(ge::Copies(cudaMemcpyDeviceToHost), 1));
  EXPECT_THAT(run, ge::Count(ge::Memsets(), 1));
}

GPU_TEST_F(Recorded, EveryFormOfCopyAndMemsetIsSeenOnItsStream) {
  std::uint32_t* device = device_.data();
  std::uint32_t* host = pinned_.data();
  const cudaExtent extent{32, 2, 2};
  cudaMemcpy3DParms box{};
  box.srcPtr = {host, 64, 32, 4};
  box.dstPtr = {device, 64, 32, 4};
  box.extent = extent;
  box.kind = cudaMemcpyDefault;
  const std::vector<std::function<cudaError_t(cudaStream_t)>> forms{
      [&](cudaStream_t on) { return cudaMemsetAsync(device, 0, 32, on); },
      [&](cudaStream_t on) { return cudaMemset2DAsync(device, 64, 0, 32, 2, on); },
      [&](cudaStream_t on) { return cudaMemset3DAsync(box.dstPtr, 0, extent, on); },
      [&](cudaStream_t on) {
        return cudaMemcpy2DAsync(device, 64, host, 64, 32, 2, cudaMemcpyDefault, on);
      },
      [&](cudaStream_t on) { return cudaMemcpy3DAsync(&box, on); },
      [&](cudaStream_t on) { return cudaMemcpyAsync(device, host, 32, cudaMemcpyDefault, on); },
      [&](cudaStream_t on) {
        return cudaMemcpyToSymbolAsync(kernels::table, host, 32, 0, cudaMemcpyDefault, on);
      },
      [&](cudaStream_t on) {
        return cudaMemcpyFromSymbolAsync(host, kernels::table, 32, 0, cudaMemcpyDefault, on);
      }};
  for (std::size_t form = 0; form < forms.size(); ++form) {
    SCOPED_TRACE(form);
    const ge::Recording run = ge::Record(ge::Options().Passes(1), [&] {
      Check(forms[form](a_));
      Check(forms[form](nullptr));
    });
    EXPECT_THAT(run, ge::IsAsync());
    EXPECT_THAT(run, ge::Count(ge::Operations().On(a_), ge::AtLeast(1)));
    EXPECT_GT(run.Span(ge::Operations().On(nullptr)), 0ns);
  }
}

GPU_TEST_F(Recorded, DriverApiCallsAreSeen) {
  const auto launch = DriverFunction<decltype(&cuLaunchKernel)>("cuLaunchKernel");
  cudaFunction_t function = nullptr;
  Check(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(&first)));
  std::uint32_t* out = device_.data();
  std::array<void*, 1> arguments{static_cast<void*>(&out)};
  const int line = __LINE__ + 2;
  const ge::Recording run = ge::Record([&] {
    EXPECT_EQ(launch(function, 1, 1, 1, 1, 1, 1, 0, a_, arguments.data(), nullptr), CUDA_SUCCESS);
  });
  ASSERT_THAT(run, ge::Count(ge::Kernels("first").On(a_), 1));
  EXPECT_EQ(run.Operations().front().call, "cuLaunchKernel");
  EXPECT_EQ(run.Operations().front().location.line, line);
  EXPECT_GT(run.LaunchLatency(), 0ns);
}

GPU_TEST_F(Recorded, CodeWithoutDebugInformationIsNamedByModuleAndOffset) {
  const std::string place = PLACE(1);
  const ge::Recording run = Hold([&] { Check(SynchronizeWithoutDebugInformation(a_)); });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("at libno_debug_library.so+0x",
                                                  "in SynchronizeWithoutDebugInformation()",
                                                  "called from " + place)));
}

struct Codec {
  static constexpr const char* name = "codec";
};

GPU_TEST_F(Recorded, SelectorsApplyToTheHeldAndTheTimedPasses) {
  const nvtx3::registered_string_in<Codec> decode("decode");
  const ge::Recording run = ge::Record([&] {
    spin<<<1, 1, 0, nullptr>>>(100'000);
    const nvtx3::scoped_range_in<Codec> range(decode);
    spin<<<1, 1, 0, a_>>>(400'000);
    const Stream made_here("made here");
    spin<<<1, 1, 0, made_here>>>(1'600'000);
    std::thread([&] { second<<<1, 1, 0, b_>>>(device_.data()); }).join();
    std::thread([&] {
      const nvtx3::scoped_range_in<Codec> own("prefetch");
      third<<<1, 1, 0, b_>>>(device_.data());
    }).join();
  });
  const auto about = [](ge::Duration time) {
    return AllOf(ge::AtLeast(time * 0.9), ge::AtMost(time * 2));
  };
  EXPECT_THAT(run, ge::Count(ge::Kernels().In("decode"), 3));
  EXPECT_THAT(run, ge::Count(ge::Kernels("third").In("decode"), 0));
  EXPECT_THAT(run, ge::KernelTime(ge::Kernels().On(nullptr), about(100us)));
  EXPECT_THAT(run, ge::KernelTime(ge::Kernels().On(a_), about(400us)));
  EXPECT_THAT(run, ge::KernelTime(ge::Kernels().On("made here"), about(1600us)));
  EXPECT_THAT(run, ge::KernelTime(ge::Kernels().In("codec:decode").Nth(0), about(400us)));
}

GPU_TEST_F(Recorded, TimingFollowsWhatTheGpuDid) {
  const ge::Recording run = ge::Record([&] {
    spin<<<1, 1, 0, a_>>>(1'000'000);
    spin<<<1, 1, 0, a_>>>(1'000'000);
    spin<<<1, 1, 0, b_>>>(500'000);
  });
  const ge::Selector on_a = ge::Kernels().On(a_);
  EXPECT_THAT(run, ge::Span(ge::AtLeast(2ms)));
  EXPECT_THAT(run, ge::Overlap(on_a, ge::Kernels().On(b_), ge::AtLeast(0.9)));
  EXPECT_THAT(run, ge::Concurrency(on_a, ge::AtMost(0.01)));
  EXPECT_LT(run.StartLatency(), run.KernelTime(on_a.Nth(0)));
}

GPU_TEST_F(Recorded, OptionsSetHowOftenTheBodyRuns) {
  int runs = 0;
  int resets = 0;
  const auto reset = [&] {
    ++resets;
    Check(cudaMemset(device_.data(), 0, device_.bytes()));
    Check(cudaDeviceSynchronize());
  };
  const auto body = [&] {
    EXPECT_EQ(++runs, resets);
    Busy(a_);
  };
  const ge::Recording run = ge::Record(ge::Options().Warmup(3).Passes(5).BeforeEach(reset), body);
  EXPECT_EQ(runs, 3 + 1 + 5);
  EXPECT_THAT(run,
              AllOf(ge::IsAsync(), ge::Count(ge::Operations(), 1), ge::Span(ge::AtLeast(1ns))));

  const ge::Recording once = ge::Record(ge::Options().Once().BeforeEach(reset), body);
  EXPECT_EQ(runs, 3 + 1 + 5 + 1);
  EXPECT_THAT(once, AllOf(ge::IsAsync(), ge::Count(ge::Operations(), 1)));
  EXPECT_THAT(MessageOf([&] { once.Span(); }), Says("no timed pass"));
}

GPU_TEST_F(Recorded, TimingCannotBeJudgedIfThePassesDiffer) {
  int runs = 0;
  const ge::Recording run = ge::Record([&] {
    Busy(a_);
    if (++runs % 2 == 0) Busy(a_);
  });
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(MessageOf([&] { run.Span(); }),
              Says("GPU work differs between runs", "kernel first"));
}

GPU_TEST_F(Recorded, FileKeepsTheWholeRecording) {
  const ge::Recording run = ge::Record([&] {
    const nvtx3::scoped_range range("step");
    Busy(a_);
    Check(cudaStreamSynchronize(a_));
  });
  const TemporaryFolder folder;
  run.Save(folder / "first.json");
  const ge::Recording loaded = ge::Recording::Load(folder / "first.json");
  loaded.Save(folder / "second.json");
  EXPECT_EQ(ReadFile(folder / "first.json"), ReadFile(folder / "second.json"));
  EXPECT_EQ(FailureOf(loaded, ge::IsAsync()), FailureOf(run, ge::IsAsync()));
  EXPECT_EQ(loaded.Span(ge::Kernels().On(a_).In("step")), run.Span());
}

}  // namespace
