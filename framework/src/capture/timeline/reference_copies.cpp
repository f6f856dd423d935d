#include "capture/timeline/reference_copies.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "capture/cuda/cuda_thread.h"
#include "capture/cuda/driver.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {
namespace {

// Long enough for the link's bandwidth to decide, and a small part of the L2 cache. A program is
// unlikely to copy just this much.
constexpr std::size_t kCopyBytes = (1U << 20U) - 4096;

bool HasCopyBuffers(CUcontext context, GateResources& own) {
  if (own.copied_on_device != 0) return true;
  const OwnCalls own_calls;
  if (TheDriver().cuMemAlloc(&own.copied_on_device, 2 * kCopyBytes) != CUDA_SUCCESS) return false;
  own.copied_on_host = AllocateSharedWithGpu(2 * kCopyBytes).on_host;
  GPUEXPECT_DRIVER(cuStreamCreateWithPriority, &own.download_stream, CU_STREAM_NON_BLOCKING, 0);
  Registry::Get().SetGates(context, own);
  return true;
}

}  // namespace

void RunReferenceCopies() {
  CUcontext context = BodyContext();
  std::optional<GateResources> found = Registry::Get().FindGates(context);
  if (!found) return;
  GateResources& own = *found;
  const CurrentContext current(context);
  if (!HasCopyBuffers(context, own)) return;
  const auto copy_both_ways = [&](CUstream download_stream) {
    GPUEXPECT_DRIVER(cuMemcpyHtoDAsync, own.copied_on_device, own.copied_on_host, kCopyBytes,
                     own.private_stream);
    GPUEXPECT_DRIVER(cuMemcpyDtoHAsync, static_cast<char*>(own.copied_on_host) + kCopyBytes,
                     own.copied_on_device + kCopyBytes, kCopyBytes, download_stream);
    GPUEXPECT_DRIVER(cuStreamSynchronize, download_stream);
  };
  copy_both_ways(own.private_stream);
  copy_both_ways(own.download_stream);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
}

bool IsReferenceCopy(const Op& op) {
  return op.kind == OperationKind::kCopy && op.bytes == kCopyBytes;
}

void CalibrateLink(const Pass& reference, Conditions& conditions) {
  std::vector<Nanos> times;
  for (const Op& op : reference.ops) {
    if (IsReferenceCopy(op)) times.push_back(op.end - op.start);
  }
  if (times.size() != 4) return;
  conditions.reference_upload = times[0];
  conditions.reference_download = times[1];
  conditions.reference_duplex = std::max(times[2], times[3]);
}

}  // namespace gpuexpect::detail
