#pragma once

#include "trace/trace.h"

namespace gpuexpect::detail {

// For a call that has no operation in a trace which does not give the calls' arguments: whether the
// profiler may have lost its work. Otherwise it had none, as a copy or a memset of zero bytes.
bool MayHaveLostWork(const Call& call);

}  // namespace gpuexpect::detail
