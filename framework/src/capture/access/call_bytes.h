// The bytes that copies, memsets and the nodes of graphs touch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "capture/access/launch_bytes.h"
#include "capture/access/sanitizer.h"
#include "capture/calls/transfers.h"

namespace gpuexpect::detail {

// An operation, or something else that a call has enqueued, with what is known of it at once.
struct Work {
  std::optional<Op> op;
  Index node = kNone;
  std::vector<Touched> touched;
};

// The layout of a CUDA array is the driver's secret. Each stands as one byte, at an address that no
// memory has.
ByteRange PlaceOfArray(CUarray array);
ByteRange PlacesOfAllArrays();

Work WorkOf(const Transfer& copy);
Work MemsetOf(const Sanitizer_MemsetData& memset);

}  // namespace gpuexpect::detail
