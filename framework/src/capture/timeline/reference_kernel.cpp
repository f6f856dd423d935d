#include "capture/timeline/reference_kernel.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "capture/cuda/driver.h"
#include "capture/state/registry.h"
#include "capture/timeline/reference_copies.h"

namespace gpuexpect::detail {
namespace {

// One thread spins for a number of multiprocessor cycles. As PTX, it needs no nvcc and runs on any
// GPU.
constexpr const char* kReferencePtx = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry gpuexpect_reference(.param .u32 cycles) {
  .reg .pred %more;
  .reg .u32 %wanted, %first, %spent;
  ld.param.u32 %wanted, [cycles];
  mov.u32 %first, %clock;
again:
  mov.u32 %spent, %clock;
  sub.u32 %spent, %spent, %first;
  setp.lt.u32 %more, %spent, %wanted;
  @%more bra again;
  ret;
})";

// The first launch spins, and warms the host's caches for the empty ones that are timed.
constexpr std::uint32_t kCycles = 100'000;
constexpr std::size_t kEmptyLaunches = 9;

void LaunchAndWait(CUcontext context, GateResources own) {
  if (!own.reference_kernel) {
    own.reference_kernel = LoadOwnKernel(kReferencePtx, kReferenceKernel);
    Registry::Get().SetGates(context, own);
  }
  if (*own.reference_kernel == nullptr) return;
  for (std::size_t launch = 0; launch <= kEmptyLaunches; ++launch) {
    std::uint32_t cycles = launch == 0 ? kCycles : 0;
    void* argument = &cycles;
    GPUEXPECT_DRIVER(cuLaunchKernel, *own.reference_kernel, 1, 1, 1, 1, 1, 1, 0, own.private_stream,
                     &argument, nullptr);
  }
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
}

Nanos Middle(std::vector<Nanos> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

void RunReferenceKernel() {
  CUcontext context = BodyContext();
  if (const std::optional<GateResources> own = Registry::Get().FindGates(context)) {
    const CurrentContext current(context);
    LaunchAndWait(context, *own);
  }
}

void Calibrate(const Pass& reference, Conditions& conditions) {
  CalibrateLink(reference, conditions);
  std::vector<const Op*> kernels;
  for (const Op& op : reference.ops) {
    if (op.kind == OperationKind::kKernel) kernels.push_back(&op);
  }
  if (kernels.size() != kEmptyLaunches + 1) return;
  std::vector<Nanos> launch_times;
  std::vector<Nanos> empty_times;
  for (std::size_t at = 1; at < kernels.size(); ++at) {
    const Call& launch = reference.calls[kernels[at]->call];
    launch_times.push_back(launch.end - launch.start);
    empty_times.push_back(kernels[at]->end - kernels[at]->start);
  }
  const Op& spin = *kernels.front();
  const Nanos empty_time = Middle(empty_times);
  const Nanos spin_time = spin.end - spin.start - empty_time;
  if (spin_time <= 0) return;
  conditions.empty_kernel = empty_time;
  conditions.reference_launch = Middle(launch_times);
  conditions.reference_delay = std::max<Nanos>(0, spin.start - reference.calls[spin.call].end);
  if (conditions.gpu_mhz != 0) return;
  conditions.gpu_mhz =
      static_cast<std::uint32_t>(std::lround(1e3 * kCycles / static_cast<double>(spin_time)));
}

}  // namespace gpuexpect::detail
