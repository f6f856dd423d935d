#pragma once

#include <gpuexpect/detail/specs.h>

#include <optional>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Work that does not behave as if it were on the caller's stream.
struct StrayWork {
  Index call = kNone;
  Index op = kNone;     // kNone for work that is no operation, such as a host function.
  bool forked = false;  // If so, it is the join that is missing.
};

// The first work in scope that can start before the stream's earlier work ends, or can still be
// running when its later work starts. Only the selector's `On` is used. Throws CannotJudge.
std::optional<StrayWork> FindEscape(const Pass& pass, const SelectorSpec& caller);

}  // namespace gpuexpect::detail
