#include "bare_client.h"

#include <cstdlib>
#include <mutex>
#include <vector>

#include "capture/timeline/activity.h"

namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 20U;
std::mutex mutex;
std::vector<std::uint8_t*> spare_buffers;

void CUPTIAPI Lend(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  const std::scoped_lock lock(mutex);
  if (spare_buffers.empty())
    spare_buffers.push_back(static_cast<std::uint8_t*>(std::malloc(kBufferBytes)));
  *buffer = spare_buffers.back();
  spare_buffers.pop_back();
  *size = kBufferBytes;
  *most_records = 0;
}

void CUPTIAPI TakeBack(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                       std::size_t /*size*/, std::size_t /*valid_bytes*/) {
  const std::scoped_lock lock(mutex);
  spare_buffers.push_back(buffer);
}

}  // namespace

void BareTracing::RegisterBuffers() {
  GPUEXPECT_CUPTI(cuptiActivityRegisterCallbacks, &Lend, &TakeBack);
}

BareTracing::BareTracing() {
  for (const CUpti_ActivityKind kind : gpuexpect::detail::CallsAndGpuWork())
    GPUEXPECT_CUPTI(cuptiActivityEnable, kind);
  gpuexpect::detail::LeaveOutNameLookups();
}

BareTracing::~BareTracing() {
  for (const CUpti_ActivityKind kind : gpuexpect::detail::CallsAndGpuWork())
    cuptiActivityDisable(kind);
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
