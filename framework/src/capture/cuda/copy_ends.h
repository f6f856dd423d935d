// Where a driver API call copies from and to, read from its parameters.
#pragma once

#include <optional>
#include <vector>

#include "capture/cuda/cupti_api.h"

namespace gpuexpect::detail {

struct CopyEnd {
  std::optional<CUdeviceptr> address;  // Nothing if the call itself says that it is on a device.
};

struct CopyEnds {
  CopyEnd source;
  CopyEnd destination;
};

// One for each copy that the call makes. Nothing if its parameters cannot be read.
std::optional<std::vector<CopyEnds>> ReadCopyEnds(CUpti_CallbackId id, const void* parameters);

}  // namespace gpuexpect::detail
