// A set of addresses in a trace file: for each run its gap from the one before, length, stride and
// count, all in one list.
#pragma once

#include <cstdint>
#include <string>

#include "support/json_file.h"
#include "trace/byte_set.h"

namespace gpuexpect::detail {

// Far beyond any real one, and low enough that sums do not overflow.
inline constexpr std::uint64_t kLastAddress = std::uint64_t{1} << 62U;

std::string ByteSetText(const ByteSet& set);

// Throws Error unless it is a valid set with at least one byte.
ByteSet ReadByteSet(const Field& list);

}  // namespace gpuexpect::detail
