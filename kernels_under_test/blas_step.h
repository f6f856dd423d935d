#pragma once

#include <cstdint>
#include <memory>

#include "kernels_under_test/cuda_handles.h"

struct cublasContext;

namespace workloads {

using BlasHandle = std::shared_ptr<cublasContext>;

// A cuBLAS handle that works on `stream`, with results in host memory.
BlasHandle CreateBlasHandle(cudaStream_t stream);

// Computes y = 2x and x . y with cuBLAS, leaving both on the device.
class BlasStep {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kHostResult,
    kHandlePerCall,
  };

  explicit BlasStep(Regression regression = Regression::kNone);

  void Enqueue();
  [[nodiscard]] bool ResultIsRight() const;

 private:
  static constexpr int kElements = 1 << 20;

  Regression regression_;
  Stream stream_{"blas"};
  BlasHandle handle_ = CreateBlasHandle(stream_);
  DeviceArray<float> x_{kElements};
  DeviceArray<float> y_{kElements};
  DeviceArray<float> device_result_{1};
  float host_result_ = 0;
};

}  // namespace workloads
