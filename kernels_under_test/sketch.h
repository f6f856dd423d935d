#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// Gives each of many documents a MinHash sketch, and then a bucket for that sketch.
class Sketch {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kSpill,    // __launch_bounds__ leaves too few registers for the sketch.
    kHotLine,  // One line counts bits in a loop.
  };

  explicit Sketch(Regression regression = Regression::kNone);
  void Enqueue() const;
  [[nodiscard]] bool ResultIsRight() const;

 private:
  Regression regression_;
  Stream stream_{"sketch"};
  DeviceArray<std::uint32_t> sketches_;
  DeviceArray<std::uint32_t> buckets_;
};

}  // namespace workloads
