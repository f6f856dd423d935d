#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// A library call that runs `seed` on the caller's stream, forks `left` and `right` to streams of
// its own, and joins them for `combine`. The two branches are narrow enough to run side by side.
class ForkJoin {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kOneBranchStream,
    kLegacyMemset,  // A memset between the branches goes to the legacy stream.
    kMissingJoin,   // `combine` does not wait for `right`.
  };

  explicit ForkJoin(Regression regression = Regression::kNone) : regression_(regression) {}

  void Enqueue(cudaStream_t caller);
  [[nodiscard]] bool ResultIsRight() const;

 private:
  static constexpr std::size_t kElements = 256;

  Regression regression_;
  Stream left_stream_{"left branch", cudaStreamDefault};
  Stream right_stream_{"right branch", cudaStreamDefault};
  Event forked_;
  Event left_done_;
  Event right_done_;
  DeviceArray<std::uint32_t> seeds_{kElements};
  DeviceArray<std::uint32_t> left_{kElements};
  DeviceArray<std::uint32_t> right_{kElements};
  DeviceArray<std::uint32_t> combined_{kElements};
};

}  // namespace workloads
