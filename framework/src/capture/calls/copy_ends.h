// Where a driver API call copies from and to, read from its parameters.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "capture/cuda/cupti_api.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {

struct CopyEnd {
  CUdeviceptr address = 0;  // Of the first byte. 0 for a CUDA array.
  bool on_device = false;   // The call itself says so.
  CUarray array = nullptr;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

struct CopyEnds {
  CopyEnd source;
  CopyEnd destination;
  std::optional<std::size_t> row_bytes;  // Nothing if the call counts a CUDA array's elements.
  std::size_t rows = 1;
  std::size_t slices = 1;
  CallForm form = CallForm::kAsync;  // If the call is not a blocking one.

  [[nodiscard]] std::size_t Bytes() const { return row_bytes.value_or(0) * rows * slices; }
};

// Of a graph's copy node.
CopyEnds EndsOf(const CUDA_MEMCPY3D& node);

// One for each copy that the call makes. Nothing if its parameters cannot be read.
std::optional<std::vector<CopyEnds>> ReadCopyEnds(CUpti_CallbackId id, const void* parameters);

}  // namespace gpuexpect::detail
