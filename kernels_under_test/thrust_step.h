#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// Generates keys and sorts them with Thrust.
class ThrustStep {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kSynchronizingPolicy,  // thrust::cuda::par for the sort.
    kReduceToHost,         // Adds a thrust::reduce, whose result comes back to the host.
  };

  explicit ThrustStep(Regression regression = Regression::kNone) : regression_(regression) {}

  void Enqueue(cudaStream_t stream);
  [[nodiscard]] bool ResultIsRight() const;

 private:
  static constexpr std::size_t kElements = std::size_t{1} << 18U;

  Regression regression_;
  DeviceArray<std::uint32_t> keys_{kElements};
  std::uint32_t sum_ = 0;
};

}  // namespace workloads
