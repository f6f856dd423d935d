#include "capture/timeline/gpu_clock.h"

#include <algorithm>
#include <cstdint>

#include "capture/cuda/driver.h"
#include "capture/known/registry.h"

namespace gpuexpect::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Counts SM cycles for 10 us of the GPU's timer. It starts and ends as the timer ticks, so a coarse
// timer costs no precision.
constexpr const char* kPtx = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry gpuexpect_clock(.param .u64 result) {
  .reg .pred %more;
  .reg .u32 %before, %start, %nanoseconds, %first, %cycles;
  .reg .u64 %address;
  mov.u32 %before, %globaltimer_lo;
tick:
  mov.u32 %start, %globaltimer_lo;
  setp.eq.u32 %more, %start, %before;
  @%more bra tick;
  mov.u32 %first, %clock;
again:
  mov.u32 %nanoseconds, %globaltimer_lo;
  sub.u32 %nanoseconds, %nanoseconds, %start;
  setp.lt.u32 %more, %nanoseconds, 10000;
  @%more bra again;
  mov.u32 %cycles, %clock;
  sub.u32 %cycles, %cycles, %first;
  mul.lo.u32 %cycles, %cycles, 1000;
  div.u32 %cycles, %cycles, %nanoseconds;
  ld.param.u64 %address, [result];
  st.global.u32 [%address], %cycles;
  ret;
})";

// Readings of a steady clock differ by less than this.
bool IsNear(std::uint32_t mhz, std::uint32_t wanted) { return mhz >= 0.985 * wanted; }

std::uint32_t ReadMhz(const GateResources& own, CUfunction kernel) {
  // No gate is in use between passes, so the first gate's word is free.
  CUdeviceptr result = own.device_words;
  void* argument = &result;
  GPUEXPECT_DRIVER(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, own.private_stream, &argument,
                   nullptr);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
  return own.words[0];
}

std::uint32_t RatedMhz() {
  CUdevice device = 0;
  int kilohertz = 0;
  GPUEXPECT_DRIVER(cuCtxGetDevice, &device);
  GPUEXPECT_DRIVER(cuDeviceGetAttribute, &kilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device);
  return static_cast<std::uint32_t>(kilohertz / 1000);
}

// The rated clock, unless the clock stays below that without rising, as a locked one does.
std::uint32_t FindUsualMhz(const GateResources& own, CUfunction kernel) {
  constexpr std::chrono::milliseconds kSteadyFor{500};
  const std::uint32_t rated = RatedMhz();
  std::uint32_t highest = 0;
  for (auto rose = Clock::now(); !IsNear(highest, rated) && Clock::now() - rose < kSteadyFor;) {
    const std::uint32_t mhz = ReadMhz(own, kernel);
    if (IsNear(highest, mhz)) continue;
    highest = mhz;
    rose = Clock::now();
  }
  return IsNear(highest, rated) ? rated : highest;
}

}  // namespace

bool LetClockRecover(std::chrono::nanoseconds limit) {
  CUcontext context = BodyContext();
  std::optional<GateResources> own = Registry::Get().FindGates(context);
  if (!own) return true;
  const CurrentContext current(context);
  if (!own->clock_kernel) own->clock_kernel = LoadOwnKernel(kPtx, "gpuexpect_clock");
  CUfunction kernel = *own->clock_kernel;
  if (kernel != nullptr && own->usual_mhz == 0) own->usual_mhz = FindUsualMhz(*own, kernel);
  Registry::Get().SetGates(context, *own);
  if (kernel == nullptr) return true;
  const Clock::time_point deadline = Clock::now() + limit;
  while (!IsNear(ReadMhz(*own, kernel), own->usual_mhz)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace gpuexpect::detail
