// The copies and the memset that a driver call makes, and whether they keep the host waiting.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "capture/calls/copy_ends.h"
#include "capture/calls/driver_call.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {

using KindOfMemory = std::function<MemoryKind(CUdeviceptr)>;

struct Transfer {
  CopyEnds ends;  // Of a memset, only the address of its destination.
  Op op;          // With its kind, direction, kinds of memory and, for a copy, bytes.
  ReturnRule rule;
};

// Managed memory differs from the device's own only in a blocking call, so in another call
// `kind_of` is not asked about an end that is said to be on the device.
Transfer TransferOf(const CopyEnds& copy, bool is_blocking, const KindOfMemory& kind_of);

// Empty for an asynchronous memset, and for a call of any other kind. Nothing if its parameters
// cannot be read.
std::optional<std::vector<Transfer>> TransfersOf(const DriverCall& call,
                                                 const KindOfMemory& kind_of);

}  // namespace gpuexpect::detail
