// Runs the random programs of planted_races.h, from the first seed on. Usage: random_racer SEED
// COUNT
#include <emmintrin.h>

#include <string>

#include "kernels_under_test/cuda_handles.h"
#include "support/planted_races.h"

namespace {

using planted::AccessKind;
using planted::Does;
using planted::Pattern;
using workloads::Check;

// So that the compiler keeps the reads. Atomics do not race with each other.
__device__ unsigned rare_values;

template <typename Element>
__global__ void touch(char* start, unsigned stride, AccessKind kind) {
  auto* element = reinterpret_cast<Element*>(start + (std::size_t{threadIdx.x} * stride));
  if (kind == AccessKind::kWrite) *element = {};
  if constexpr (sizeof(Element) == 4 || sizeof(Element) == 8) {
    if (kind == AccessKind::kAtomic) atomicAdd(element, 1);
  }
  if (kind != AccessKind::kRead) return;
  const Element value = *element;
  if constexpr (sizeof(Element) == 16) {
    if ((value.x ^ value.y) == 0xa5a5a5a5a5a5a5a5) atomicOr(&rare_values, 1);
  } else {
    if (value == static_cast<Element>(0xa5a5a5a5a5a5a5a5) + stride) atomicOr(&rare_values, 1);
  }
}

// Each depth is another call stack, as if each access had a line of its own.
template <typename Element>
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) void TouchOnHost(char* start, AccessKind kind, unsigned depth) {
  if (depth > 0) TouchOnHost<Element>(start, kind, depth - 1);
  auto* element = reinterpret_cast<volatile Element*>(start);
  if (depth == 0 && kind == AccessKind::kWrite) *element = Element{};
  if (depth == 0 && kind == AccessKind::kRead) [[maybe_unused]]
    const Element value = *element;
}

class Racer {
 public:
  Racer() {
    cudaMemPool_t pool = nullptr;
    std::uint64_t keep_everything = UINT64_MAX;  // So that a racing access does not fault.
    Check(cudaDeviceGetDefaultMemPool(&pool, 0));
    Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
  }

  void Run(const planted::Step& step, unsigned number) {
    cudaStream_t stream =
        std::array<cudaStream_t, 4>{cudaStreamLegacy, blocking_, a_, b_}.at(step.stream);
    cudaEvent_t event = events_.at(step.event);
    const Pattern first = step.patterns.empty() ? Pattern() : step.patterns.front();
    switch (step.does) {
      case Does::kKernel:
        return BySize(first.size, touch<unsigned char>, touch<unsigned short>, touch<unsigned>,
                      touch<unsigned long long>, touch<ulonglong2>)<<<1, first.count, 0, stream>>>(
            StartOf(first), first.stride, first.kind);
      case Does::kCopy:
        return Check(cudaMemcpy2DAsync(StartOf(step.patterns.back()), step.patterns.back().stride,
                                       StartOf(first), first.stride, first.size, first.count,
                                       cudaMemcpyDefault, stream));
      case Does::kMemset:
        return Check(
            cudaMemset2DAsync(StartOf(first), first.stride, 0, first.size, first.count, stream));
      case Does::kHost:
        return BySize(first.size, TouchOnHost<char>, TouchOnHost<short>, TouchOnHost<int>,
                      TouchOnHost<long>, TouchOnHost<__v2di>)(StartOf(first), first.kind, number);
      case Does::kAllocate:
        return Check(cudaMallocAsync(&pool_block_, planted::kMemoryBytes, stream));
      case Does::kFree:
        return Check(cudaFreeAsync(pool_block_, stream));
      case Does::kRecord:
        return Check(cudaEventRecord(event, stream));
      case Does::kWait:
        return Check(cudaStreamWaitEvent(stream, event));
      case Does::kSyncStream:
        return Check(cudaStreamSynchronize(stream));
      case Does::kSyncEvent:
        return Check(cudaEventSynchronize(event));
      case Does::kSyncDevice:
        return Check(cudaDeviceSynchronize());
    }
  }

 private:
  template <typename Function, typename... Others>
  static Function BySize(unsigned size, Function first, Others... others) {
    return std::array{first, others...}.at(static_cast<std::size_t>(__builtin_ctz(size)));
  }

  [[nodiscard]] char* StartOf(const Pattern& pattern) const {
    const std::array memories{device_.data(), pinned_.data(), pool_block_};
    return memories.at(static_cast<std::size_t>(pattern.memory)) + pattern.offset;
  }

  workloads::Stream blocking_{"blocking", cudaStreamDefault};
  workloads::Stream a_{"a"};
  workloads::Stream b_{"b"};
  std::array<workloads::Event, planted::kEvents> events_;
  workloads::DeviceArray<char> device_{planted::kMemoryBytes};
  workloads::PinnedArray<char> pinned_{planted::kMemoryBytes};
  char* pool_block_ = nullptr;
};

}  // namespace

int main(int /*count*/, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const auto first = static_cast<unsigned>(std::stoul(arguments[1]));
  Racer racer;
  for (unsigned seed = first; seed < first + std::stoul(arguments[2]); ++seed) {
    unsigned number = 0;
    for (const planted::Step& step : planted::RandomSteps(seed)) racer.Run(step, number++);
  }
}
