#include <chrono>

#include "gate/trial_workloads.h"
#include "kernels_under_test/kernel_math.cuh"

namespace trials {
namespace {

using workloads::Check;
using workloads::kThreadsPerBlock;
using workloads::ThreadIndex;

// As many threads as an H100 holds at once.
constexpr unsigned kBlocks = 132 * 8;
constexpr std::size_t kThreads = std::size_t{kBlocks} * kThreadsPerBlock;

constexpr std::size_t kChunks = 10;
constexpr std::size_t kChunkElements = std::size_t{1} << 20U;

template <std::size_t kWords>
struct Arguments {
  std::uint32_t* counter;
  std::uint32_t words[kWords];
};

__global__ void mix(std::uint32_t* values, int rounds) {
  values[ThreadIndex()] = workloads::Hash(values[ThreadIndex()] + ThreadIndex(), rounds);
}

__global__ void fill(std::uint32_t* values, std::size_t count) {
  for (std::size_t at = ThreadIndex(); at < count; at += kThreads)
    values[at] = workloads::Hash(static_cast<std::uint32_t>(at));
}

__global__ void sweep(const std::uint32_t* values, std::size_t count, std::uint32_t* total) {
  workloads::AddUp(values, count, total);
}

// Overloads, because a baseline tells kernels apart by template arguments but not by parameters.
using Small = Arguments<1>;
using Large = Arguments<8000>;
__global__ void step(Small arguments) { *arguments.counter += arguments.words[0]; }
__global__ void step(Large arguments) { *arguments.counter += arguments.words[0]; }

}  // namespace

Arithmetic::Arithmetic(double work) : rounds_(static_cast<int>(2900 * work)), out_(kThreads) {}

void Arithmetic::Enqueue() const {
  mix<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(out_.data(), rounds_);
}

Bandwidth::Bandwidth(double work) : values_(static_cast<std::size_t>(75e6 * work)) {
  fill<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(values_.data(), values_.size());
}

void Bandwidth::Enqueue() const {
  sweep<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(values_.data(), values_.size(), total_.data());
}

Prefetcher::Prefetcher(Regression regression)
    : regression_(regression),
      uploaded_(kChunks),
      input_(kChunkElements),
      data_(kChunks * kChunkElements) {}

void Prefetcher::Upload(std::size_t chunk) {
  Check(cudaMemcpyAsync(data_.data() + (chunk * kChunkElements), input_.data(), input_.bytes(),
                        cudaMemcpyHostToDevice, upload_));
}

void Prefetcher::Process(std::size_t chunk) {
  constexpr int kRounds = 900;
  int rounds = kRounds;
  if (regression_ == Regression::kHeavyTail)
    rounds = chunk + 1 == kChunks ? 2 * kRounds : kRounds * 8 / 9;
  mix<<<kBlocks, kThreadsPerBlock, 0, compute_>>>(data_.data() + (chunk * kChunkElements), rounds);
}

void Prefetcher::Enqueue() {
  for (std::size_t chunk = 0; chunk < kChunks; ++chunk) {
    const auto has = [&](Regression regression) { return regression_ == regression && chunk == 5; };
    if (has(Regression::kExtraAllocation)) leaked_.emplace_back(1);
    if (has(Regression::kExtraCopy)) Upload(chunk);
    Upload(chunk);
    Check(cudaEventRecord(uploaded_[chunk], upload_));
    Check(cudaStreamWaitEvent(compute_, uploaded_[has(Regression::kLostEdge) ? chunk - 1 : chunk]));
    Process(chunk);
    if (has(Regression::kExtraLaunch)) Process(chunk);
    if (has(Regression::kExtraWait)) Check(cudaStreamSynchronize(upload_));
  }
}

void LaunchBurst::Enqueue() const {
  using Clock = std::chrono::steady_clock;
  for (int launch = 0; launch < 32; ++launch) {
    const Clock::time_point start = Clock::now();
    if (regression_ == Regression::kLargeArguments) {
      step<<<1, 1, 0, stream_>>>(Large{counter_.data(), {1}});
    } else {
      step<<<1, 1, 0, stream_>>>(Small{counter_.data(), {1}});
    }
    const Clock::time_point end = Clock::now();
    while (regression_ == Regression::kSlowWrapper && Clock::now() < end + (end - start)) {
    }
  }
}

}  // namespace trials
