#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include <algorithm>
#include <numeric>

#include "kernels_under_test/kernel_math.cuh"
#include "kernels_under_test/thrust_step.h"

namespace workloads {
namespace {

constexpr std::uint32_t kPadding = 7;

struct KeyAt {
  __host__ __device__ std::uint32_t operator()(std::ptrdiff_t at) const {
    return Hash(static_cast<std::uint32_t>(at));
  }
};

}  // namespace

void ThrustStep::Enqueue(cudaStream_t stream) {
  std::uint32_t* first = keys_.data();
  std::uint32_t* middle = first + (kElements / 2);
  std::uint32_t* last = first + kElements;
  const auto policy = thrust::cuda::par_nosync.on(stream);
  thrust::tabulate(policy, first, middle, KeyAt());
  thrust::fill(policy, middle, last, kPadding);
  if (regression_ == Regression::kSynchronizingPolicy) {
    thrust::sort(thrust::cuda::par.on(stream), first, last);
  } else {
    thrust::sort(policy, first, last);
  }
  if (regression_ == Regression::kReduceToHost) sum_ = thrust::reduce(policy, first, last);
}

bool ThrustStep::ResultIsRight() const {
  std::vector<std::uint32_t> expected(kElements, kPadding);
  for (std::uint32_t at = 0; at < kElements / 2; ++at) expected[at] = Hash(at);
  std::sort(expected.begin(), expected.end());
  return keys_.Read() == expected &&
         (regression_ != Regression::kReduceToHost ||
          sum_ == std::accumulate(expected.begin(), expected.end(), 0U));
}

}  // namespace workloads
