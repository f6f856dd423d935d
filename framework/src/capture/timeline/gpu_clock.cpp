#include "capture/timeline/gpu_clock.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "capture/cuda/driver.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Counts SM cycles for 10 us of the GPU's timer. It starts and ends as the timer ticks, so a coarse
// timer costs no precision.
constexpr const char* kClockPtx = R"(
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

// The clock moves in steps of about 0.75%.
constexpr double kNear = 0.985;
constexpr double kSameStep = 0.996;
constexpr std::chrono::milliseconds kLongestStep{500};

bool IsNear(std::uint32_t mhz, std::uint32_t wanted) { return mhz >= kNear * wanted; }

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
  const std::uint32_t rated = RatedMhz();
  std::uint32_t highest = 0;
  for (auto rose = Clock::now(); !IsNear(highest, rated) && Clock::now() - rose < kLongestStep;) {
    const std::uint32_t mhz = ReadMhz(own, kernel);
    if (IsNear(highest, mhz)) continue;
    highest = mhz;
    rose = Clock::now();
  }
  return IsNear(highest, rated) ? rated : highest;
}

// Of the body's context, with its clock kernel loaded and its usual rate known.
std::optional<GateResources> ResourcesWithClock(CUcontext context) {
  std::optional<GateResources> own = Registry::Get().FindGates(context);
  if (own && !own->clock_kernel) {
    const CurrentContext current(context);
    CUfunction kernel = own->clock_kernel.emplace(LoadOwnKernel(kClockPtx, "gpuexpect_clock"));
    if (kernel != nullptr) own->usual_mhz = FindUsualMhz(*own, kernel);
    Registry::Get().SetGates(context, *own);
  }
  return own && own->usual_mhz != 0 ? own : std::nullopt;
}

bool Reaches(CUcontext context, const GateResources& own, double share,
             std::chrono::nanoseconds limit) {
  const CurrentContext current(context);
  const Clock::time_point deadline = Clock::now() + limit;
  while (ReadMhz(own, own.clock_kernel.value_or(nullptr)) < share * own.usual_mhz) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

bool LetClockRecover(std::chrono::nanoseconds limit) {
  CUcontext context = BodyContext();
  const std::optional<GateResources> own = ResourcesWithClock(context);
  return !own || Reaches(context, *own, kNear, limit);
}

// Waits for the last percent, which takes twice as long again. A GPU that once does not make it is
// not waited for again.
void LetClockRecoverFully() {
  CUcontext context = BodyContext();
  std::optional<GateResources> own = ResourcesWithClock(context);
  if (!own || !own->recovers_fully) return;
  own->recovers_fully = Reaches(context, *own, kSameStep, kLongestStep);
  Registry::Get().SetGates(context, *own);
}

}  // namespace

bool Cooling::LetCool() {
  constexpr std::chrono::milliseconds kLongestRecovery{1500};
  const bool near = LetClockRecover(throttled_ ? std::chrono::milliseconds() : kLongestRecovery);
  if (near && !std::exchange(cooled_, true)) LetClockRecoverFully();
  throttled_ |= !near;
  return near;
}

}  // namespace gpuexpect::detail
