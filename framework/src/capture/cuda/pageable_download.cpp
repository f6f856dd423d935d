#include "capture/cuda/pageable_download.h"

#include "capture/cuda/driver.h"

namespace gpuexpect::detail {

PageableDownload::PageableDownload() {
  CUcontext context = nullptr;
  GPUEXPECT_DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  GPUEXPECT_DRIVER(cuCtxSetCurrent, context);
  GPUEXPECT_DRIVER(cuMemAlloc, &device_word_, sizeof(std::uint32_t));
}

// Releasing the context frees the word.
PageableDownload::~PageableDownload() { TheDriver().cuDevicePrimaryCtxRelease(0); }

void PageableDownload::Enqueue() const {
  std::uint32_t word = 0;
  GPUEXPECT_DRIVER(cuMemcpyDtoH, &word, device_word_, sizeof(word));
}

}  // namespace gpuexpect::detail
