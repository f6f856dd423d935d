#pragma once

#include <cstdint>
#include <vector>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// Uploads, scales and downloads an array in chunks, on three streams that keep the link busy in
// both directions. `produce` and `consume` prepare the gains, and `left` and `right` sum a half of
// the result each.
class ChunkedPipeline {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kPageableOutput,  // The result goes into a std::vector.
    kSyncEachChunk,
    kOneStream,
    kGainsNotAwaited,  // `consume` does not wait for `produce`.
  };

  static constexpr std::size_t kChunks = 8;
  static constexpr std::size_t kChunkElements = std::size_t{2} << 20U;  // 8 MiB.

  explicit ChunkedPipeline(Regression regression = Regression::kNone);

  void Enqueue();
  [[nodiscard]] bool ResultIsRight() const;

 private:
  void EnqueueChunk(std::size_t chunk);
  [[nodiscard]] cudaStream_t Pick(const Stream& stream) const;

  Regression regression_;
  Stream upload_{"upload"};
  Stream compute_{"compute"};
  Stream download_{"download"};
  Event produced_;
  Event uploaded_;
  std::vector<Event> scaled_{kChunks};
  PinnedArray<std::uint32_t> input_{kChunks * kChunkElements};
  PinnedArray<std::uint32_t> pinned_output_{kChunks * kChunkElements};
  std::vector<std::uint32_t> pageable_output_;
  std::uint32_t* output_;
  DeviceArray<std::uint32_t> data_{kChunks * kChunkElements};
  DeviceArray<std::uint32_t> gains_;
  DeviceArray<std::uint32_t> sums_{2};
};

}  // namespace workloads
