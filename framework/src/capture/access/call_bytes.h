// The bytes that copies, memsets and the nodes of graphs touch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "capture/access/launch_bytes.h"
#include "capture/access/sanitizer.h"
#include "capture/cuda/copy_ends.h"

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

// These two ask the driver for the kinds of memory.
std::vector<Work> CopiesOf(CUpti_CallbackId id, const void* parameters);
Work CopyOf(const CopyEnds& copy);

Work MemsetOf(const Sanitizer_MemsetData& memset);

}  // namespace gpuexpect::detail
