#include "kernels_under_test/kernel_math.cuh"
#include "kernels_under_test/producer_consumer.h"

namespace workloads {
namespace {

constexpr int kRounds = 100;

__global__ void produce(std::uint32_t* items) {
  items[ThreadIndex()] = Hash(ThreadIndex(), kRounds);
}

__global__ void audit(const std::uint32_t* items, std::size_t count, std::uint32_t* total) {
  AddUp(items, count, total);
}

__global__ void consume(const std::uint32_t* items, std::uint32_t* results) {
  results[ThreadIndex()] = Hash(items[ThreadIndex()]);
}

}  // namespace

void ProducerConsumer::Enqueue() {
  constexpr unsigned kBlocks = BlocksFor(kElements);
  const bool too_early = regression_ == Regression::kRecordTooEarly;
  const bool too_late = regression_ == Regression::kRecordTooLate;
  const bool waits_first = regression_ == Regression::kWaitBeforeRecord;

  if (waits_first) Check(cudaStreamWaitEvent(consumer_, ready_));
  Check(cudaMemsetAsync(total_.data(), 0, total_.bytes(), producer_));
  if (too_early) Check(cudaEventRecord(ready_, producer_));
  produce<<<kBlocks, kThreadsPerBlock, 0, producer_>>>(items_.data());
  if (!too_early && !too_late) Check(cudaEventRecord(ready_, producer_));
  audit<<<kBlocks, kThreadsPerBlock, 0, producer_>>>(items_.data(), kElements, total_.data());
  if (too_late) Check(cudaEventRecord(ready_, producer_));
  if (regression_ == Regression::kEventReused) Check(cudaEventRecord(ready_, bystander_));

  if (!waits_first && regression_ != Regression::kNoWait)
    Check(cudaStreamWaitEvent(consumer_, ready_));
  consume<<<kBlocks, kThreadsPerBlock, 0, consumer_>>>(items_.data(), results_.data());
  Check(cudaGetLastError());
}

bool ProducerConsumer::ResultIsRight() const {
  std::vector<std::uint32_t> expected(kElements);
  std::uint32_t expected_total = 0;
  for (std::uint32_t at = 0; at < kElements; ++at) {
    const std::uint32_t item = Hash(at, kRounds);
    expected_total += item;
    expected[at] = Hash(item);
  }
  return results_.Read() == expected && total_.Read().front() == expected_total;
}

}  // namespace workloads
