#include <cublas_v2.h>

#include <cub/device/device_radix_sort.cuh>

#include "kernels_under_test/kernel_math.cuh"
#include "trials/library_workloads.h"

namespace trials {
namespace {

using workloads::Check;

constexpr int kFftLength = 4096;
constexpr int kFftBatch = 2048;
constexpr std::size_t kKeys = std::size_t{1} << 24U;

// With these bits, a word is a float or two halves between -1 and 1.
constexpr std::uint32_t kSmallNumbers = 0xbbffbbff;

__global__ void scatter(std::uint32_t* words, std::size_t count, std::uint32_t mask) {
  const unsigned at = workloads::ThreadIndex();
  if (at < count) words[at] = workloads::Hash(at, 3) & mask;
}

void Scatter(void* memory, std::size_t bytes, std::uint32_t mask, cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(std::uint32_t);
  scatter<<<workloads::BlocksFor(count), workloads::kThreadsPerBlock, 0, stream>>>(
      static_cast<std::uint32_t*>(memory), count, mask);
}

void Require(bool succeeded, const std::string& call) {
  if (!succeeded) throw std::runtime_error(call + " failed");
}

}  // namespace

Gemm::Gemm(Precision precision, int size, int products)
    : precision_(precision),
      size_(size),
      products_(products),
      input_(static_cast<std::size_t>(size) * static_cast<std::size_t>(size)),
      output_(input_.size()) {
  Scatter(input_.data(), input_.bytes(), kSmallNumbers, stream_);
}

void Gemm::Enqueue() const {
  const cudaDataType type = precision_ == Precision::kHalf ? CUDA_R_16F : CUDA_R_32F;
  const float one = 1;
  const float zero = 0;
  for (int product = 0; product < products_; ++product) {
    Require(
        cublasGemmEx(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, size_, size_, size_, &one,
                     input_.data(), type, size_, input_.data(), type, size_, &zero, output_.data(),
                     type, size_, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_SUCCESS,
        "cublasGemmEx");
  }
}

Fft::Fft() : input_(std::size_t{kFftLength} * kFftBatch), output_(input_.size()) {
  Scatter(input_.data(), input_.bytes(), kSmallNumbers, stream_);
  Require(cufftPlan1d(&plan_, kFftLength, CUFFT_C2C, kFftBatch) == CUFFT_SUCCESS, "cufftPlan1d");
  Require(cufftSetStream(plan_, stream_) == CUFFT_SUCCESS, "cufftSetStream");
}

void Fft::Enqueue() const {
  Require(cufftExecC2C(plan_, input_.data(), output_.data(), CUFFT_FORWARD) == CUFFT_SUCCESS,
          "cufftExecC2C");
}

RadixSort::RadixSort() : keys_(kKeys), sorted_(kKeys) {
  Scatter(keys_.data(), keys_.bytes(), ~0U, stream_);
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep_everything = UINT64_MAX;
  Check(cudaDeviceGetDefaultMemPool(&pool, 0));
  Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
}

void RadixSort::Enqueue() const {
  void* scratch = nullptr;
  std::size_t bytes = 0;
  const auto sort = [&] {
    Check(cub::DeviceRadixSort::SortKeys(scratch, bytes, keys_.data(), sorted_.data(), int{kKeys},
                                         0, 32, stream_));
  };
  sort();  // Only asks for the size.
  Check(cudaMallocAsync(&scratch, bytes, stream_));
  sort();
  Check(cudaFreeAsync(scratch, stream_));
}

}  // namespace trials
