// Access to a trace's passes that throws CannotJudge rather than hand over incomplete evidence.
#pragma once

#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Null if there is none.
const Pass* FindPass(const Trace& trace, PassKind kind);
const Gap* FindGap(const Pass& pass, GapKind kind);

void RequireNoGap(const Pass& pass, GapKind kind);

// The held pass, with no record lost and at least one call.
const Pass& HeldPass(const Trace& trace);

// The timed passes: at least one, with no record lost, all doing the held pass's GPU work.
std::vector<const Pass*> TimedPasses(const Trace& trace);

}  // namespace gpuexpect::detail
