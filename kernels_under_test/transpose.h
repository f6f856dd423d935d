#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// Transposes a square matrix through tiles of shared memory.
class Transpose {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kUncoalesced,   // The threads of a warp read down a column of the matrix.
    kBankConflict,  // The tile has lost its padding.
  };

  explicit Transpose(Regression regression = Regression::kNone);
  void Enqueue() const;
  [[nodiscard]] bool ResultIsRight() const;

 private:
  Regression regression_;
  Stream stream_{"transpose"};
  DeviceArray<std::uint32_t> in_;
  DeviceArray<std::uint32_t> out_;
};

}  // namespace workloads
