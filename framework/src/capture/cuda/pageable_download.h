#pragma once

#include <cstdint>

namespace gpuexpect::detail {

// The smallest work that is certain to wait, for `gpuexpect doctor` to record. It makes the first
// device's primary context current. Throws Error.
class PageableDownload {
 public:
  PageableDownload();
  ~PageableDownload();
  PageableDownload(const PageableDownload&) = delete;
  PageableDownload& operator=(const PageableDownload&) = delete;

  void Enqueue() const;

 private:
  [[maybe_unused]] unsigned long long device_word_ = 0;  // A CUdeviceptr, with the Toolkit.
};

}  // namespace gpuexpect::detail
