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
// So many in a row keep the link busy both ways. Each has host memory of its own, since a host's
// cache can hide how slowly its memory serves both directions at once.
constexpr std::size_t kDuplexCopies = 8;

bool HasCopyBuffers(CUcontext context, GateResources& own) {
  if (own.copied_on_device != 0) return true;
  const OwnCalls own_calls;
  if (TheDriver().cuMemAlloc(&own.copied_on_device, 2 * kCopyBytes) != CUDA_SUCCESS) return false;
  own.copied_on_host = AllocateSharedWithGpu(2 * kDuplexCopies * kCopyBytes).on_host;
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
  const auto copy_both_ways = [&](CUstream download_stream, std::size_t pair) {
    char* on_host = static_cast<char*>(own.copied_on_host) + (2 * pair * kCopyBytes);
    GPUEXPECT_DRIVER(cuMemcpyHtoDAsync, own.copied_on_device, on_host, kCopyBytes,
                     own.private_stream);
    GPUEXPECT_DRIVER(cuMemcpyDtoHAsync, on_host + kCopyBytes, own.copied_on_device + kCopyBytes,
                     kCopyBytes, download_stream);
  };
  copy_both_ways(own.private_stream, 0);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
  for (std::size_t pair = 0; pair < kDuplexCopies; ++pair)
    copy_both_ways(own.download_stream, pair);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.download_stream);
  GPUEXPECT_DRIVER(cuStreamSynchronize, own.private_stream);
}

bool IsReferenceCopy(const Op& op) {
  return op.kind == OperationKind::kCopy && op.bytes == kCopyBytes;
}

void CalibrateLink(const Pass& reference, Conditions& conditions) {
  std::vector<Nanos> uploads;
  std::vector<Nanos> downloads;
  for (const Op& op : reference.ops) {
    if (!IsReferenceCopy(op)) continue;
    (op.direction == Direction::kHostToDevice ? uploads : downloads).push_back(op.end - op.start);
  }
  if (uploads.size() != 1 + kDuplexCopies || downloads.size() != 1 + kDuplexCopies) return;
  conditions.reference_upload = uploads.front();
  conditions.reference_download = downloads.front();
  const auto usual_in_duplex = [](std::vector<Nanos>& times) {
    std::sort(times.begin() + 1, times.end());
    return times[1 + (kDuplexCopies / 2)];
  };
  conditions.reference_duplex = std::max(usual_in_duplex(uploads), usual_in_duplex(downloads));
}

}  // namespace gpuexpect::detail
