#include "kernels_under_test/blas_step.h"

#include <cublas_v2.h>

namespace workloads {
namespace {

void CheckBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS failed: ") + cublasGetStatusString(status));
  }
}

}  // namespace

BlasHandle CreateBlasHandle(cudaStream_t stream) {
  cublasHandle_t raw = nullptr;
  CheckBlas(cublasCreate(&raw));
  BlasHandle handle(raw, &cublasDestroy);
  CheckBlas(cublasSetStream(raw, stream));
  return handle;
}

BlasStep::BlasStep(Regression regression) : regression_(regression) {
  // Ones and zeros keep every partial sum exact.
  std::vector<float> x(kElements);
  for (std::size_t at = 0; at < x.size(); at += 2) x[at] = 1;
  x_.Write(x);
}

void BlasStep::Enqueue() {
  constexpr float kFactor = 2;
  const BlasHandle owner =
      regression_ == Regression::kHandlePerCall ? CreateBlasHandle(stream_) : handle_;
  cublasHandle_t handle = owner.get();
  CheckBlas(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  CheckBlas(cublasScopy(handle, kElements, x_.data(), 1, y_.data(), 1));
  CheckBlas(cublasSscal(handle, kElements, &kFactor, y_.data(), 1));
  float* result = &host_result_;
  if (regression_ != Regression::kHostResult) {
    CheckBlas(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    result = device_result_.data();
  }
  CheckBlas(cublasSdot(handle, kElements, x_.data(), 1, y_.data(), 1, result));
}

bool BlasStep::ResultIsRight() const {
  const float on_device = device_result_.Read().front();
  return (regression_ == Regression::kHostResult ? host_result_ : on_device) == kElements;
}

}  // namespace workloads
