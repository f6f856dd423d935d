#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// Sums an array on the GPU, in scratch memory from the stream-ordered pool, and downloads the sum.
class Reduction {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kPageableResult,
    kPlainScratch,  // cudaMalloc and cudaFree on every call.
    kSumsTwice,
    kTooFewBlocks,  // The same calls and result, but most of the GPU is idle.
  };

  explicit Reduction(std::size_t elements, Regression regression = Regression::kNone);

  void Enqueue(cudaStream_t stream);
  [[nodiscard]] bool ResultIsRight() const;

 private:
  Regression regression_;
  DeviceArray<std::uint32_t> values_;
  std::uint32_t expected_ = 0;
  PinnedArray<std::uint32_t> pinned_result_{1};
  std::uint32_t pageable_result_ = 0;
};

}  // namespace workloads
