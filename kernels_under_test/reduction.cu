#include "kernels_under_test/kernel_math.cuh"
#include "kernels_under_test/reduction.h"

namespace workloads {
namespace {

__global__ void sum(const std::uint32_t* values, std::size_t count, std::uint32_t* total) {
  AddUp(values, count, total);
}

}  // namespace

Reduction::Reduction(std::size_t elements, Regression regression)
    : regression_(regression), values_(elements) {
  std::vector<std::uint32_t> values(elements);
  for (std::uint32_t at = 0; at < elements; ++at) {
    values[at] = Hash(at);
    expected_ += values[at];
  }
  values_.Write(values);
}

void Reduction::Enqueue(cudaStream_t stream) {
  constexpr std::size_t kBytes = sizeof(std::uint32_t);
  const bool plain_scratch = regression_ == Regression::kPlainScratch;
  const unsigned blocks = regression_ == Regression::kTooFewBlocks ? 16 : 1024;
  std::uint32_t* result =
      regression_ == Regression::kPageableResult ? &pageable_result_ : pinned_result_.data();

  std::uint32_t* total = nullptr;
  Check(plain_scratch ? cudaMalloc(&total, kBytes) : cudaMallocAsync(&total, kBytes, stream));
  for (int round = 0; round < (regression_ == Regression::kSumsTwice ? 2 : 1); ++round) {
    Check(cudaMemsetAsync(total, 0, kBytes, stream));
    sum<<<blocks, kThreadsPerBlock, 0, stream>>>(values_.data(), values_.size(), total);
  }
  Check(cudaMemcpyAsync(result, total, kBytes, cudaMemcpyDeviceToHost, stream));
  Check(plain_scratch ? cudaFree(total) : cudaFreeAsync(total, stream));
}

bool Reduction::ResultIsRight() const {
  const std::uint32_t pinned = pinned_result_.Read().front();
  return (regression_ == Regression::kPageableResult ? pageable_result_ : pinned) == expected_;
}

}  // namespace workloads
