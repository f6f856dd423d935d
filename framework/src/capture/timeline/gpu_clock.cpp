#include "capture/timeline/gpu_clock.h"

#include <algorithm>
#include <chrono>
#include <cmath>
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

// Whichever block runs on the first multiprocessor writes its cycle counter and the GPU's timer.
constexpr const char* kStampPtx = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry gpuexpect_stamp(.param .u64 result) {
  .reg .pred %more;
  .reg .u32 %multiprocessor;
  .reg .u64 %before, %nanoseconds, %cycles, %address;
  mov.u32 %multiprocessor, %smid;
  setp.ne.u32 %more, %multiprocessor, 0;
  @%more ret;
  mov.u64 %before, %globaltimer;
tick:
  mov.u64 %nanoseconds, %globaltimer;
  setp.eq.u64 %more, %nanoseconds, %before;
  @%more bra tick;
  mov.u64 %cycles, %clock64;
  ld.param.u64 %address, [result];
  st.global.v2.u64 [%address], {%cycles, %nanoseconds};
  ret;
})";
// Enough to reach every multiprocessor of an idle GPU.
constexpr unsigned kStampBlocks = 512;

// The clock moves in steps of about 0.75%.
constexpr double kNear = 0.985;
constexpr double kSameStep = 0.996;
constexpr std::chrono::milliseconds kLongestStep{500};

bool IsNear(std::uint32_t mhz, std::uint32_t wanted) { return mhz >= kNear * wanted; }

// No gate is in use between passes, so the kernel can write to the first gates' words.
void Run(const GateResources& own, CUfunction kernel, unsigned blocks) {
  CUdeviceptr result = own.device_words;
  void* argument = &result;
  GPUEXPECT_DRIVER(cuLaunchKernel, kernel, blocks, 1, 1, 1, 1, 1, 0, own.private_stream, &argument,
                   nullptr);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
}

std::uint32_t ReadMhz(const GateResources& own, CUfunction kernel) {
  Run(own, kernel, 1);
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
    own->stamp_kernel = LoadOwnKernel(kStampPtx, "gpuexpect_stamp");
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

ClockStamp StampClock() {
  CUcontext context = BodyContext();
  const std::optional<GateResources> own = ResourcesWithClock(context);
  if (!own) return {};
  const CurrentContext current(context);
  std::fill_n(own->words, 4, 0U);
  Run(*own, own->stamp_kernel, kStampBlocks);
  const auto take = [&](std::size_t at) {
    return own->words[at].exchange(0) | std::uint64_t{own->words[at + 1].exchange(0)} << 32U;
  };
  return {context, take(0), take(2)};
}

std::uint32_t MhzBetween(const ClockStamp& first, const ClockStamp& last) {
  if (first.context != last.context || first.nanoseconds == 0 ||
      last.nanoseconds <= first.nanoseconds || last.cycles <= first.cycles)
    return 0;
  return static_cast<std::uint32_t>(
      std::lround(1e3 * static_cast<double>(last.cycles - first.cycles) /
                  static_cast<double>(last.nanoseconds - first.nanoseconds)));
}

bool Cooling::LetCool() {
  constexpr std::chrono::milliseconds kLongestRecovery{1500};
  const bool near = LetClockRecover(throttled_ ? std::chrono::milliseconds() : kLongestRecovery);
  if (near && !std::exchange(cooled_, true)) LetClockRecoverFully();
  throttled_ |= !near;
  return near;
}

}  // namespace gpuexpect::detail
