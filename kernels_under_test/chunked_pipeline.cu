#include <array>
#include <numeric>

#include "kernels_under_test/chunked_pipeline.h"
#include "kernels_under_test/kernel_math.cuh"

namespace workloads {
namespace {

constexpr unsigned kChannels = 256;
constexpr int kStages = 512;
constexpr unsigned kSumBlocks = 256;
constexpr std::size_t kHalf = ChunkedPipeline::kChunks * ChunkedPipeline::kChunkElements / 2;

__host__ __device__ std::uint32_t Limited(std::uint32_t gain) { return (gain % 64) | 1U; }

// Passes a value through a chain of equal amplifiers, modulo 2^32.
__host__ __device__ std::uint32_t Amplified(std::uint32_t value, std::uint32_t gain, int stages) {
  for (int stage = 0; stage < stages; ++stage) value *= gain;
  return value;
}

__global__ void produce(std::uint32_t* gains) { gains[threadIdx.x] = Hash(threadIdx.x); }

__global__ void consume(std::uint32_t* gains) { gains[threadIdx.x] = Limited(gains[threadIdx.x]); }

__global__ void scale_chunk(std::uint32_t* chunk, const std::uint32_t* gains, int stages) {
  chunk[ThreadIndex()] = Amplified(chunk[ThreadIndex()], gains[ThreadIndex() % kChannels], stages);
}

__global__ void left(const std::uint32_t* data, std::uint32_t* sums) {
  AddUp(data, kHalf, &sums[0]);
}

__global__ void right(const std::uint32_t* data, std::uint32_t* sums) {
  AddUp(data + kHalf, kHalf, &sums[1]);
}

}  // namespace

ChunkedPipeline::ChunkedPipeline(Regression regression)
    : regression_(regression),
      pageable_output_(regression == Regression::kPageableOutput ? input_.size() : 0),
      output_(pageable_output_.empty() ? pinned_output_.data() : pageable_output_.data()),
      gains_(kChannels) {
  std::iota(input_.data(), input_.data() + input_.size(), 0U);
}

cudaStream_t ChunkedPipeline::Pick(const Stream& stream) const {
  return regression_ == Regression::kOneStream ? compute_ : stream;
}

void ChunkedPipeline::Enqueue() {
  produce<<<1, kChannels, 0, Pick(download_)>>>(gains_.data());
  Check(cudaEventRecord(produced_, Pick(download_)));
  if (regression_ != Regression::kGainsNotAwaited) Check(cudaStreamWaitEvent(compute_, produced_));
  consume<<<1, kChannels, 0, compute_>>>(gains_.data());
  Check(cudaMemsetAsync(sums_.data(), 0, sums_.bytes(), compute_));

  for (std::size_t chunk = 0; chunk < kChunks; ++chunk) EnqueueChunk(chunk);

  Check(cudaStreamWaitEvent(Pick(upload_), scaled_[(kChunks / 2) - 1]));
  left<<<kSumBlocks, kThreadsPerBlock, 0, Pick(upload_)>>>(data_.data(), sums_.data());
  right<<<kSumBlocks, kThreadsPerBlock, 0, compute_>>>(data_.data(), sums_.data());
  Check(cudaGetLastError());
}

void ChunkedPipeline::EnqueueChunk(std::size_t chunk) {
  constexpr std::size_t kBytes = kChunkElements * sizeof(std::uint32_t);
  const std::size_t offset = chunk * kChunkElements;
  std::uint32_t* data = data_.data() + offset;
  nvtxRangePushA("chunk");
  Check(cudaMemcpyAsync(data, input_.data() + offset, kBytes, cudaMemcpyDefault, Pick(upload_)));
  Check(cudaEventRecord(uploaded_, Pick(upload_)));
  Check(cudaStreamWaitEvent(compute_, uploaded_));
  scale_chunk<<<BlocksFor(kChunkElements), kThreadsPerBlock, 0, compute_>>>(data, gains_.data(),
                                                                            kStages);
  Check(cudaEventRecord(scaled_[chunk], compute_));
  Check(cudaStreamWaitEvent(Pick(download_), scaled_[chunk]));
  Check(cudaMemcpyAsync(output_ + offset, data, kBytes, cudaMemcpyDefault, Pick(download_)));
  if (regression_ == Regression::kSyncEachChunk) Check(cudaStreamSynchronize(download_));
  nvtxRangePop();
}

bool ChunkedPipeline::ResultIsRight() const {
  const std::vector<std::uint32_t> sums = sums_.Read();
  std::array<std::uint32_t, kChannels> gains{};
  for (unsigned channel = 0; channel < kChannels; ++channel) {
    gains[channel] = Amplified(1, Limited(Hash(channel)), kStages);
  }
  std::vector<std::uint32_t> expected_sums(2);
  for (std::size_t at = 0; at < input_.size(); ++at) {
    const std::uint32_t expected = input_.data()[at] * gains[at % kChannels];
    if (output_[at] != expected) return false;
    expected_sums[at / kHalf] += expected;
  }
  return sums == expected_sums;
}

}  // namespace workloads
