// A small library with the habits of real ones. The variable HISTOGRAM_FAULT plants a regression.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <vector>

namespace histogram {

class Bins {
 public:
  static constexpr std::size_t kCount = 32;

  Bins();
  ~Bins();
  Bins(const Bins&) = delete;
  Bins& operator=(const Bins&) = delete;

  void Clear(cudaStream_t stream);
  void AddOne(cudaStream_t stream);
  void Double(cudaStream_t stream);
  std::vector<float> Read(cudaStream_t stream) const;
  float Sum(cudaStream_t stream) const;

 private:
  float* counts_ = nullptr;
};

}  // namespace histogram
