#include <chrono>

#include "kernels_under_test/kernel_math.cuh"
#include "trials/trial_workloads.h"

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

__global__ void reread(const uint4* values, std::size_t count, std::uint32_t* total) {
  std::uint32_t sum = 0;
#pragma unroll 4
  for (std::size_t at = ThreadIndex(); at < count; at += kThreads) {
    const uint4 value = values[at];
    sum += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (sum == 1) *total = sum;
}

std::size_t WordsInL2(double share) {
  int bytes = 0;
  Check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, 0));
  return static_cast<std::size_t>(bytes * share) / sizeof(std::uint32_t);
}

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

ShortKernel::ShortKernel(double work) : rounds_(static_cast<int>(565 * work)) {}

void ShortKernel::Enqueue() const { mix<<<1, 32, 0, stream_>>>(out_.data(), rounds_); }

FitsInL2::FitsInL2(double share, int launches) : launches_(launches), values_(WordsInL2(share)) {
  fill<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(values_.data(), values_.size());
}

void FitsInL2::Enqueue() const {
  for (int launch = 0; launch < launches_; ++launch) {
    reread<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(
        reinterpret_cast<const uint4*>(values_.data()), values_.size() / 4, total_.data());
  }
}

SmallKernelGraph::SmallKernelGraph() {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
  for (int launch = 0; launch < 100; ++launch) mix<<<1, 32, 0, stream_>>>(out_.data(), 100);
  Check(cudaStreamEndCapture(stream_, &graph));
  Check(cudaGraphInstantiate(&executable, graph));
  graph_.reset(executable);
  Check(cudaGraphDestroy(graph));
}

void SmallKernelGraph::Enqueue() const { Check(cudaGraphLaunch(graph_.get(), stream_)); }

SideBySide::SideBySide() : out_(kThreads) {}

void SideBySide::Enqueue() const {
  constexpr int kRounds = 6000;
  mix<<<kBlocks / 2, kThreadsPerBlock, 0, left_>>>(out_.data(), kRounds);
  mix<<<kBlocks / 2, kThreadsPerBlock, 0, right_>>>(out_.data() + (kThreads / 2), kRounds);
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

Download::Download(double work)
    : values_(static_cast<std::size_t>(work * (2 << 20))), out_(values_.size()) {}

void Download::Enqueue() const {
  Check(cudaMemcpyAsync(out_.data(), values_.data(), values_.bytes(), cudaMemcpyDefault, stream_));
}

void LaunchBurst::Enqueue() const {
  using Clock = std::chrono::steady_clock;
  double wrapper = regression_ == Regression::kSlowWrapper ? 1 : 0;
  if (regression_ == Regression::kMiddlingWrapper) wrapper = 0.4;
  if (regression_ == Regression::kSmallWrapper) wrapper = 0.15;
  for (int launch = 0; launch < 32; ++launch) {
    const Clock::time_point start = Clock::now();
    if (regression_ == Regression::kLargeArguments) {
      step<<<1, 1, 0, stream_>>>(Large{counter_.data(), {1}});
    } else {
      step<<<1, 1, 0, stream_>>>(Small{counter_.data(), {1}});
    }
    const Clock::time_point end = Clock::now();
    while (wrapper > 0 && Clock::now() < end + (wrapper * (end - start))) {
    }
  }
}

}  // namespace trials
