// The bytes that tensor copies read. CUDA calls a tensor map opaque, so the layout that is assumed
// here is tried against the driver's own encoder before it is trusted.
#pragma once

#include <cuda.h>

#include <optional>
#include <string_view>
#include <vector>

#include "capture/access/device/shadow_layout.h"
#include "trace/byte_set.h"

namespace gpuexpect::detail {

struct TensorCopies {
  bool loads = false;
  bool stores = false;  // Or reductions.
};
// The Sanitizer API cannot patch a tensor store, and does not say where there is one. NVIDIA does
// not specify machine code, so a unit test compiles these for each architecture that has them.
TensorCopies TensorCopiesIn(std::string_view machine_code);

// `address` is any device memory of the current context.
bool CanReadTensorMaps(CUdeviceptr address);

// Nothing if a tile is not a plain box, as with im2col, interleaving or element strides.
std::optional<ByteSet> BytesOfTiles(std::vector<shadow::Tile> tiles);

}  // namespace gpuexpect::detail
