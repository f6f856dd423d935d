// What a whole trace and its parts share: the JSON of one trace.
#pragma once

#include <functional>
#include <string>

#include "support/json_file.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Gives every key but `format` and `version`, with no braces around them. The `names` and `stacks`
// of each trace go on from those of the traces before it.
using TraceEncoder = std::function<std::string(const Trace&)>;
TraceEncoder MakeTraceEncoder();

// Reads those traces in the same order. Throws Error.
using TraceDecoder = std::function<Trace(const Field& root)>;
TraceDecoder MakeTraceDecoder();

// Leaves room to add two times without overflow.
inline constexpr Nanos kLatestTime = Nanos{1} << 61;

}  // namespace gpuexpect::detail
