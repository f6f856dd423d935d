#include "kernels_under_test/fork_join.h"
#include "kernels_under_test/kernel_math.cuh"

namespace workloads {
namespace {

constexpr int kRounds = 100'000;

__global__ void seed(std::uint32_t* seeds) { seeds[threadIdx.x] = Hash(threadIdx.x); }

__global__ void left(const std::uint32_t* seeds, std::uint32_t* out) {
  out[threadIdx.x] = Hash(seeds[threadIdx.x], kRounds);
}

__global__ void right(const std::uint32_t* seeds, std::uint32_t* out) {
  out[threadIdx.x] += Hash(~seeds[threadIdx.x], kRounds);
}

__global__ void combine(const std::uint32_t* a, const std::uint32_t* b, std::uint32_t* out) {
  out[threadIdx.x] = a[threadIdx.x] ^ b[threadIdx.x];
}

}  // namespace

void ForkJoin::Enqueue(cudaStream_t caller) {
  cudaStream_t right_stream =
      regression_ == Regression::kOneBranchStream ? left_stream_ : right_stream_;
  cudaStream_t memset_stream =
      regression_ == Regression::kLegacyMemset ? cudaStreamLegacy : right_stream;

  seed<<<1, kElements, 0, caller>>>(seeds_.data());
  Check(cudaEventRecord(forked_, caller));

  Check(cudaStreamWaitEvent(left_stream_, forked_));
  left<<<1, kElements, 0, left_stream_>>>(seeds_.data(), left_.data());
  Check(cudaEventRecord(left_done_, left_stream_));

  Check(cudaStreamWaitEvent(right_stream, forked_));
  Check(cudaMemsetAsync(right_.data(), 0, right_.bytes(), memset_stream));
  right<<<1, kElements, 0, right_stream>>>(seeds_.data(), right_.data());
  Check(cudaEventRecord(right_done_, right_stream));

  Check(cudaStreamWaitEvent(caller, left_done_));
  if (regression_ != Regression::kMissingJoin) Check(cudaStreamWaitEvent(caller, right_done_));
  combine<<<1, kElements, 0, caller>>>(left_.data(), right_.data(), combined_.data());
  Check(cudaGetLastError());
}

bool ForkJoin::ResultIsRight() const {
  std::vector<std::uint32_t> expected(kElements);
  for (std::uint32_t at = 0; at < kElements; ++at) {
    expected[at] = Hash(Hash(at), kRounds) ^ Hash(~Hash(at), kRounds);
  }
  return combined_.Read() == expected;
}

}  // namespace workloads
